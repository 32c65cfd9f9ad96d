// Both products look each call's score up in shared memory, and use it for up to four vectors.
#include <algorithm>

#include "cuda/runtime.h"
#include "genotypes/scores_kernels.h"

namespace warpbio::genotypes {
namespace {

using linalg::ConstMatrix;
using linalg::Matrix;

constexpr int kThreads = 128, kMostVectors = 4;
constexpr int kAnimalsEach = 8, kSnpsEach = 4;  // for a thread of the first kernel, and the second
constexpr int kStagedAnimals = 256;
static_assert(kThreads * kAnimalsEach == kAnimalStep && kAnimalStep % kStagedAnimals == 0);

// Blocks along the result, and slices of `length` along the sum.
struct Grid {
  std::size_t blocks, slices, length;
};

Grid make_grid(std::size_t results, std::size_t each_block, std::size_t terms, std::size_t step) {
  constexpr std::size_t kWantedBlocks = 4096;
  const std::size_t blocks = divide_up(results, each_block);
  const std::size_t length = round_up(divide_up(terms, divide_up(kWantedBlocks, blocks)), step);
  return {blocks, divide_up(terms, length), length};
}
Grid grid_to_animals(const DeviceCalls& calls) {
  return make_grid(calls.animals, kAnimalStep, calls.snps, kThreads);
}
Grid grid_to_snps(const DeviceCalls& calls) {
  return make_grid(calls.snps, kThreads * kSnpsEach, calls.animals, kStagedAnimals);
}

template <int Vectors>
__global__ void __launch_bounds__(kThreads)
    to_animals_kernel(DeviceCalls calls, ConstMatrix x, std::size_t length, double* slices) {
  __shared__ double scores[kThreads][4], factors[kThreads][Vectors];
  const std::size_t first_animal =
      (std::size_t{blockIdx.x} * kThreads + threadIdx.x) * kAnimalsEach;
  const std::size_t begin = blockIdx.y * length, end = min(begin + length, calls.snps);
  double sums[kAnimalsEach][Vectors] = {};
  for (std::size_t first = begin; first < end; first += kThreads) {
    const std::size_t staged = first + threadIdx.x;
    __syncthreads();
    if (staged < end) {
      for (int code = 0; code < 4; ++code)
        scores[threadIdx.x][code] = calls.scores[4 * staged + code];
      for (int v = 0; v < Vectors; ++v) factors[threadIdx.x][v] = x.data[staged * x.stride + v];
    }
    __syncthreads();
    const int count = min(end - first, std::size_t{kThreads});
    const std::uint8_t* line = calls.lines + first * calls.line_bytes + first_animal / 4;
#pragma unroll 8
    for (int s = 0; s < count; ++s) {
      const unsigned codes =
          __ldg(reinterpret_cast<const std::uint16_t*>(line + s * calls.line_bytes));
#pragma unroll
      for (int a = 0; a < kAnimalsEach; ++a) {
        const double score = scores[s][codes >> 2 * a & 3];
#pragma unroll
        for (int v = 0; v < Vectors; ++v) sums[a][v] += score * factors[s][v];
      }
    }
  }
#pragma unroll
  for (int a = 0; a < kAnimalsEach; ++a) {
    if (first_animal + a >= calls.animals) break;
    double* to = slices + (blockIdx.y * calls.animals + first_animal + a) * Vectors;
#pragma unroll
    for (int v = 0; v < Vectors; ++v) to[v] = sums[a][v];
  }
}

template <int Vectors>
__global__ void __launch_bounds__(kThreads)
    to_snps_kernel(DeviceCalls calls, ConstMatrix x, std::size_t length, double* slices) {
  __shared__ double scores[kSnpsEach][4][kThreads], factors[kStagedAnimals][Vectors];
  const std::size_t first_snp = std::size_t{blockIdx.x} * kThreads * kSnpsEach + threadIdx.x;
  const std::size_t begin = blockIdx.y * length, end = min(begin + length, calls.animals);
  const std::uint8_t* lines[kSnpsEach];
#pragma unroll
  for (int s = 0; s < kSnpsEach; ++s) {
    const std::size_t snp = min(first_snp + s * kThreads, calls.snps - 1);
    lines[s] = calls.lines + snp * calls.line_bytes;
    for (int code = 0; code < 4; ++code)
      scores[s][code][threadIdx.x] = calls.scores[4 * snp + code];
  }
  double sums[kSnpsEach][Vectors] = {};
  for (std::size_t first = begin; first < end; first += kStagedAnimals) {
    __syncthreads();
    for (int a = threadIdx.x; a < kStagedAnimals; a += kThreads) {
      for (int v = 0; v < Vectors; ++v) {
        factors[a][v] = first + a < end ? x.data[(first + a) * x.stride + v] : 0;
      }
    }
    __syncthreads();
    for (int offset = 0; offset < kStagedAnimals; offset += 64) {
      unsigned words[kSnpsEach][4];
#pragma unroll
      for (int s = 0; s < kSnpsEach; ++s) {
        const uint4 codes = __ldg(reinterpret_cast<const uint4*>(lines[s] + (first + offset) / 4));
        words[s][0] = codes.x, words[s][1] = codes.y, words[s][2] = codes.z, words[s][3] = codes.w;
      }
#pragma unroll
      for (int a = 0; a < 64; ++a) {
#pragma unroll
        for (int s = 0; s < kSnpsEach; ++s) {
          const double score = scores[s][words[s][a / 16] >> a % 16 * 2 & 3][threadIdx.x];
#pragma unroll
          for (int v = 0; v < Vectors; ++v) sums[s][v] += score * factors[offset + a][v];
        }
      }
    }
  }
#pragma unroll
  for (int s = 0; s < kSnpsEach; ++s) {
    const std::size_t snp = first_snp + s * kThreads;
    if (snp >= calls.snps) break;
#pragma unroll
    for (int v = 0; v < Vectors; ++v)
      slices[(blockIdx.y * calls.snps + snp) * Vectors + v] = sums[s][v];
  }
}

__global__ void add_slices_kernel(const double* slices, std::size_t count, Matrix y) {
  const std::size_t index = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  const std::size_t size = y.rows * y.columns;
  if (index >= size) return;
  double sum = 0;
  for (std::size_t slice = 0; slice < count; ++slice) sum += slices[slice * size + index];
  y.data[index / y.rows * y.stride + index % y.rows] = sum;
}

__global__ void expand_kernel(DeviceCalls calls, Matrix z) {
  const std::size_t snp = blockIdx.x;
  const std::uint8_t* line = calls.lines + snp * calls.line_bytes;
  for (std::size_t i = threadIdx.x; i < calls.animals; i += kThreads) {
    z.data[snp * z.stride + i] = calls.scores[4 * snp + (line[i / 4] >> i % 4 * 2 & 3)];
  }
}

using Kernel = void (*)(DeviceCalls, ConstMatrix, std::size_t, double*);

void multiply(const Kernel (&kernels)[kMostVectors], Grid grid, const DeviceCalls& calls,
              ConstMatrix x, double* slices, Matrix y, cudaStream_t stream) {
  for (std::size_t first = 0; first < x.rows; first += kMostVectors) {
    const std::size_t count = std::min<std::size_t>(kMostVectors, x.rows - first);
    kernels[count - 1]<<<dim3(grid.blocks, grid.slices), kThreads, 0, stream>>>(
        calls, x.block(first, 0, count, x.columns), grid.length, slices);
    add_slices_kernel<<<divide_up(count * y.columns, kThreads), kThreads, 0, stream>>>(
        slices, grid.slices, y.block(first, 0, count, y.columns));
    cuda::check_launch("multiplying by the genotypes");
  }
}

}  // namespace

std::size_t slice_doubles(const DeviceCalls& calls) {
  return kMostVectors * std::max(grid_to_animals(calls).slices * calls.animals,
                                 grid_to_snps(calls).slices * calls.snps);
}

void multiply_to_animals(const DeviceCalls& calls, ConstMatrix x, double* slices, Matrix y,
                         cudaStream_t stream) {
  multiply({to_animals_kernel<1>, to_animals_kernel<2>, to_animals_kernel<3>, to_animals_kernel<4>},
           grid_to_animals(calls), calls, x, slices, y, stream);
}

void multiply_to_snps(const DeviceCalls& calls, ConstMatrix x, double* slices, Matrix y,
                      cudaStream_t stream) {
  multiply({to_snps_kernel<1>, to_snps_kernel<2>, to_snps_kernel<3>, to_snps_kernel<4>},
           grid_to_snps(calls), calls, x, slices, y, stream);
}

void expand_calls(const DeviceCalls& calls, Matrix z, cudaStream_t stream) {
  expand_kernel<<<calls.snps, kThreads, 0, stream>>>(calls, z);
  cuda::check_launch("expanding the genotypes");
}

}  // namespace warpbio::genotypes
