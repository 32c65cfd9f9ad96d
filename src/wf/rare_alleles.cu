// Some 97% of new mutations are lost while they are still rare and before any sample. This kernel
// follows them with the drift table alone, so that its lanes never diverge, and lists the others
// for the general kernel (trajectories.cu). Both use the same random words, so the result is the
// same with or without it.
#include "cuda/runtime.h"
#include "wf/warp.cuh"

namespace warpbio::wf {
namespace {

constexpr u32 kBatch = 1024;

// The items that a warp has claimed, a cohort at a time. The same in all its lanes.
struct Batch {
  u32 next = 0, cohort_end = 0, batch_end = 0;
  u32 cohort = 0, index_offset = 0, born = 0, stop = 0;

  // Moves to the next cohort or batch. Returns false if nothing is left.
  __device__ bool next_cohort(const Chunk& chunk) {
    next = cohort_end;
    if (next < batch_end) {
      ++cohort;
    } else {
      next = chunk.standing + warp_add(&chunk.counters->rare_batches, 1) * kBatch;
      if (next >= chunk.items) return false;
      batch_end = min(next + kBatch, chunk.items);
      cohort = cohort_of_item(chunk, next);
    }
    const Cohort own = chunk.cohorts[cohort];
    cohort_end = u32(min(chunk.cohorts[cohort + 1].first - chunk.first, u64{batch_end}));
    index_offset = u32(chunk.first - own.first);
    born = own.born;
    stop = chunk.rare_stops[cohort];
    return true;
  }
};

// A warp takes room in the list 32 entries at a time, since one counter could not serve every
// entry.
class SurvivorWriter {
 public:
  // Returns false if the list is full.
  __device__ bool put(const Chunk& chunk, u32 lanes, const Survivor& entry) {
    if (next_ + __popc(lanes) > end_) {
      close(chunk);
      next_ = warp_add(&chunk.counters->survivors, kWarp);
      end_ = next_ + kWarp;
      if (end_ > chunk.survivor_capacity) return false;
    }
    if (lanes >> lane_index() & 1) chunk.survivors[next_ + rank_among(lanes)] = entry;
    next_ += __popc(lanes);
    return true;
  }

  __device__ void close(const Chunk& chunk) const {
    if (next_ + lane_index() < end_) chunk.survivors[next_ + lane_index()] = {};
  }

 private:
  u32 next_ = 0, end_ = 0;
};

__global__ void __launch_bounds__(kChunkThreads)
    rare_allele_kernel(WARPBIO_WF_ARGUMENT Chunk chunk) {
  __shared__ u32 table[kTableRows * kTableColumns];
  load_table(chunk, table);
  const i32 rare = chunk.rare_limit;
  Batch batch;
  SurvivorWriter writer;
  Survivor own{};  // a count of 0 marks a free lane
  Tag tag{};
  u32 stop = 0;
  for (bool more = true;;) {
    u32 skipped = 0;  // words of this block that come before the birth
    const u32 free = __ballot_sync(kAllLanes, own.count == 0);
    if (more && (batch.next < batch.cohort_end || (more = batch.next_cohort(chunk)))) {
      const u32 item = batch.next + rank_among(free);
      if (own.count == 0 && item < batch.cohort_end) {
        own = {item, batch.cohort, batch.born / kBlock, 1};
        tag = {item + batch.index_offset, batch.born, 0};
        stop = batch.stop;
        skipped = batch.born % kBlock;
      }
      batch.next += __popc(free);
    } else if (free == kAllLanes) {
      return writer.close(chunk);
    }

    const Words words = drift_words(chunk.key, tag, own.block, 0);
    const u32 bits[kBlock] = {words.a, words.b, words.c, words.d};
    i32 count = own.count;
#pragma unroll
    for (u32 word = 0; word < kBlock; ++word) {
      const i32 drawn = draw_from_table(table, min(count, rare - 1), bits[word]);
      count = (word >= skipped) & (count < rare) ? drawn : count;
    }

    // The general kernel repeats the block in which a mutation leaves.
    const bool leaves = count >= rare || (own.block >= stop && own.count > 0);
    const u32 leaving = __ballot_sync(kAllLanes, leaves);
    if (leaving != 0 && !writer.put(chunk, leaving, own)) return;
    own.count = leaves ? 0 : count;
    ++own.block;
  }
}

}  // namespace

int resident_rare_blocks(int device) {
  return cuda::resident_blocks(device, reinterpret_cast<const void*>(rare_allele_kernel),
                               kChunkThreads);
}

void launch_rare_alleles(const Chunk& chunk, int blocks, cudaStream_t stream) {
  rare_allele_kernel<<<blocks, kChunkThreads, 0, stream>>>(chunk);
  cuda::check_launch("simulating rare mutations");
}

}  // namespace warpbio::wf
