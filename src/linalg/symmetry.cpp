#include "linalg/symmetry.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"

namespace warpbio::linalg {
namespace {

[[noreturn]] void fail_at(ConstMatrix matrix, const char* name, std::size_t row,
                          std::size_t column) {
  const auto element = [&](std::size_t i, std::size_t j) {
    return concat("`", name, "[", i + 1, ", ", j + 1, "]`");
  };
  for (const auto& [i, j] : {std::pair(row, column), std::pair(column, row)}) {
    if (std::isfinite(matrix(i, j))) continue;
    fail("input", element(i, j), " must be a finite number, not ",
         std::isnan(matrix(i, j)) ? "NA" : "infinite", ".");
  }
  fail("input", "`", name, "` must be symmetric, but ", element(row, column), " is ",
       matrix(row, column), " and ", element(column, row), " differs from it by ",
       matrix(column, row) - matrix(row, column), ".");
}

}  // namespace

ColumnSums sum_column(ConstMatrix matrix, std::size_t column) {
  const double* values = &matrix(0, column);
  double total = 0, absolute = 0, squares = 0;
#pragma omp simd reduction(+ : total, absolute, squares) simdlen(8)
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    total += values[row];
    absolute += std::abs(values[row]);
    squares += values[row] * values[row];
  }
  return {total, absolute, squares};
}

double symmetry_tolerance(ConstMatrix matrix) {
  double largest = 0;
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    if (std::isfinite(matrix(i, i))) largest = std::max(largest, std::abs(matrix(i, i)));
  }
  return 1e-8 * largest;
}

std::vector<ColumnSums> check_symmetric(const Context& context, ConstMatrix matrix,
                                        const char* name) {
  constexpr std::size_t kSide = 64;
  const double tolerance = symmetry_tolerance(matrix);
  std::vector<ColumnSums> sums(matrix.columns);
  parallel_ranges(context, matrix.columns, kSide, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t column = begin; column < end; ++column)
      sums[column] = sum_column(matrix, column);
    double buffer[kSide * kSide];
    for (std::size_t first = begin; first < matrix.rows; first += kSide) {
      const Matrix mirrored{buffer, std::min(kSide, matrix.rows - first), end - begin, kSide};
      transpose(matrix.block(begin, first, mirrored.columns, mirrored.rows), mirrored);
      for (std::size_t j = 0; j < mirrored.columns; ++j) {
        for (std::size_t i = 0; i < mirrored.rows; ++i) {
          const double difference = matrix(first + i, begin + j) - mirrored(i, j);
          if (!(std::abs(difference) <= tolerance)) fail_at(matrix, name, first + i, begin + j);
        }
      }
    }
  });
  return sums;
}

}  // namespace warpbio::linalg
