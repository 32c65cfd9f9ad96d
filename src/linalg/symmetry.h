// Checks that a matrix is finite and symmetric, and sums its columns.
#pragma once

#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

// The sums of x, |x| and x^2 over a column.
struct ColumnSums {
  double total, absolute, squares;
};
ColumnSums sum_column(ConstMatrix matrix, std::size_t column);

// How far mirrored elements may differ: room for the rounding of a product or an inverse that was
// computed without regard to symmetry.
double symmetry_tolerance(ConstMatrix matrix);

// Returns the sums of each column. An element that is not finite or not symmetric is an "input"
// error that calls the matrix `name` and gives the row and column.
std::vector<ColumnSums> check_symmetric(const Context& context, ConstMatrix matrix,
                                        const char* name);

}  // namespace warpbio::linalg
