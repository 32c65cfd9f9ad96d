#include <algorithm>
#include <cmath>
#include <fstream>
#include <unordered_map>

#include "grm/matrix_files.h"
#include "io/delimited_file.h"

namespace warpbio::grm {
namespace {

using Row = DelimitedFile::Row;

template <class File>
double number_at(const File& file, std::string_view text) {
  const std::optional<double> value = parse_number(text);
  if (!value) file.fail_here(excerpt(text), " is not a number.");
  return *value;
}

// Calls use(file, row, column, value), counting from 0.
template <class Use>
void for_each_triplet(const Context& context, const std::string& path, Use use) {
  DelimitedFile file(context, path);
  const auto index = [&](const std::string& text) {
    const double value = number_at(file, text);
    if (value < 1 || value > 2e9 || value != std::floor(value)) {
      file.fail_here(excerpt(text), " is not a row or column number.");
    }
    return static_cast<std::size_t>(value) - 1;
  };
  Row row;
  for (bool first = true; file.next_row(row); first = false) {
    if (row.size() != 3) file.fail_here("expected a row, a column and a value.");
    if (first && !parse_number(row[0]) && !parse_number(row[2])) continue;  // a header
    use(file, index(row[0]), index(row[1]), number_at(file, row[2]));
  }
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

}  // namespace

void read_gcta(const Context& context, const std::string& path, Matrix matrix) {
  std::ifstream file(path, std::ios::binary);
  std::vector<float> row(matrix.rows);
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    if (!file.read(reinterpret_cast<char*>(row.data()), sizeof(float) * (i + 1))) {
      fail_in_file(path, "reading failed in row ", i + 1, ".");
    }
    for (std::size_t j = 0; j <= i; ++j) {
      if (!std::isfinite(row[j])) {
        fail_in_file(path, "the value in row ", i + 1, ", column ", j + 1, " is not a number.");
      }
      matrix(j, i) = row[j];
    }
    context.monitor->poll();
  }
  mirror_upper(context, matrix);
}

void read_triangle(const Context& context, const std::string& path, Matrix matrix) {
  TextFile file(context, path);
  std::vector<std::string_view> words;
  std::size_t i = 0;
  for (std::string line; file.next_filled_line(line); ++i) {
    if (i == matrix.rows) file.fail_here("there are more rows than the ", i, " IDs.");
    split_words(line, words);
    if (words.size() != i + 1 && words.size() != matrix.rows) {
      file.fail_here("found ", words.size(), " values in row ", i + 1, " of a triangle.");
    }
    for (std::size_t j = 0; j <= i; ++j) matrix(j, i) = number_at(file, words[j]);
  }
  if (i < matrix.rows) fail_in_file(path, "it ends after row ", i, " of ", matrix.rows, ".");
  mirror_upper(context, matrix);
}

bool holds_triplets(const Context& context, const std::string& path) {
  DelimitedFile file(context, path);
  Row header, first, second;
  if (!file.next_row(header) || header.size() != 3) return false;
  if (parse_number(header[0])) return true;
  // A 2 x 2 matrix also has three columns, but its header names its rows.
  return !file.next_row(first) || !file.next_row(second) ||
         std::minmax(first[0], second[0]) != std::minmax(header[1], header[2]);
}

std::size_t largest_triplet_index(const Context& context, const std::string& path) {
  std::size_t size = 0, line = 0, elements = 0;
  for_each_triplet(context, path, [&](auto& file, std::size_t row, std::size_t column, double) {
    if (std::max(row, column) >= size) line = file.line_number();
    size = std::max({size, row + 1, column + 1});
    ++elements;
  });
  if (size > elements) {
    fail_at_line(path, line, "there is an animal ", size, ", but too few lines to hold a diagonal ",
                 "element for each; the file may be truncated.");
  }
  return size;
}

void read_triplets(const Context& context, const std::string& path, Matrix matrix) {
  const std::size_t n = matrix.rows;
  for_each_column(context, matrix, true,
                  [&](std::size_t j, std::size_t) { std::fill_n(&matrix(j, j), n - j, NAN); });
  for_each_triplet(context, path, [&](auto& file, std::size_t i, std::size_t j, double value) {
    if (i < j) std::swap(i, j);
    if (i >= n) file.fail_here("animal ", i + 1, " is beyond the ", n, " IDs.");
    if (!std::isnan(matrix(i, j)) && matrix(i, j) != value) {
      file.fail_here("an earlier line gives another value for animals ", j + 1, " and ", i + 1,
                     ".");
    }
    matrix(i, j) = value;
  });
  for (std::size_t i = 0; i < n; ++i) {
    if (!std::isnan(matrix(i, i))) continue;
    fail_in_file(path, "it has no diagonal element for animal ", i + 1, " of ", n,
                 "; it may be truncated.");
  }
  for_each_column(context, matrix, true, [&](std::size_t j, std::size_t) {
    std::replace_if(
        &matrix(j, j), &matrix(0, j) + n, [](double x) { return std::isnan(x); }, 0.0);
  });
  mirror_lower(context, matrix);
}

std::vector<std::string> read_square_ids(const Context& context, const std::string& path) {
  DelimitedFile file(context, path);
  Row header;
  file.next_row(header);
  if (header.size() < 2) file.fail_here("expected a header of IDs, not ", excerpt(header[0]), ".");
  const auto blank = std::find(header.begin() + 1, header.end(), "");
  if (blank != header.end()) file.fail_here("column ", blank - header.begin() + 1, " has no ID.");
  return {header.begin() + 1, header.end()};
}

void read_square(const Context& context, const std::string& path, Matrix matrix) {
  DelimitedFile file(context, path);
  Row row;
  file.next_row(row);
  if (row.size() != matrix.rows + 1) fail_in_file(path, "it changed while it was being read.");
  std::unordered_map<std::string, std::size_t> unread;
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    if (!unread.emplace(row[i + 1], i).second)
      file.fail_here("the ID ", excerpt(row[i + 1]), " is repeated.");
  }
  while (file.next_row(row)) {
    const auto found = unread.find(row[0]);
    if (found == unread.end()) {
      file.fail_here("the ID ", excerpt(row[0]), " is repeated, or is not in the header.");
    }
    for (std::size_t j = 0; j < matrix.rows; ++j)
      matrix(j, found->second) = number_at(file, row[j + 1]);
    unread.erase(found);
  }
  if (unread.empty()) return;
  const auto first = std::min_element(unread.begin(), unread.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
  fail_in_file(path, "it has no row for ", excerpt(first->first), "; it may be truncated.");
}

}  // namespace warpbio::grm
