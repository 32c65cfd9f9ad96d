// Puts a chunk's rows in order, which makes the result independent of the schedule.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/runtime.h"
#include "wf/kernels.h"

namespace warpbio::wf {
namespace {

constexpr u32 kThreads = 256;

__global__ void number_kernel(u32* places, u32 rows) {
  const u32 row = blockIdx.x * kThreads + threadIdx.x;
  if (row < rows) places[row] = row;
}

__global__ void gather_kernel(Chunk chunk, u32 rows, const u32* items, const u32* places,
                              double* ids, i32* counts) {
  const u32 row = blockIdx.x * kThreads + threadIdx.x;
  if (row >= rows) return;
  ids[row] = double(chunk.first + items[row] + 1);
  const std::size_t columns = std::size_t(chunk.samples) * chunk.model.populations;
  for (std::size_t c = 0; c < columns; ++c) {
    counts[c * rows + row] = chunk.row_counts[c * chunk.capacity + places[row]];
  }
}

using Pair = cub::DoubleBuffer<u32>;

std::size_t column_bytes(u32 rows) { return round_up(rows * sizeof(u32), 256); }

std::size_t sort_bytes(u32 rows) {
  std::size_t bytes = 0;
  Pair keys, values;
  cuda::check(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, values, rows),
              "planning a sort");
  return bytes;
}

}  // namespace

std::size_t ordering_bytes(u32 rows) { return 3 * column_bytes(rows) + sort_bytes(rows); }

void launch_ordering(const Chunk& chunk, u32 rows, char* work, double* ids, i32* counts,
                     cudaStream_t stream) {
  const auto column = [&](int i) { return reinterpret_cast<u32*>(work + i * column_bytes(rows)); };
  Pair items(chunk.row_items, column(0)), places(column(1), column(2));
  const u32 blocks = static_cast<u32>(divide_up(rows, kThreads));
  number_kernel<<<blocks, kThreads, 0, stream>>>(places.Current(), rows);
  std::size_t bytes = sort_bytes(rows);
  cuda::check(cub::DeviceRadixSort::SortPairs(column(3), bytes, items, places, rows, 0, 32, stream),
              "sorting the mutations");
  gather_kernel<<<blocks, kThreads, 0, stream>>>(chunk, rows, items.Current(), places.Current(),
                                                 ids, counts);
  cuda::check_launch("ordering the mutations");
}

}  // namespace warpbio::wf
