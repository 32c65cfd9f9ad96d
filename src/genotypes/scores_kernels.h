// The kernels of scores.h on the card.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "linalg/matrix.h"

namespace warpbio::genotypes {

// Each SNP's line is padded to a multiple of this many animals. The padding holds anything.
inline constexpr std::size_t kAnimalStep = 1024;

struct DeviceCalls {
  const std::uint8_t* lines;
  const double* scores;  // of the four codes of each SNP
  std::size_t animals, snps, line_bytes;
};

// A product is summed in slices, to give the card enough threads. These are the doubles that the
// slices of either product take.
std::size_t slice_doubles(const DeviceCalls& calls);

void multiply_to_animals(const DeviceCalls& calls, linalg::ConstMatrix x, double* slices,
                         linalg::Matrix y, cudaStream_t stream);
void multiply_to_snps(const DeviceCalls& calls, linalg::ConstMatrix x, double* slices,
                      linalg::Matrix y, cudaStream_t stream);
void expand_calls(const DeviceCalls& calls, linalg::Matrix z, cudaStream_t stream);

}  // namespace warpbio::genotypes
