// Relationship matrices in the files of other programs. docs/formats.md describes them.
#pragma once

#include "io/fields.h"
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

// Each reader fills all of a square matrix, or fails with the place in the file.

// Rows of the lower triangle or of the whole `square`, in numbers of 4 or 8 bytes.
void read_binary(const Context& context, const std::string& path, int bytes, bool square,
                 Matrix matrix);
// The same as text.
void read_triangle(const Context& context, const io::Source& source, Matrix matrix);
// Row i of a table that has an ID before each row goes into column i. Returns the IDs.
std::vector<std::string> read_square(io::RowStream& rows, Matrix matrix);

// Rows that start with the numbers of two animals and end with a value.
struct TripletFile {
  io::Source source;
  io::Layout layout;
  int first_animal;  // 0 or 1
};
struct Triplet {
  int row, column;  // in the lower triangle, counted from 0
  double value;
  std::size_t line;
};
std::size_t count_animals(const Context& context, const TripletFile& file);
// These two give the lines that they left out as comments.
std::vector<double> read_triplets(const Context& context, const TripletFile& file, Matrix matrix);
std::vector<double> read_triplets(const Context& context, const TripletFile& file,
                                  std::size_t animals, std::vector<Triplet>& by_column);

}  // namespace warpbio::grm
