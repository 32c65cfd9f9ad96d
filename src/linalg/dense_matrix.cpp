#include "linalg/dense_matrix.h"

#include <cmath>

#include "core/error.h"
#include "linalg/armadillo.h"

namespace warpbio::linalg {
namespace {

arma::mat to_arma(const DenseMatrix& x) { return arma::mat(x.data(), x.rows(), x.columns()); }

DenseMatrix from_arma(const arma::mat& x) {
  return DenseMatrix(ConstMatrix{x.memptr(), x.n_rows, x.n_cols, x.n_rows});
}

}  // namespace

DenseMatrix::DenseMatrix(ConstMatrix from) : DenseMatrix(from.rows, from.columns) {
  for (std::size_t j = 0; j < columns_ && rows_ > 0; ++j) {
    std::copy_n(&from(0, j), rows_, &(*this)(0, j));
  }
}

DenseMatrix operator*(const DenseMatrix& a, const DenseMatrix& b) {
  return from_arma(to_arma(a) * to_arma(b));
}

DenseMatrix transpose(const DenseMatrix& a) {
  DenseMatrix result(a.columns(), a.rows());
  transpose(a.view(), result.view());
  return result;
}

// From the eigenvectors of the correlation matrix, so that the units of the rows do not matter.
DenseMatrix square_root(const DenseMatrix& s) {
  arma::vec scale = arma::sqrt(to_arma(s).diag()), values;
  scale.replace(0, 1);
  arma::mat vectors;
  if (!arma::eig_sym(values, vectors, arma::symmatl(to_arma(s) / (scale * scale.t())))) {
    fail("singular", "A covariance matrix is not finite.");
  }
  const arma::vec roots = arma::sqrt(arma::clamp(values, 0, arma::datum::inf));
  return from_arma(arma::diagmat(scale) * vectors * arma::diagmat(roots));
}

DenseMatrix inverse_of(const DenseMatrix& a) {
  arma::mat inverse;
  if (!arma::inv(inverse, to_arma(a))) fail("singular", "A covariance matrix is singular.");
  return from_arma(inverse);
}

double invert_cholesky_factor(DenseMatrix& s) {
  if (s.size() == 0) return 0;
  arma::mat factor, inverse;
  if (!arma::chol(factor, arma::symmatl(to_arma(s)), "lower")) return NAN;
  if (!arma::inv(inverse, arma::trimatl(factor))) return NAN;
  s = from_arma(inverse);
  return 2 * arma::accu(arma::log(factor.diag()));
}

}  // namespace warpbio::linalg
