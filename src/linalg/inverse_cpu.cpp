#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "core/parallel.h"
#include "linalg/blas.h"
#include "linalg/inverse.h"
#include "linalg/tiles.h"

namespace warpbio::linalg {
namespace {

constexpr std::size_t kBlock = 256;
constexpr std::size_t kTileRows = 768, kTileColumns = 384;

// Leaves inverse(L) in the lower triangle of `factor`. False if the block is not positive definite.
bool factor_pivot(ConstMatrix a, Range pivot, double ridge, Matrix factor,
                  Elimination& elimination) {
  const int size = pivot.size(), stride = factor.stride;
  for (int j = 0; j < size; ++j) {
    std::copy_n(&a(pivot.begin + j, pivot.begin + j), size - j, &factor(j, j));
    factor(j, j) += ridge;
  }
  int info = 0;
  dpotrf_("L", &size, factor.data, &stride, &info FCONE);
  if (info != 0) {
    elimination.failed_pivot = pivot.begin + info;
    return false;
  }
  for (int j = 0; j < size; ++j) elimination.log_determinant += 2 * std::log(factor(j, j));
  dtrtri_("L", "N", &size, factor.data, &stride, &info FCONE FCONE);
  return true;
}

// x = scale x inverse(L), or the same with its transpose.
void times_factor(Matrix x, ConstMatrix factor, const char* transposed, double scale) {
  const int m = x.rows, n = x.columns, ldf = factor.stride, ldx = x.stride;
  dtrmm_("R", "L", transposed, "N", &m, &n, &scale, factor.data, &ldf, x.data,
         &ldx FCONE FCONE FCONE FCONE);
}

void copy(ConstMatrix from, Matrix to) {
  for (std::size_t j = 0; j < from.columns; ++j) std::copy_n(&from(0, j), from.rows, &to(0, j));
}

// Computes some rows of W (see inverse.h), and replaces the same rows of the block column with
// their new values.
void eliminate_rows(Matrix a, Range pivot, Range rows, ConstMatrix factor, double sign, Matrix w,
                    double* scratch) {
  const std::size_t size = pivot.size();
  const Matrix part = w.block(rows.begin, 0, rows.size(), size);
  const Matrix column_block = a.block(rows.begin, pivot.begin, rows.size(), size);
  const Matrix row_block = a.block(pivot.begin, rows.begin, size, rows.size());
  if (rows.begin < pivot.begin) {
    transpose(row_block, part);
  } else if (rows.begin > pivot.begin) {
    copy(column_block, part);
  } else {
    for (std::size_t j = 0; j < size; ++j) {
      for (std::size_t i = 0; i < size; ++i) part(i, j) = i == j ? -1 : 0;
    }
  }
  times_factor(part, factor, "T", 1);
  const Matrix updated =
      rows.begin < pivot.begin ? Matrix{scratch, rows.size(), size, kBlock} : column_block;
  copy(part, updated);
  times_factor(updated, factor, "N", sign);
  if (rows.begin < pivot.begin) transpose(updated, row_block);
}

}  // namespace

Elimination eliminate_cpu(const Context& context, ConstMatrix matrix, double ridge, Matrix result) {
  const std::size_t n = matrix.rows;
  const std::size_t stride = round_up(n, 16) + 8;  // a power of two would thrash the cache
  const BlasThreads serial(1);
  const HostBuffer<double> panel(stride * kBlock),
      square_blocks((context.threads + 1) * kBlock * kBlock);
  const Matrix factor{&square_blocks[context.threads * kBlock * kBlock], kBlock, kBlock, kBlock};
  if (matrix.data != result.data) copy_lower(context, matrix, result);
  context.monitor->begin("Inverting", n);
  Elimination elimination;
  for (std::size_t first = 0; first < n; first += kBlock) {
    const Range pivot{first, std::min(first + kBlock, n)};
    if (!factor_pivot(result, pivot, ridge, factor, elimination)) break;
    const double sign = pivot.end == n ? -1 : 1;
    const Matrix w{panel.data(), n, pivot.size(), stride};
    parallel_ranges(context, n, kBlock, [&](std::size_t begin, std::size_t end, int worker) {
      eliminate_rows(result, pivot, {begin, end}, factor, sign, w,
                     &square_blocks[worker * kBlock * kBlock]);
    });
    std::vector<Tile> tiles;
    cover_rectangle(tiles, {pivot.end, n}, {0, pivot.begin}, kTileRows, kTileColumns);
    cover_triangle(tiles, {0, pivot.begin}, kTileRows, kTileColumns);
    cover_triangle(tiles, {pivot.end, n}, kTileRows, kTileColumns);
    multiply_tiles(context, tiles, -sign, w, w, sign, result);
    context.monitor->advance(pivot.size());
  }
  return elimination;
}

}  // namespace warpbio::linalg
