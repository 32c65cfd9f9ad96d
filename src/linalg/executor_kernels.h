// The kernels behind the card's Executor, whose header says what each does.
#pragma once

#include <cuda_runtime_api.h>

#include "linalg/matrix.h"

namespace warpbio::linalg {

class Executor;
// The stream in which the card's executor queues its work.
cudaStream_t stream_of(const Executor& executor);

struct DeviceSparse {
  const std::size_t* starts;
  const int* indices;
  const double* values;
};

// A row with more entries takes a block of threads, and any other one thread for each vector.
inline constexpr std::size_t kLongRow = 64;

void multiply_short_rows(DeviceSparse a, std::size_t first, std::size_t count, double alpha,
                         ConstMatrix x, double beta, Matrix y, cudaStream_t stream);
void multiply_long_rows(DeviceSparse a, const int* rows, std::size_t count, double alpha,
                        ConstMatrix x, double beta, Matrix y, cudaStream_t stream);

// y = alpha factors[column] x + beta y + constant. The data of x, and `factors`, may be null.
void combine(double alpha, ConstMatrix x, const double* factors, double beta, double constant,
             Matrix y, cudaStream_t stream);

void add_column_dots(ConstMatrix a, ConstMatrix b, double* sums, cudaStream_t stream);

// Writes kDotParts partial sums, which the host adds.
inline constexpr int kDotParts = 512;
void partial_dots(const double* x, const double* y, std::size_t size, double* parts,
                  cudaStream_t stream);

}  // namespace warpbio::linalg
