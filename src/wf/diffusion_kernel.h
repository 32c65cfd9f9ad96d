// The launch behind the diffusion engine's CUDA back end. All pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include "wf/diffusion_passes.h"

namespace warpbio::wf {

inline constexpr u32 kDiffusionThreads = 256;

// What one block does: its part in some operations of one program.
struct BlockTask {
  Workspace work;
  const Operation *begin, *end;
  u32 rank, blocks;  // among the blocks that share the program
  u32* arrivals;     // their barrier; 0 at the launch
  double* result;    // if not null, gets the state after the last operation
};

int resident_diffusion_blocks(int device);

// Blocks wait for each other, so there may be no more than are resident.
void launch_diffusion(const BlockTask* tasks, u32 blocks, cudaStream_t stream);

}  // namespace warpbio::wf
