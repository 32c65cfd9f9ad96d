#include <algorithm>
#include <cmath>
#include <fstream>
#include <tuple>

#include "grm/matrix_files.h"

namespace warpbio::grm {
namespace {

constexpr std::size_t kMostAnimals = 2000000000;

template <class Use>
std::vector<double> for_each_triplet(const Context& context, const TripletFile& file,
                                     std::size_t animals, Use use) {
  io::RowStream rows(context, file.source, file.layout);
  const auto index = [&](std::string_view text) {
    const double value = rows.number(text) - file.first_animal;
    if (value < 0 || value >= kMostAnimals || value != std::floor(value)) {
      rows.fail_here(io::excerpt(text), " is not a row or column number.");
    }
    if (value >= animals) rows.fail_here("animal ", text, " is beyond the ", animals, " IDs.");
    return static_cast<int>(value);
  };
  for (io::Fields row; rows.next_row(row);) {
    const int i = index(row[0]), j = index(row[1]);
    use(Triplet{std::max(i, j), std::min(i, j), rows.number(row.back()), rows.line_number()});
  }
  return rows.comment_lines();
}

void check_agreement(const TripletFile& file, const Triplet& later, double earlier) {
  if (std::isnan(earlier) || earlier == later.value) return;
  io::fail_at_line(file.source.name, later.line, "an earlier line gives another value for animals ",
                   later.column + file.first_animal, " and ", later.row + file.first_animal, ".");
}

[[noreturn]] void fail_without_diagonal(const TripletFile& file, std::size_t i, std::size_t n) {
  io::fail_in_file(file.source.name, "it has no diagonal element for animal ", i + 1, " of ", n,
                   "; it may be truncated.");
}

// The file holds each row of the lower triangle, which is a column of the upper.
void mirror_upper(const Context& context, Matrix matrix) {
  for (std::size_t first = 0; first < matrix.rows; first += 64) {
    const std::size_t size = std::min<std::size_t>(64, matrix.rows - first);
    transpose(matrix.block(0, first, first, size), matrix.block(first, 0, size, first));
    for (std::size_t j = first; j < first + size; ++j) {
      for (std::size_t i = first; i < j; ++i) matrix(j, i) = matrix(i, j);
    }
    context.monitor->poll();
  }
}

template <class Number>
void read_rows(const Context& context, const std::string& path, bool square, Matrix matrix) {
  std::ifstream file(path, std::ios::binary);
  std::vector<Number> row(matrix.rows);
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    const std::size_t length = square ? matrix.rows : i + 1;
    if (!file.read(reinterpret_cast<char*>(row.data()), sizeof(Number) * length)) {
      io::fail_in_file(path, "reading failed in row ", i + 1, ".");
    }
    for (std::size_t j = 0; j <= i; ++j) {
      if (!std::isfinite(row[j])) {
        io::fail_in_file(path, "the value in row ", i + 1, ", column ", j + 1, " is not a number.");
      }
      matrix(j, i) = row[j];
    }
    context.monitor->poll();
  }
}

}  // namespace

void read_binary(const Context& context, const std::string& path, int bytes, bool square,
                 Matrix matrix) {
  (bytes == 4 ? read_rows<float> : read_rows<double>)(context, path, square, matrix);
  mirror_upper(context, matrix);
}

void read_triangle(const Context& context, const io::Source& source, Matrix matrix) {
  io::RowStream file(context, source, {});
  io::Fields words;
  std::size_t i = 0;
  for (std::string line; file.next(line); ++i) {
    if (i == matrix.rows) file.fail_here("there are more rows than the ", i, " IDs.");
    io::split_words(line, words);
    if (words.size() != i + 1 && words.size() != matrix.rows) {
      file.fail_here("found ", words.size(), " values in row ", i + 1, " of a triangle.");
    }
    for (std::size_t j = 0; j <= i; ++j) matrix(j, i) = file.number(words[j]);
  }
  if (i < matrix.rows) {
    io::fail_in_file(source.name, "it ends after row ", i, " of ", matrix.rows, ".");
  }
  mirror_upper(context, matrix);
}

std::vector<std::string> read_square(io::RowStream& rows, Matrix matrix) {
  std::vector<std::string> ids;
  for (io::Fields row; rows.next_row(row); ids.emplace_back(row[0])) {
    if (ids.size() == matrix.rows) {
      rows.fail_here("the row of ", io::excerpt(row[0]), " is one more than the ", ids.size(),
                     " columns of values.");
    }
    for (std::size_t j = 0; j < matrix.rows; ++j) matrix(j, ids.size()) = rows.number(row[j + 1]);
  }
  return ids;
}

std::size_t count_animals(const Context& context, const TripletFile& file) {
  Triplet last{-1, -1, 0, 0};
  std::size_t elements = 0;
  for_each_triplet(context, file, kMostAnimals, [&](const Triplet& triplet) {
    if (triplet.row > last.row) last = triplet;
    ++elements;
  });
  const std::size_t animals = last.row + 1;
  if (animals > elements) {
    io::fail_at_line(file.source.name, last.line, "there is an animal ", animals,
                     ", but too few lines to hold a diagonal element for each; the file may be ",
                     "truncated.");
  }
  return animals;
}

std::vector<double> read_triplets(const Context& context, const TripletFile& file, Matrix matrix) {
  const std::size_t n = matrix.rows;
  for_each_column(context, matrix, true,
                  [&](std::size_t j, std::size_t) { std::fill_n(&matrix(j, j), n - j, NAN); });
  const auto comments = for_each_triplet(context, file, n, [&](const Triplet& triplet) {
    check_agreement(file, triplet, matrix(triplet.row, triplet.column));
    matrix(triplet.row, triplet.column) = triplet.value;
  });
  for_each_column(context, matrix, true, [&](std::size_t j, std::size_t) {
    const auto is_absent = [](double x) { return std::isnan(x); };
    std::replace_if(&matrix(j, j) + 1, &matrix(0, j) + n, is_absent, 0.0);
  });
  for (std::size_t i = 0; i < n; ++i) {
    if (std::isnan(matrix(i, i))) fail_without_diagonal(file, i, n);
  }
  mirror_lower(context, matrix);
  return comments;
}

std::vector<double> read_triplets(const Context& context, const TripletFile& file,
                                  std::size_t animals, std::vector<Triplet>& by_column) {
  const auto comments =
      for_each_triplet(context, file, animals, [&](const Triplet& t) { by_column.push_back(t); });
  std::sort(by_column.begin(), by_column.end(), [](const Triplet& a, const Triplet& b) {
    return std::tie(a.column, a.row, a.line) < std::tie(b.column, b.row, b.line);
  });
  const auto repeats = [&](const Triplet& a, const Triplet& b) {
    const bool same = a.row == b.row && a.column == b.column;
    if (same) check_agreement(file, b, a.value);
    return same;
  };
  by_column.erase(std::unique(by_column.begin(), by_column.end(), repeats), by_column.end());
  int diagonal = 0;
  for (const Triplet& t : by_column) diagonal += t.row == diagonal && t.column == diagonal;
  if (static_cast<std::size_t>(diagonal) < animals) fail_without_diagonal(file, diagonal, animals);
  return comments;
}

}  // namespace warpbio::grm
