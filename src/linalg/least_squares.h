// Sparse least squares for designs of any rank: which columns lm() would keep, and a well
// conditioned basis for them.
#pragma once

#include "linalg/sparse.h"

namespace warpbio::linalg {

struct LeastSquares {
  std::vector<int> kept;  // the columns that do not depend on those before them
  // basis = x[, kept] transform. It is as sparse as x, and its columns have length 1.
  SparseRows basis, transform;
  double log_determinant;            // of basis' basis
  std::vector<double> coefficients;  // on the basis
};

LeastSquares fit_least_squares(const Context& context, const SparseRows& x,
                               const std::vector<double>& y);

}  // namespace warpbio::linalg
