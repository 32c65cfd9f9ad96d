// A thread keeps one mutation in registers from its birth to its loss, its fixation or the end, and
// then takes the next. Most new mutations last a generation or two and a few last thousands, so
// lanes are refilled after every block of generations, each at its own point in time.
#include "cuda/runtime.h"
#include "wf/warp.cuh"

namespace warpbio::wf {
namespace {

constexpr u32 kNoRow = ~0u;

// Mutations that a warp claims at once. Those that are standing or have passed the sieve are long-
// lived, so it takes one per lane.
constexpr u32 kOldBatch = kWarp, kNewBatch = 512;

// A mutation's counts, now and in the generation being drawn.
template <int Populations>
struct Counts {
  i32 now[Populations], next[Populations];
  Words words[Populations];

  __device__ explicit Counts(const Walk&) {}
  __device__ static constexpr int size() { return Populations; }
  __device__ i32& operator[](int p) { return now[p]; }
  __device__ i32& offspring(int p) { return next[p]; }
  __device__ void start_block(u64 key, Tag tag, u32 block) {
#pragma unroll
    for (int p = 0; p < Populations; ++p) words[p] = drift_words(key, tag, block, p);
  }
  __device__ Words words_of(u64, Tag, u32, int p) const { return words[p]; }
};

// For any number of populations: counts in device memory, and random words made again each time.
template <>
struct Counts<0> {
  i32* data;
  std::size_t stride;
  int populations;

  __device__ explicit Counts(const Walk& walk)
      : data(walk.scratch + blockIdx.x * blockDim.x + threadIdx.x),
        stride(gridDim.x * blockDim.x),
        populations(walk.model.populations) {}
  __device__ int size() const { return populations; }
  __device__ i32& operator[](int p) { return data[p * stride]; }
  __device__ i32& offspring(int p) { return data[(populations + p) * stride]; }
  __device__ void start_block(u64, Tag, u32) {}
  __device__ Words words_of(u64 key, Tag tag, u32 block, int p) const {
    return drift_words(key, tag, block, p);
  }
};

// The last sample at or before a cohort's birth, or the first of all.
__device__ inline i32 sample_before(const Walk& walk, u32 cohort) {
  return last_at_most(walk.samples, walk.cohorts[cohort].born,
                      [&](u32 i) { return u64(walk.sample_at[i]); });
}

template <int Populations, bool Selected>
class Lane {
 public:
  __device__ Lane(const Walk& walk, const u32* table) : walk_(walk), table_(table), counts_(walk) {}
  __device__ bool busy() const { return due_ >= 0; }

  // `cohort` is at or before the item's own, and `sample` at or before the first in its life.
  __device__ void start(u32 item, u32 cohort, i32 sample) {
    const u64 mutation = walk_.first + item;
    while (__ldg(&walk_.cohorts[cohort + 1].first) <= mutation) ++cohort;
    const Cohort own = walk_.cohorts[cohort];
    tag_ = {u32(mutation - own.first), u32(own.born), u32(own.origin)};
    item_ = item;
    row_ = kNoRow;
    block_ = tag_.born / kBlock;
    const bool standing = item < walk_.standing;
    each_population([&](int p) {
      counts_[p] = standing ? walk_.standing_counts[std::size_t{walk_.standing} * p + item]
                            : p == own.origin;
    });
    if (Selected && walk_.model.knot_count > 0) {
      effect_ = standing ? walk_.standing_effects[item] : draw_effect(walk_.model, walk_.key, tag_);
    }
    for (sample_ = sample; (due_ = __ldg(walk_.sample_at + sample_)) < own.born;) ++sample_;
    if (due_ == own.born) record();
  }

  __device__ void take_over(const Handover& from) {
    if (from.count == 0) return;
    start(from.item, from.cohort, sample_before(walk_, from.cohort));
    block_ = from.block;
    counts_[0] = from.count;
  }

