// Some 97% of new mutations are lost while they are still rare and before any sample. This kernel
// follows them with the drift table alone, so that its lanes never part ways, and hands the others
// to the walk. Both use the same random words, so the result is the same with or without it.
#include "cuda/runtime.h"
#include "wf/warp.cuh"

namespace warpbio::wf {
namespace {

constexpr u32 kBatch = 1024;

// The items that a warp has claimed, a cohort at a time. The same in all its lanes.
struct Supply {
  u32 next = 0, cohort_end = 0, batch_end = 0;
  u32 cohort = 0, index_offset = 0, born = 0, stop = 0;

  // Moves to the next cohort or batch. Returns false if nothing is left.
  __device__ bool renew(const Walk& walk) {
    next = cohort_end;
    if (next < batch_end) {
      ++cohort;
    } else {
      next = walk.standing + warp_add(&walk.counters->sieve_tickets, 1) * kBatch;
      if (next >= walk.items) return false;
      batch_end = min(next + kBatch, walk.items);
      cohort = cohort_of_item(walk, next);
    }
    const Cohort own = walk.cohorts[cohort];
    cohort_end = u32(min(walk.cohorts[cohort + 1].first - walk.first, u64{batch_end}));
    index_offset = u32(walk.first - own.first);
    born = own.born;
    stop = walk.sieve_stops[cohort];
    return true;
  }
};

// A warp takes room in the list a slab at a time, since one counter could not serve every entry.
class Outlet {
 public:
  // Returns false if the list is full.
  __device__ bool put(const Walk& walk, u32 lanes, const Handover& entry) {
    if (next_ + __popc(lanes) > end_) {
      close(walk);
      next_ = warp_add(&walk.counters->handovers, kWarp);
      end_ = next_ + kWarp;
      if (end_ > walk.handover_capacity) return false;
    }
    if (lanes >> lane_index() & 1) walk.handovers[next_ + rank_among(lanes)] = entry;
    next_ += __popc(lanes);
    return true;
  }

  __device__ void close(const Walk& walk) const {
    if (next_ + lane_index() < end_) walk.handovers[next_ + lane_index()] = {};
  }

 private:
  u32 next_ = 0, end_ = 0;
};

__global__ void __launch_bounds__(kWalkThreads) sieve_kernel(const __grid_constant__ Walk walk) {
  __shared__ u32 table[kTableRows * kTableColumns];
  load_table(walk, table);
  const i32 rare = walk.sieve_rows;
  Supply supply;
  Outlet outlet;
  Handover own{};  // a count of 0 marks a free lane
  Tag tag{};
  u32 stop = 0;
  for (bool more = true;;) {
    u32 skipped = 0;  // words of this block that come before the birth
    const u32 free = __ballot_sync(kAllLanes, own.count == 0);
    if (more && (supply.next < supply.cohort_end || (more = supply.renew(walk)))) {
      const u32 item = supply.next + rank_among(free);
      if (own.count == 0 && item < supply.cohort_end) {
        own = {item, supply.cohort, supply.born / kBlock, 1};
        tag = {item + supply.index_offset, supply.born, 0};
        stop = supply.stop;
        skipped = supply.born % kBlock;
      }
      supply.next += __popc(free);
    } else if (free == kAllLanes) {
      return outlet.close(walk);
    }

    const Words words = drift_words(walk.key, tag, own.block, 0);
    const u32 bits[kBlock] = {words.a, words.b, words.c, words.d};
    i32 count = own.count;
#pragma unroll
    for (u32 word = 0; word < kBlock; ++word) {
      const i32 drawn = draw_from_table(table, min(count, rare - 1), bits[word]);
      count = (word >= skipped) & (count < rare) ? drawn : count;
    }

    // The walk repeats the block in which a mutation leaves.
    const bool leaves = count >= rare || (own.block >= stop && own.count > 0);
    const u32 leaving = __ballot_sync(kAllLanes, leaves);
    if (leaving != 0 && !outlet.put(walk, leaving, own)) return;
    own.count = leaves ? 0 : count;
    ++own.block;
  }
}

}  // namespace

int resident_sieve_blocks(int device) {
  return cuda::resident_blocks(device, reinterpret_cast<const void*>(sieve_kernel), kWalkThreads);
}

void launch_sieve(const Walk& walk, int blocks, cudaStream_t stream) {
  sieve_kernel<<<blocks, kWalkThreads, 0, stream>>>(walk);
  cuda::check_launch("simulating rare mutations");
}

}  // namespace warpbio::wf
