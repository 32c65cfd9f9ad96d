// Small device buffers come from a pool that keeps up to 64 MB between calls. cudaMalloc and
// cudaFree take about 0.3 ms a buffer, which is a large share of a short call.
#pragma once

#include <cstddef>

namespace warpbio::cuda {

// Memory that any stream may use at once, or null if the buffer is large, the card is full, or the
// driver has no pools.
void* take_from_pool(int device, std::size_t bytes);

// Waits for the card, as cudaFree does.
void return_to_pool(void* data);

}  // namespace warpbio::cuda
