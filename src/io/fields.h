// The fields of tables that are too large to hold as text: genotypes and matrices.
#pragma once

#include <optional>
#include <vector>

#include "io/lines.h"

namespace warpbio::io {

using Fields = std::vector<std::string_view>;

// What the caller has settled from a table's first lines.
struct Layout {
  char separator;     // 0 for runs of blanks
  char decimal_mark;  // 0 for either a point or a comma
  std::size_t margin, columns;
  std::size_t first_line;
};

// Passes over empty rows, comments and empty margins. A row that does not fit is an error.
class RowStream : public LineStream {
 public:
  RowStream(const Context& context, const Source& source, const Layout& layout)
      : LineStream(context, source), layout_(layout) {}

  // The fields, without their quotes and outer blanks, stay valid until the next call.
  bool next_row(Fields& row);

  // Field `text` as a number, or an error.
  double number(std::string_view text) const;

  const std::vector<double>& comment_lines() const { return comment_lines_; }

 private:
  Layout layout_;
  std::string line_, unquoted_;
  std::vector<double> comment_lines_;
};

// The runs of characters between blanks and tabs, without the quotes that R or a spreadsheet puts
// round each of them or round the line.
void split_words(std::string_view line, Fields& words);

// A decimal number and nothing else.
std::optional<double> parse_number(std::string_view text, char decimal_mark = 0);

// The same for a whole number. "1.000" is not one, as it may be a thousand.
std::optional<double> parse_whole_number(std::string_view text);

// Whether a field is one of the usual marks for a missing value: empty, NA, ".", #N/A and so on.
bool is_missing_mark(std::string_view text);

}  // namespace warpbio::io