  // Every lane of the warp calls this, so that they meet again after each draw.
  __device__ void run_block() {
    counts_.start_block(walk_.key, tag_, block_);
    const i32 first = block_ * kBlock + 1;
    const i32* stages = walk_.model.stage_of + first;
#pragma unroll(Populations == 1 ? kBlock : 1)
    for (int word = 0; word < kBlock; ++word) {
      const i32 t = first + word;
      if (t > i32(tag_.born) && busy()) {
        const u32 stage = __ldg(stages + word);
        step(stage, word);
        if ((word == kBlock - 1 || t == due_) && !absorbed(stage) && t == due_) record();
      }
      __syncwarp();
    }
    ++block_;
  }

 private:
  template <class Visit>
  __device__ void each_population(const Visit& visit) const {
#pragma unroll(Populations > 0 ? Populations : 1)
    for (int p = 0; p < counts_.size(); ++p) visit(p);
  }

  __device__ u32 bits_for(int p, int word) const {
    const Words words = counts_.words_of(walk_.key, tag_, block_, p);
    return word == 0 ? words.a : word == 1 ? words.b : word == 2 ? words.c : words.d;
  }

  __device__ void step(u32 stage, int word) {
    if (Populations == 1 && i32(stage) == walk_.table_stage && counts_[0] < walk_.table_rows) {
      counts_[0] = draw_from_table(table_, counts_[0], bits_for(0, word));
      return;
    }
    each_population([&](int p) {
      const std::size_t at = std::size_t{stage} * counts_.size() + p;
      const Deme& deme = walk_.model.demes[at];
      const double* flow = walk_.model.flow + at * counts_.size();
      double mean = -0.0;  // adding to it is free, unlike adding to 0
      each_population([&](int from) { mean += __ldg(flow + from) * counts_[from]; });
      if (Selected) mean = after_selection(deme, mean, strength(walk_.model, deme, mean, effect_));
      const BinomialSize size = deme.size;
      counts_.offspring(p) =
          Populations != 1 && mean == 0 ? 0 : draw_binomial(size, mean, bits_for(p, word));
    });
    each_population([&](int p) { counts_[p] = counts_.offspring(p); });
  }

  // Frees the lane if the mutation is lost or fixed.
  __device__ bool absorbed(std::size_t stage) {
    bool lost = true, fixed = true;
    each_population([&](int p) {
      lost &= counts_[p] == 0;
      fixed &= counts_[p] == walk_.model.demes[stage * counts_.size() + p].size.whole;
    });
    if (fixed) {
      atomicAdd(walk_.fixations + sample_, u64{1});
      const int columns = row_ < walk_.capacity ? walk_.samples * counts_.size() : 0;
#pragma unroll 1
      for (int c = sample_ * counts_.size(); c < columns; ++c) cell(c) = walk_.sample_sizes[c];
    }
    if (lost || fixed) due_ = -1;
    return lost || fixed;
  }

  __device__ void record() {
    if (row_ == kNoRow) {
      row_ = atomicAdd(&walk_.counters->rows, 1u);
      if (row_ < walk_.capacity) walk_.row_items[row_] = item_;
    }
    if (row_ < walk_.capacity) {
      each_population([&](int p) { cell(sample_ * counts_.size() + p) = counts_[p]; });
    }
    due_ = ++sample_ < walk_.samples ? walk_.sample_at[sample_] : -1;
  }

  __device__ i32& cell(int column) const {
    return walk_.row_counts[std::size_t{walk_.capacity} * column + row_];
  }

  const Walk& walk_;
  const u32* table_;
  Counts<Populations> counts_;
  Tag tag_{};
  u32 item_ = 0, row_ = kNoRow, block_ = 0;
  i32 sample_ = 0;
  i32 due_ = -1;  // the generation of the next sample, or -1 in a free lane
  double effect_ = 1;
};

// The items, or the places in the sieve's list, that a warp has claimed. The same in all its lanes.
struct Batch {
  u32 next = 0, end = 0, cohort = 0;
  i32 sample = 0;
  bool listed = false;

