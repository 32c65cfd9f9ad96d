#include <algorithm>
#include <atomic>

#include "core/error.h"
#include "core/memory.h"
#include "cuda/buffer.h"
#include "cuda/pool.h"
#include "cuda/status.h"

namespace warpbio::cuda {
namespace {

// cuBLAS and cuSOLVER allocate their own work space and load kernels as they go.
constexpr std::size_t kLibraryReserve = std::size_t{512} << 20;

// With less, a job would crawl through millions of tiny chunks.
constexpr std::size_t kLeastRoom = std::size_t{64} << 20;

std::atomic<std::size_t> live_bytes{0};
std::atomic<std::size_t> peak_bytes{0};

}  // namespace

MemoryUse take_memory_use() { return {live_bytes, peak_bytes.exchange(live_bytes)}; }

std::size_t free_memory() {
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return free;
}

void occupy_all_but(double spare) {
  static std::vector<void*> blocks;
  for (; !blocks.empty() && free_memory() < spare; blocks.pop_back()) cudaFree(blocks.back());
  for (std::size_t piece = std::size_t{1} << 31; piece >= std::size_t{1} << 20; piece /= 2) {
    void* data = nullptr;
    while (free_memory() >= spare + piece && cudaMalloc(&data, piece) == cudaSuccess) {
      blocks.push_back(data);
    }
    cudaGetLastError();
  }
}

std::size_t memory_budget(const Context& context) {
  const std::size_t free = free_memory();
  if (free + live_bytes < kLeastRoom) {
    fail("memory", "The GPU has only ", format_bytes(free),
         " free. Free some, or use backend = ", "\"cpu\".");
  }
  const std::size_t on_card = free - std::min(free / 2, kLibraryReserve);
  if (context.gpu_memory == 0) return on_card;
  return std::min(on_card, context.gpu_memory - std::min(context.gpu_memory, live_bytes.load()));
}

std::unique_ptr<void, DeviceFree> allocate(const Context& context, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (context.gpu_memory > 0 && live_bytes + bytes > context.gpu_memory) {
    fail("memory", "This job needs at least ", format_bytes(live_bytes + bytes),
         " on the GPU, but the option warpbio.gpu_memory allows ", format_bytes(context.gpu_memory),
         ".");
  }
  void* data = take_from_pool(context.device, bytes);
  const bool pooled = data != nullptr;
  if (!pooled) check(cudaMalloc(&data, bytes), concat("allocating ", format_bytes(bytes)).c_str());
  peak_bytes = std::max(peak_bytes.load(), live_bytes += bytes);
  return {data, DeviceFree{bytes, pooled}};
}

void DeviceFree::operator()(void* data) const {
  if (pooled) {
    return_to_pool(data);
  } else {
    cudaFree(data);
  }
  live_bytes -= bytes;
}

}  // namespace warpbio::cuda
