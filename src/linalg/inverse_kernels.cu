#include "cuda/runtime.h"
#include "linalg/inverse_kernels.h"

namespace warpbio::linalg {
namespace {

// A warp for each column.
__global__ void sum_columns_kernel(ConstMatrix matrix, ColumnSums* sums) {
  const std::size_t column = std::size_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (column >= matrix.columns) return;
  double total = 0, absolute = 0, squares = 0;
#pragma unroll 4
  for (std::size_t row = threadIdx.x; row < matrix.rows; row += 32) {
    const double value = matrix.data[column * matrix.stride + row];
    total += value;
    absolute += fabs(value);
    squares += value * value;
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    total += __shfl_down_sync(0xFFFFFFFF, total, offset);
    absolute += __shfl_down_sync(0xFFFFFFFF, absolute, offset);
    squares += __shfl_down_sync(0xFFFFFFFF, squares, offset);
  }
  if (threadIdx.x == 0) sums[column] = {total, absolute, squares};
}

// Blocks are square, so that the mirrored accesses also use whole sectors.
constexpr int kSide = 16;

// Calls use(element, its mirror image) over the lower triangle.
template <class T, class Use>
__device__ void with_mirrored(const View<T>& matrix, Use use) {
  const std::size_t row = std::size_t{blockIdx.x} * kSide + threadIdx.x;
  const std::size_t column = std::size_t{blockIdx.y} * kSide + threadIdx.y;
  if (row >= matrix.rows || column > row) return;
  use(matrix.data[column * matrix.stride + row], matrix.data[row * matrix.stride + column]);
}

__global__ void asymmetry_kernel(ConstMatrix matrix, double tolerance, int* flag) {
  with_mirrored(matrix, [&](double lower, double upper) {
    if (!(fabs(lower - upper) <= tolerance)) *flag = 1;
  });
}

__global__ void mirror_kernel(Matrix matrix) {
  with_mirrored(matrix, [](double lower, double& upper) { upper = lower; });
}

dim3 square_grid(std::size_t n) { return dim3(divide_up(n, kSide), divide_up(n, kSide)); }

}  // namespace

void sum_columns(ConstMatrix matrix, ColumnSums* sums, cudaStream_t stream) {
  sum_columns_kernel<<<divide_up(matrix.columns, 8), dim3(32, 8), 0, stream>>>(matrix, sums);
  cuda::check_launch("summing columns");
}

void flag_asymmetry(ConstMatrix matrix, double tolerance, int* flag, cudaStream_t stream) {
  asymmetry_kernel<<<square_grid(matrix.rows), dim3(kSide, kSide), 0, stream>>>(matrix, tolerance,
                                                                                flag);
  cuda::check_launch("checking symmetry");
}

void mirror_lower(Matrix matrix, cudaStream_t stream) {
  mirror_kernel<<<square_grid(matrix.rows), dim3(kSide, kSide), 0, stream>>>(matrix);
  cuda::check_launch("mirroring the inverse");
}

}  // namespace warpbio::linalg
