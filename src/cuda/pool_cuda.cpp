#include <cuda_runtime_api.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "cuda/pool.h"

namespace warpbio::cuda {
namespace {

constexpr std::size_t kLargestPooled = std::size_t{32} << 20;

// Our own pool, since the settings of the default one would affect other packages too.
cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::lock_guard<std::mutex> lock(mutex);
  const auto [entry, is_new] = pools.try_emplace(device, nullptr);
  if (!is_new) return entry->second;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  std::uint64_t kept = 2 * kLargestPooled;
  if (cudaMemPoolCreate(&pool, &properties) != cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept);
  return entry->second = pool;
}

}  // namespace

void* take_from_pool(int device, std::size_t bytes) {
  const cudaMemPool_t pool = bytes <= kLargestPooled ? pool_of(device) : nullptr;
  if (pool == nullptr) return nullptr;
  void* data = nullptr;
  if (cudaMallocFromPoolAsync(&data, bytes, pool, cudaStreamPerThread) != cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  cudaStreamSynchronize(cudaStreamPerThread);
  return data;
}

void return_to_pool(void* data) {
  cudaDeviceSynchronize();
  cudaFreeAsync(data, cudaStreamPerThread);
  cudaStreamSynchronize(cudaStreamPerThread);  // the pool sheds its excess here
}

}  // namespace warpbio::cuda
