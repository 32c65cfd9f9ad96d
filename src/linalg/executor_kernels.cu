#include "cuda/runtime.h"
#include "linalg/executor_kernels.h"

namespace warpbio::linalg {
namespace {

constexpr int kThreads = 256;

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * kThreads + threadIdx.x;
}

__device__ inline void update(Matrix y, std::size_t row, std::size_t column, double value,
                              double beta) {
  double& to = y.data[column * y.stride + row];
  to = beta == 0 ? value : value + beta * to;
}

// Adds up the values of threads that are a multiple of `lanes` apart, for the first `lanes`
// threads.
__device__ inline double block_sum(double value, unsigned lanes) {
  __shared__ double sums[kThreads];
  sums[threadIdx.x] = value;
  for (unsigned half = kThreads / 2; half >= lanes; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  return sums[threadIdx.x];
}

__global__ void short_rows_kernel(DeviceSparse a, std::size_t first, std::size_t count,
                                  double alpha, ConstMatrix x, double beta, Matrix y) {
  const std::size_t index = thread_index();
  if (index >= count * y.rows) return;
  const std::size_t row = first + index / y.rows, vector = index % y.rows;
  const std::size_t begin = a.starts[row], end = a.starts[row + 1];
  if (end - begin > kLongRow) return;
  double sum = 0;
  for (std::size_t at = begin; at < end; ++at) {
    sum += a.values[at] * x.data[a.indices[at] * x.stride + vector];
  }
  update(y, vector, row, alpha * sum, beta);
}

// A block takes one row and `lanes` vectors.
__global__ void long_rows_kernel(DeviceSparse a, const int* rows, unsigned lanes, double alpha,
                                 ConstMatrix x, double beta, Matrix y) {
  const std::size_t row = rows[blockIdx.x], vector = blockIdx.y * lanes + threadIdx.x % lanes;
  const std::size_t end = vector < y.rows ? a.starts[row + 1] : 0, step = kThreads / lanes;
  double sum = 0;
#pragma unroll 8
  for (std::size_t at = a.starts[row] + threadIdx.x / lanes; at < end; at += step) {
    sum += a.values[at] * x.data[a.indices[at] * x.stride + vector];
  }
  sum = block_sum(sum, lanes);
  if (threadIdx.x < lanes && vector < y.rows) update(y, vector, row, alpha * sum, beta);
}

__global__ void combine_kernel(double alpha, ConstMatrix x, const double* factors, double beta,
                               double constant, Matrix y) {
  const std::size_t index = thread_index();
  if (index >= y.rows * y.columns) return;
  const std::size_t column = index / y.rows, row = index % y.rows;
  if (factors != nullptr) alpha *= factors[column];
  if (x.data != nullptr) constant += alpha * x.data[column * x.stride + row];
  update(y, row, column, constant, beta);
}

__global__ void column_dots_kernel(ConstMatrix a, ConstMatrix b, double* sums) {
  const std::size_t column = blockIdx.x;
  double sum = 0;
  for (std::size_t row = threadIdx.x; row < a.rows; row += kThreads) {
    sum += a.data[column * a.stride + row] * b.data[column * b.stride + row];
  }
  sum = block_sum(sum, 1);
  if (threadIdx.x == 0) sums[column] += sum;
}

__global__ void dots_kernel(const double* x, const double* y, std::size_t size, double* parts) {
  double sum = 0;
#pragma unroll 4
  for (std::size_t i = thread_index(); i < size; i += kDotParts * kThreads) sum += x[i] * y[i];
  sum = block_sum(sum, 1);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

}  // namespace

void multiply_short_rows(DeviceSparse a, std::size_t first, std::size_t count, double alpha,
                         ConstMatrix x, double beta, Matrix y, cudaStream_t stream) {
  if (count * y.rows == 0) return;
  short_rows_kernel<<<divide_up(count * y.rows, kThreads), kThreads, 0, stream>>>(
      a, first, count, alpha, x, beta, y);
  cuda::check_launch("multiplying by a sparse matrix");
}

void multiply_long_rows(DeviceSparse a, const int* rows, std::size_t count, double alpha,
                        ConstMatrix x, double beta, Matrix y, cudaStream_t stream) {
  if (count * y.rows == 0) return;
  unsigned lanes = 1;
  while (lanes < y.rows && lanes < 32) lanes *= 2;
  long_rows_kernel<<<dim3(count, divide_up(y.rows, lanes)), kThreads, 0, stream>>>(
      a, rows, lanes, alpha, x, beta, y);
  cuda::check_launch("multiplying by a sparse matrix");
}

void combine(double alpha, ConstMatrix x, const double* factors, double beta, double constant,
             Matrix y, cudaStream_t stream) {
  if (y.rows * y.columns == 0) return;
  combine_kernel<<<divide_up(y.rows * y.columns, kThreads), kThreads, 0, stream>>>(
      alpha, x, factors, beta, constant, y);
  cuda::check_launch("adding vectors");
}

void add_column_dots(ConstMatrix a, ConstMatrix b, double* sums, cudaStream_t stream) {
  if (a.columns == 0) return;
  column_dots_kernel<<<a.columns, kThreads, 0, stream>>>(a, b, sums);
  cuda::check_launch("multiplying columns");
}

void partial_dots(const double* x, const double* y, std::size_t size, double* parts,
                  cudaStream_t stream) {
  dots_kernel<<<kDotParts, kThreads, 0, stream>>>(x, y, size, parts);
  cuda::check_launch("multiplying vectors");
}

}  // namespace warpbio::linalg
