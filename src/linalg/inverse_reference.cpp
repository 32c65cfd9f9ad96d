// The inverse through GSL's Cholesky factorisation.
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>

#include <cmath>

#include "linalg/inverse.h"

namespace warpbio::linalg {

Elimination eliminate_reference(ConstMatrix matrix, double ridge, Matrix result) {
  const std::size_t n = matrix.rows;
  for (std::size_t j = 0; j < n; ++j) {
    for (std::size_t i = j; i < n; ++i) result(i, j) = result(j, i) = matrix(i, j);
    result(j, j) += ridge;
  }
  gsl_matrix_view view = gsl_matrix_view_array_with_tda(result.data, n, n, result.stride);
  Elimination elimination;
  if (gsl_linalg_cholesky_decomp1(&view.matrix) != GSL_SUCCESS) {
    elimination.failed_pivot = n;  // GSL does not say which
    return elimination;
  }
  for (std::size_t i = 0; i < n; ++i) elimination.log_determinant += 2 * std::log(result(i, i));
  if (gsl_linalg_cholesky_invert(&view.matrix) != GSL_SUCCESS) elimination.failed_pivot = n;
  return elimination;
}

}  // namespace warpbio::linalg
