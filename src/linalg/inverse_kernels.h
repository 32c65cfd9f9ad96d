// Passes over a square matrix that is resident on the card, where they cost a hundredth of what
// they do on the host.
#pragma once

#include <cuda_runtime_api.h>

#include "linalg/symmetry.h"

namespace warpbio::linalg {

void sum_columns(ConstMatrix matrix, ColumnSums* sums, cudaStream_t stream);

// Sets `flag` to 1 if two mirrored elements are not within `tolerance`, and otherwise leaves it.
void flag_asymmetry(ConstMatrix matrix, double tolerance, int* flag, cudaStream_t stream);

void mirror_lower(Matrix matrix, cudaStream_t stream);

}  // namespace warpbio::linalg
