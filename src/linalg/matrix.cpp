#include "linalg/matrix.h"

#include <algorithm>

#include "core/parallel.h"

namespace warpbio::linalg {

void for_each_column(const Context& context, ConstMatrix matrix, bool lower,
                     const std::function<void(std::size_t, std::size_t)>& body) {
  const std::size_t grain = divide_up(1 << 18, matrix.rows + 1);
  parallel_ranges(context, matrix.columns, grain, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t column = begin; column < end; ++column) body(column, lower ? column : 0);
  });
}

void copy_lower(const Context& context, ConstMatrix from, Matrix to) {
  for_each_column(context, from, true, [&](std::size_t column, std::size_t first) {
    std::copy_n(&from(first, column), from.rows - first, &to(first, column));
  });
}

void transpose(ConstMatrix from, Matrix to) {
  // Through a small buffer, so that both matrices are walked along their columns. Walking across
  // thrashes the cache when the stride is a power of two.
  constexpr std::size_t kSide = 64;
  double buffer[kSide][kSide + 1];
  for (std::size_t row = 0; row < from.rows; row += kSide) {
    const std::size_t height = std::min(kSide, from.rows - row);
    for (std::size_t column = 0; column < from.columns; column += kSide) {
      const std::size_t width = std::min(kSide, from.columns - column);
      for (std::size_t j = 0; j < width; ++j)
        std::copy_n(&from(row, column + j), height, buffer[j]);
      for (std::size_t i = 0; i < height; ++i) {
        double* line = &to(column, row + i);
        for (std::size_t j = 0; j < width; ++j) line[j] = buffer[j][i];
      }
    }
  }
}

void mirror_lower(const Context& context, Matrix matrix,
                  const std::function<void(std::size_t)>& finished) {
  parallel_ranges(context, matrix.rows, 64, [&](std::size_t begin, std::size_t end, int) {
    transpose(matrix.block(begin, 0, end - begin, begin),
              matrix.block(0, begin, begin, end - begin));
    for (std::size_t column = begin; column < end; ++column) {
      for (std::size_t row = begin; row < column; ++row) matrix(row, column) = matrix(column, row);
      if (finished) finished(column);
    }
  });
}

}  // namespace warpbio::linalg
