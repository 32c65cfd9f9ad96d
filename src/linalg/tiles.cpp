#include "linalg/tiles.h"

#include <algorithm>

#include "core/parallel.h"
#include "linalg/blas.h"

namespace warpbio::linalg {

void cover_rectangle(std::vector<Tile>& tiles, Range rows, Range columns, std::size_t height,
                     std::size_t width) {
  for (std::size_t column = columns.begin; column < columns.end; column += width) {
    for (std::size_t row = rows.begin; row < rows.end; row += height) {
      tiles.push_back({{row, std::min(row + height, rows.end)},
                       {column, std::min(column + width, columns.end)},
                       false});
    }
  }
}

void cover_triangle(std::vector<Tile>& tiles, Range range, std::size_t height, std::size_t width) {
  for (std::size_t column = range.begin; column < range.end; column += width) {
    const Range strip{column, std::min(column + width, range.end)};
    tiles.push_back({strip, strip, true});
    cover_rectangle(tiles, {strip.end, range.end}, strip, height, width);
  }
}

std::vector<Tile> cover(ConstMatrix matrix, bool lower, std::size_t height, std::size_t width) {
  std::vector<Tile> tiles;
  if (lower) {
    cover_triangle(tiles, {0, matrix.rows}, height, width);
  } else {
    cover_rectangle(tiles, {0, matrix.rows}, {0, matrix.columns}, height, width);
  }
  const auto work = [](const Tile& t) { return t.rows.size() * t.columns.size() >> t.diagonal; };
  std::stable_sort(tiles.begin(), tiles.end(),
                   [&](const Tile& a, const Tile& b) { return work(a) > work(b); });
  return tiles;
}

void multiply_tiles(const Context& context, const std::vector<Tile>& tiles, double alpha,
                    ConstMatrix a, ConstMatrix b, double beta, Matrix c) {
  const BlasThreads serial(1);
  const int k = a.columns, lda = a.stride, ldb = b.stride, ldc = c.stride;
  parallel_for(context, tiles.size(), [&](std::size_t item, int) {
    const Tile& tile = tiles[item];
    const int m = tile.rows.size(), n = tile.columns.size();
    const double* left = &a(tile.rows.begin, 0);
    double* out = &c(tile.rows.begin, tile.columns.begin);
    if (tile.diagonal) {
      dsyrk_("L", "N", &n, &k, &alpha, left, &lda, &beta, out, &ldc FCONE FCONE);
    } else {
      dgemm_("N", "T", &m, &n, &k, &alpha, left, &lda, &b(tile.columns.begin, 0), &ldb, &beta, out,
             &ldc FCONE FCONE);
    }
  });
}

}  // namespace warpbio::linalg
