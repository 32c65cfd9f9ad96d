// Matrix products on the CPU, cut into tiles. Each tile is one call of R's BLAS on one thread, so
// products use our thread count with any BLAS, give the same bits for any thread count, and can be
// interrupted.
#pragma once

#include <vector>

#include "linalg/matrix.h"

namespace warpbio::linalg {

struct Range {
  std::size_t begin, end;
  std::size_t size() const { return end - begin; }
};

struct Tile {
  Range rows, columns;
  bool diagonal;  // a square of which only the lower triangle counts
};

// Appends tiles of at most `height` x `width` that cover a rectangle, or a lower triangle.
void cover_rectangle(std::vector<Tile>& tiles, Range rows, Range columns, std::size_t height,
                     std::size_t width);
void cover_triangle(std::vector<Tile>& tiles, Range range, std::size_t height, std::size_t width);

// Tiles for all of `matrix`, or for its lower triangle, the largest first.
std::vector<Tile> cover(ConstMatrix matrix, bool lower, std::size_t height, std::size_t width);

// c = alpha a b' + beta c within the tiles. Diagonal tiles take b for a.
void multiply_tiles(const Context& context, const std::vector<Tile>& tiles, double alpha,
                    ConstMatrix a, ConstMatrix b, double beta, Matrix c);

}  // namespace warpbio::linalg
