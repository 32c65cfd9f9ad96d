#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "core/parallel.h"
#include "grm/matrix_files.h"

namespace warpbio::grm {
namespace {

void append_number(std::string& text, double value) {
  char digits[32];
#ifdef __cpp_lib_to_chars
  text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
#else
  text.append(digits, std::snprintf(digits, sizeof digits, "%.17g", value));
#endif
}

void append_triplet(std::string& text, std::size_t i, std::size_t j, double value) {
  if (value == 0 && i != j) return;
  append_number(text += std::to_string(i + 1) + ' ' + std::to_string(j + 1) + ' ', value);
  text += '\n';
}

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",;|\"# ") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// The matrix is symmetric, so row i is read down column i.
void append_row(std::string& text, const std::string& format, ConstMatrix matrix, std::size_t i,
                const std::vector<std::string>& ids) {
  const double* row = &matrix(0, i);
  if (format == "gcta") {
    const std::vector<float> values(row, row + i + 1);
    text.append(reinterpret_cast<const char*>(values.data()), sizeof(float) * values.size());
  } else if (format == "csv") {
    text += csv_field(ids[i]);
    for (std::size_t j = 0; j < matrix.rows; ++j) append_number(text += ',', row[j]);
    text += '\n';
  } else {
    const bool upper = format == "blupf90";
    for (std::size_t j = upper ? i : 0; j < (upper ? matrix.rows : i + 1); ++j) {
      append_triplet(text, i, j, row[j]);
    }
  }
}

void check(const std::ostream& file) {
  if (!file) fail("file", "The matrix could not be written: ", std::strerror(errno), ".");
}

// Rows are formatted in parallel, a batch at a time.
void write_rows(const Context& context, const std::string& path, const std::string& header,
                std::size_t n, const std::function<void(std::string&, std::size_t)>& append) {
  std::ofstream file(path, std::ios::binary);
  file << header;
  std::vector<std::string> rows(64);
  context.monitor->begin("Writing the matrix", n);
  for (std::size_t first = 0; first < n; first += rows.size()) {
    const std::size_t count = std::min(rows.size(), n - first);
    parallel_for(context, count, [&](std::size_t i, int) {
      rows[i].clear();
      append(rows[i], first + i);
    });
    for (std::size_t i = 0; i < count; ++i) file << rows[i];
    check(file);
    context.monitor->advance(count);
  }
  file.close();
  check(file);
}

}  // namespace

void write_matrix(const Context& context, const std::string& path, const std::string& format,
                  ConstMatrix matrix, const std::vector<std::string>& ids) {
  std::string header = "id";
  for (const std::string& id : ids) header += ',' + csv_field(id);
  write_rows(context, path, format == "csv" ? header + '\n' : "", matrix.rows,
             [&](std::string& text, std::size_t i) { append_row(text, format, matrix, i, ids); });
}

void pack_block(const Context& context, ConstMatrix block, float* floats) {
  // Eight rows share a cache line of each column.
  parallel_ranges(context, block.rows, 8, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t j = 0; j < block.columns; ++j) {
      for (std::size_t i = begin; i < end; ++i) {
        floats[i * block.columns + j] = static_cast<float>(block(i, j));
      }
    }
  });
}

void write_block(const Context& context, const std::string& path, const float* floats, Range rows,
                 Range columns) {
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
  for (std::size_t i = rows.begin; i < rows.end; ++i, floats += columns.size()) {
    file.seekp(sizeof(float) * (i * (i + 1) / 2 + columns.begin));
    file.write(reinterpret_cast<const char*>(floats),
               sizeof(float) * (std::min(columns.end, i + 1) - columns.begin));
    check(file);
    context.monitor->poll();
  }
  file.close();
  check(file);
}

void write_sparse(const Context& context, const std::string& path, std::size_t rows,
                  const int* starts, const int* columns, const double* values) {
  write_rows(context, path, "", rows, [&](std::string& text, std::size_t i) {
    for (int at = starts[i]; at < starts[i + 1]; ++at)
      append_triplet(text, i, columns[at], values[at]);
  });
}

}  // namespace warpbio::grm
