// Sparse matrices in compressed rows, on the host.
#pragma once

#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

struct SparseRows {
  explicit SparseRows(std::size_t width = 0) : columns(width) {}

  std::size_t rows() const { return starts.size() - 1; }
  std::size_t length(std::size_t row) const { return starts[row + 1] - starts[row]; }

  // A matrix is built by adding the entries of each row in turn.
  void add(std::size_t column, double value) {
    indices.push_back(static_cast<int>(column));
    values.push_back(value);
  }
  void end_row() { starts.push_back(indices.size()); }

  // Calls visit(column, value) for the entries of a row.
  template <class Visit>
  void for_row(std::size_t row, Visit visit) const {
    for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) visit(indices[at], values[at]);
  }

  std::size_t columns;
  std::vector<std::size_t> starts{0};
  std::vector<int> indices;
  std::vector<double> values;
};

// Its rows are sorted by column.
SparseRows transpose(const SparseRows& a);

// a b. Entries that cancel are kept, so the pattern depends on the patterns alone.
SparseRows product(const Context& context, const SparseRows& a, const SparseRows& b);

// a[rows, columns], where no column is named twice.
SparseRows submatrix(const SparseRows& a, const std::vector<int>& rows,
                     const std::vector<int>& columns);

// The matrix whose product with a vector of `size` elements picks those at `positions`.
SparseRows selection(const std::vector<int>& positions, std::size_t size);

// The whole of a symmetric matrix from one of its triangles.
SparseRows from_triangle(const SparseRows& triangle);

std::vector<double> diagonal(const SparseRows& a);

// 0, 1, ..., size - 1 without `excluded`.
std::vector<int> all_but(std::size_t size, const std::vector<int>& excluded = {});

}  // namespace warpbio::linalg
