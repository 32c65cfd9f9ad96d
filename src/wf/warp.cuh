// What the simulation kernels share: work is claimed by whole warps and dealt to their free lanes.
#pragma once

#include "wf/kernels.h"

namespace warpbio::wf {

inline constexpr u32 kWarp = 32, kAllLanes = ~0u;

__device__ inline u32 lane_index() { return threadIdx.x % kWarp; }

// How many of `lanes` come before this one.
__device__ inline u32 rank_among(u32 lanes) { return __popc(lanes & ((1u << lane_index()) - 1)); }

// Adds to a counter once for the warp, and gives all lanes its earlier value.
__device__ inline u32 warp_add(u32* counter, u32 amount) {
  return __shfl_sync(kAllLanes, lane_index() == 0 ? atomicAdd(counter, amount) : 0, 0);
}

// The last of `count` rising values that is at most x.
template <class Value>
__device__ u32 last_at_most(u32 count, u64 x, const Value& value) {
  u32 low = 0;
  while (count - low > 1) {
    const u32 middle = (low + count) / 2;
    (value(middle) <= x ? low : count) = middle;
  }
  return low;
}

__device__ inline u32 cohort_of_item(const Chunk& chunk, u32 item) {
  return last_at_most(chunk.cohort_count, chunk.first + item,
                      [&](u32 i) { return chunk.cohorts[i].first; });
}

__device__ inline void load_table(const Chunk& chunk, u32* table) {
  for (int i = threadIdx.x; i < chunk.table_rows * kTableColumns; i += blockDim.x) {
    table[i] = chunk.table_entries[i];
  }
  __syncthreads();
}

}  // namespace warpbio::wf
