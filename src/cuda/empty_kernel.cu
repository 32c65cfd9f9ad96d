#include "cuda/empty_kernel.h"

namespace warpbio::cuda {
namespace {

__global__ void empty_kernel() {}

}  // namespace

cudaError_t load_empty_kernel() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, empty_kernel);
}

}  // namespace warpbio::cuda
