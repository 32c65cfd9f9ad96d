#include "linalg/sparse.h"

#include <numeric>

namespace warpbio::linalg {

SparseRows transpose(const SparseRows& a) {
  SparseRows result(a.rows());
  result.starts.assign(a.columns + 1, 0);
  for (const int column : a.indices) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  result.indices.resize(a.indices.size());
  result.values.resize(a.values.size());
  std::vector<std::size_t> next = result.starts;
  for (std::size_t row = 0; row < a.rows(); ++row) {
    a.for_row(row, [&](int column, double value) {
      result.indices[next[column]] = static_cast<int>(row);
      result.values[next[column]++] = value;
    });
  }
  return result;
}

// Gustavson (1978).
SparseRows product(const Context& context, const SparseRows& a, const SparseRows& b) {
  SparseRows result(b.columns);
  std::vector<std::size_t> end_of(b.columns, 0);  // one past where each column was last added
  for (std::size_t row = 0; row < a.rows(); ++row) {
    const std::size_t start = result.indices.size();
    a.for_row(row, [&](int middle, double left) {
      b.for_row(middle, [&](int column, double right) {
        if (end_of[column] > start) {
          result.values[end_of[column] - 1] += left * right;
        } else {
          result.add(column, left * right);
          end_of[column] = result.indices.size();
        }
      });
    });
    result.end_row();
    if (row % 256 == 0) context.monitor->poll();
  }
  return result;
}

SparseRows submatrix(const SparseRows& a, const std::vector<int>& rows,
                     const std::vector<int>& columns) {
  std::vector<int> place(a.columns, -1);
  for (std::size_t j = 0; j < columns.size(); ++j) place[columns[j]] = static_cast<int>(j);
  SparseRows result(columns.size());
  for (const int row : rows) {
    a.for_row(row, [&](int column, double value) {
      if (place[column] >= 0) result.add(place[column], value);
    });
    result.end_row();
  }
  return result;
}

SparseRows selection(const std::vector<int>& positions, std::size_t size) {
  SparseRows result(size);
  for (const int position : positions) {
    result.add(position, 1);
    result.end_row();
  }
  return result;
}

SparseRows from_triangle(const SparseRows& triangle) {
  const SparseRows other = transpose(triangle);
  SparseRows result(triangle.columns);
  result.indices.reserve(2 * triangle.indices.size());
  result.values.reserve(2 * triangle.indices.size());
  for (std::size_t row = 0; row < triangle.rows(); ++row) {
    triangle.for_row(row, [&](int column, double value) { result.add(column, value); });
    other.for_row(row, [&](std::size_t column, double value) {
      if (column != row) result.add(column, value);
    });
    result.end_row();
  }
  return result;
}

std::vector<double> diagonal(const SparseRows& a) {
  std::vector<double> result(a.rows());
  for (std::size_t row = 0; row < a.rows(); ++row) {
    a.for_row(row, [&](std::size_t column, double value) {
      if (column == row) result[row] += value;
    });
  }
  return result;
}

std::vector<int> all_but(std::size_t size, const std::vector<int>& excluded) {
  std::vector<bool> is_excluded(size);
  for (const int i : excluded) is_excluded[i] = true;
  std::vector<int> result;
  for (std::size_t i = 0; i < size; ++i) {
    if (!is_excluded[i]) result.push_back(static_cast<int>(i));
  }
  return result;
}

}  // namespace warpbio::linalg
