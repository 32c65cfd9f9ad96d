// A dense matrix that owns its memory on the host, and the algebra of small ones.
#pragma once

#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

class DenseMatrix {
 public:
  DenseMatrix() = default;
  // Filled with zeros.
  DenseMatrix(std::size_t rows, std::size_t columns)
      : rows_(rows), columns_(columns), values_(rows * columns) {}
  explicit DenseMatrix(ConstMatrix from);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  std::size_t size() const { return values_.size(); }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double& operator[](std::size_t i) { return values_[i]; }
  double operator[](std::size_t i) const { return values_[i]; }
  double& operator()(std::size_t i, std::size_t j) { return values_[j * rows_ + i]; }
  double operator()(std::size_t i, std::size_t j) const { return values_[j * rows_ + i]; }

  Matrix view() { return {data(), rows_, columns_, rows_}; }
  ConstMatrix view() const { return {data(), rows_, columns_, rows_}; }

 private:
  std::size_t rows_ = 0, columns_ = 0;
  std::vector<double> values_;
};

// A vector as a matrix of one row.
inline ConstMatrix row_view(const std::vector<double>& x) { return {x.data(), 1, x.size(), 1}; }
inline Matrix row_view(std::vector<double>& x) { return {x.data(), 1, x.size(), 1}; }

DenseMatrix operator*(const DenseMatrix& a, const DenseMatrix& b);
DenseMatrix transpose(const DenseMatrix& a);

// A matrix r with r r' = s, for a symmetric s that is positive semidefinite.
DenseMatrix square_root(const DenseMatrix& s);

// The inverse of a matrix that is known to have one.
DenseMatrix inverse_of(const DenseMatrix& a);

// Replaces s = L L' with inverse(L) and returns log|s|, or NaN if s is not positive definite.
double invert_cholesky_factor(DenseMatrix& s);

}  // namespace warpbio::linalg
