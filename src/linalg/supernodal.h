// A sparse Cholesky factor L in CHOLMOD's supernodal form: solves, and the selected inverse.
#pragma once

#include <memory>
#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

// A supernode is a run of columns with one pattern, stored as a dense block. Its first rows are its
// own columns.
struct Supernode {
  int first, width, height;
  const int* rows;
  std::size_t offset;  // of its block among the values
};

struct SupernodalFactor {
  std::size_t supernodes = 0;
  const int *first_columns = nullptr, *row_starts = nullptr, *value_starts = nullptr;
  const int* rows = nullptr;
  const double* values = nullptr;
  std::shared_ptr<const void> memory;

  std::size_t size() const { return first_columns[supernodes]; }
  Supernode operator[](std::size_t s) const {
    return {first_columns[s], first_columns[s + 1] - first_columns[s],
            row_starts[s + 1] - row_starts[s], rows + row_starts[s],
            static_cast<std::size_t>(value_starts[s])};
  }
};

// The supernode of each column.
std::vector<int> supernode_of_columns(const SupernodalFactor& factor);

// log|L L'|.
double log_determinant(const SupernodalFactor& factor);

// Replaces each row b of `x` with the solution of L L' x = b. Only the listed supernodes are
// visited, which is exact for their columns if b is zero elsewhere and they include their
// ancestors.
void solve(const Context& context, const SupernodalFactor& factor, const std::vector<int>& visited,
           Matrix x);

// Writes the elements of inverse(L L') that lie in the pattern of L, laid out as the factor is.
void selected_inverse(const Context& context, const SupernodalFactor& factor, double* inverse);

}  // namespace warpbio::linalg
