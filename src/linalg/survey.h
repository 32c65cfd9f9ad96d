// Checks that a matrix is finite and symmetric, and sums its columns.
#pragma once

#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

struct ColumnSums {
  double plain, absolute, squares;
};
ColumnSums sum_column(ConstMatrix matrix, std::size_t column);

// How far mirrored elements may differ: room for the rounding of a product or an inverse that was
// computed without regard to symmetry.
double symmetry_tolerance(ConstMatrix matrix);

// Fails with an "input" error that calls the matrix `name` and gives the place.
std::vector<ColumnSums> survey(const Context& context, ConstMatrix matrix, const char* name);

}  // namespace warpbio::linalg
