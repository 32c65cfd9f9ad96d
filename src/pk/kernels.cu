#include "cuda/runtime.h"
#include "pk/kernels.h"

namespace warpbio::pk {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / 32;

// A block as a team. Every thread gets each result.
struct Block {
  static constexpr int size = kThreads;
  double* partial;  // shared, one for each warp

  __device__ int rank() const { return threadIdx.x; }
  __device__ double sum(double x) const {
    return reduce(x, [](double a, double b) { return a + b; });
  }
  __device__ double max(double x) const {
    return reduce(x, [](double a, double b) { return fmax(a, b); });
  }

  template <class Combine>
  __device__ double reduce(double x, Combine combine) const {
    for (int gap = 16; gap > 0; gap /= 2) x = combine(x, __shfl_xor_sync(~0u, x, gap));
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = x;
    __syncthreads();
    x = partial[0];
    for (int warp = 1; warp < kWarps; ++warp) x = combine(x, partial[warp]);
    __syncthreads();
    return x;
  }
};

__global__ void draw_kernel(const Importance plan, int first, int subjects, double* blocks) {
  const std::size_t item = blockIdx.x * std::size_t{kThreads} + threadIdx.x;
  const std::size_t subject = item / plan.samples;
  if (subject >= static_cast<std::size_t>(subjects)) return;
  draw(plan, first + subject, item % plan.samples, blocks + subject * plan.block_size());
}

__global__ void summarise_kernel(const Importance plan, double* blocks, double* summaries) {
  __shared__ double partial[kWarps];
  const std::size_t subject = blockIdx.x;
  summarise(plan, Block{partial}, blocks + subject * plan.block_size(),
            summaries + subject * plan.summary_size());
}

}  // namespace

void launch_draw(const Importance& plan, int first, int subjects, double* blocks,
                 cudaStream_t stream) {
  const std::size_t items = std::size_t{1} * subjects * plan.samples;
  draw_kernel<<<divide_up(items, kThreads), kThreads, 0, stream>>>(plan, first, subjects, blocks);
  cuda::check_launch("drawing the samples");
}

void launch_summarise(const Importance& plan, int subjects, double* blocks, double* summaries,
                      cudaStream_t stream) {
  summarise_kernel<<<subjects, kThreads, 0, stream>>>(plan, blocks, summaries);
  cuda::check_launch("summing the samples");
}

}  // namespace warpbio::pk
