// A sparse symmetric matrix of fixed pattern, which is factorised for one set of values after
// another. The numerical factorisation is CHOLMOD's, which the caller hands in.
#pragma once

#include <functional>
#include <optional>

#include "linalg/dense_matrix.h"
#include "linalg/ordering.h"
#include "linalg/supernodal.h"

namespace warpbio::linalg {

// Factorises, without permuting it, the matrix whose lower triangle is given in compressed columns.
// Returns nothing if it is not positive definite.
using Factoriser = std::function<std::optional<SupernodalFactor>(
    const std::vector<int>& starts, const std::vector<int>& rows,
    const std::vector<double>& values)>;

class SparseCholesky {
 public:
  // The blocks of `graph` are full. Fails with a "memory" error if the factor would not fit.
  SparseCholesky(const Context& context, Factoriser factoriser, const SparseRows& graph,
                 const std::vector<int>& widths, const Ordering& ordering);

  // Orders and factorises a whole symmetric matrix, which is a "singular" error that calls it
  // `name` if it is not positive definite.
  static SparseCholesky of(const Context& context, Factoriser factoriser, const SparseRows& matrix,
                           const char* name);

  // Equations are numbered in order of elimination, and a node's are consecutive.
  std::size_t size() const { return starts_.size() - 1; }
  int first_equation(std::size_t node) const { return first_equation_[node]; }

  // Values on the pattern are vectors of entries() numbers, where element (i, j) is at position().
  std::size_t entries() const { return rows_.size(); }
  std::size_t position(int i, int j) const;

  // False if the matrix is not positive definite.
  bool factorise(const std::vector<double>& values);
  const SupernodalFactor& factor() const { return *factor_; }

  // Solves for each row of `x`, in place.
  void solve(Matrix x) const;
  // The elements of the inverse on the pattern.
  std::vector<double> inverse_on_pattern() const;
  // The inverse's rows and columns of some equations, in full.
  DenseMatrix inverse_block(const std::vector<int>& equations) const;

 private:
  const Context& context_;
  Factoriser factoriser_;
  double flops_;
  std::vector<int> first_equation_, starts_, rows_;
  std::optional<SupernodalFactor> factor_;
};

// The bytes that a factor and its selected inverse take, with the copies that Matrix makes.
inline double cholesky_bytes(const Ordering& ordering) { return 40 * ordering.entries; }

}  // namespace warpbio::linalg