  // Returns false if nothing is left.
  __device__ bool claim(const Walk& walk, bool may_be_sieved) {
    const u32 standing_tickets = (walk.standing + kOldBatch - 1) / kOldBatch;
    const u32 ticket = warp_add(&walk.counters->tickets, 1);
    if (ticket < standing_tickets) {
      next = ticket * kOldBatch;
      end = min(next + kOldBatch, walk.standing);
    } else if (may_be_sieved && walk.handover_capacity > 0 &&
               walk.counters->handovers <= walk.handover_capacity) {
      listed = true;
      next = (ticket - standing_tickets) * kOldBatch;
      end = min(next + kOldBatch, walk.counters->handovers);
      return next < end;
    } else {
      next = walk.standing + (ticket - standing_tickets) * kNewBatch;
      end = min(next + kNewBatch, walk.items);
    }
    if (next >= end) return false;
    cohort = cohort_of_item(walk, next);
    sample = sample_before(walk, cohort);
    return true;
  }
};

// For one neutral population, four blocks to a multiprocessor are 6% faster than three or five.
template <int Populations, bool Selected>
__global__ void __launch_bounds__(kWalkThreads, Populations == 1 && !Selected ? 4 : 0)
    walk_kernel(const __grid_constant__ Walk walk) {
  __shared__ u32 table[Populations == 1 ? kTableRows * kTableColumns : 1];
  load_table(walk, table);
  Lane<Populations, Selected> lane(walk, table);
  Batch batch;
  for (bool more = true;;) {
    const u32 free = __ballot_sync(kAllLanes, !lane.busy());
    if (free != 0 && more &&
        (batch.next < batch.end || (more = batch.claim(walk, Populations == 1)))) {
      const u32 place = batch.next + rank_among(free);
      if (!lane.busy() && place < batch.end) {
        if (Populations == 1 && batch.listed) {
          lane.take_over(walk.handovers[place]);
        } else {
          lane.start(place, batch.cohort, batch.sample);
        }
      }
      batch.next += __popc(free);
      __syncwarp();
    } else if (free == kAllLanes) {
      return;
    }
    lane.run_block();
  }
}

using Kernel = void (*)(Walk);

Kernel kernel_for(int populations, bool selected) {
  static_assert(kRegisterPopulations == 4);
  switch (populations) {
    case 1:
      return selected ? walk_kernel<1, true> : walk_kernel<1, false>;
    case 2:
      return selected ? walk_kernel<2, true> : walk_kernel<2, false>;
    case 3:
      return selected ? walk_kernel<3, true> : walk_kernel<3, false>;
    case 4:
      return selected ? walk_kernel<4, true> : walk_kernel<4, false>;
    default:
      return selected ? walk_kernel<0, true> : walk_kernel<0, false>;
  }
}

__global__ void binomial_kernel(BinomialSize size, const double* means, const u32* bits, i32* draws,
                                u32 count) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) draws[i] = draw_binomial(size, means[i], bits[i]);
}

}  // namespace

int resident_walk_blocks(int device, int populations, bool selected) {
  const Kernel kernel = kernel_for(populations, selected);
  return cuda::resident_blocks(device, reinterpret_cast<const void*>(kernel), kWalkThreads);
}

void launch_walk(const Walk& walk, int blocks, cudaStream_t stream) {
  kernel_for(walk.model.populations, walk.selected)<<<blocks, kWalkThreads, 0, stream>>>(walk);
  cuda::check_launch("simulating");
}

void launch_binomials(int size, const double* means, const u32* bits, i32* draws, u32 count,
                      cudaStream_t stream) {
  binomial_kernel<<<count / 256 + 1, 256, 0, stream>>>(binomial_size(size), means, bits, draws,
                                                       count);
  cuda::check_launch("drawing binomial numbers");
}

}  // namespace warpbio::wf
