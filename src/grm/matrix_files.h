// Relationship matrices in the files of other programs. docs/formats.md describes them.
#pragma once

#include <string>
#include <vector>

#include "linalg/tiles.h"

namespace warpbio::grm {

using linalg::ConstMatrix;
using linalg::Matrix;
using linalg::Range;

// `format` is "gcta", "blupf90", "asreml" or "csv"; only the last holds `ids`. Text holds every
// double exactly. A view of stride 0 repeats one column.
void write_matrix(const Context& context, const std::string& path, const std::string& format,
                  ConstMatrix matrix, const std::vector<std::string>& ids);

// A .grm.bin file from blocks in any order: each is packed into floats, row by row, and what of it
// lies in the lower triangle is written in its place in a file that exists.
void pack_block(const Context& context, ConstMatrix block, float* floats);
void write_block(const Context& context, const std::string& path, const float* floats, Range rows,
                 Range columns);

// Triplets of a matrix in compressed rows, counted from 0.
void write_sparse(const Context& context, const std::string& path, std::size_t rows,
                  const int* starts, const int* columns, const double* values);

// Each fills all of a square matrix, or fails with the place in the file.
void read_gcta(const Context& context, const std::string& path, Matrix matrix);
void read_triangle(const Context& context, const std::string& path, Matrix matrix);
void read_triplets(const Context& context, const std::string& path, Matrix matrix);
void read_square(const Context& context, const std::string& path, Matrix matrix);

// Whether a text file is for read_triplets() rather than read_square().
bool holds_triplets(const Context& context, const std::string& path);

// The size of the matrix that read_triplets() would need, and the IDs of read_square()'s.
std::size_t largest_triplet_index(const Context& context, const std::string& path);
std::vector<std::string> read_square_ids(const Context& context, const std::string& path);

}  // namespace warpbio::grm
