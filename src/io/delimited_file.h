// Streams the rows of a table as people and spreadsheets save it.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/text_file.h"

namespace warpbio {

// Finds the separator (tab, semicolon, comma, bar or runs of blanks), and passes over title rows,
// blank rows and empty margins. Fields are unquoted and trimmed. A row with another number of
// fields than the table is an error.
class DelimitedFile {
 public:
  using Row = std::vector<std::string>;

  // If a row near the top holds one of `keys` (in lower case), the table starts there. The lines
  // numbered in `skipped`, which is sorted, count as blank.
  DelimitedFile(const Context& context, const std::string& path,
                const std::vector<std::string>& keys = {}, std::vector<std::size_t> skipped = {});

  // The first row is the header, if the table has one. A header that lacks the name of the first
  // column, as R writes it, gets an empty one.
  bool next_row(Row& row);

  const std::string& path() const { return file_.path(); }
  std::size_t line_number() const { return line_number_; }
  char separator() const { return separator_; }

  template <class... Parts>
  [[noreturn]] void fail_here(const Parts&... parts) const {
    fail_at_line(path(), line_number_, parts...);
  }

 private:
  struct Line {
    std::string text;
    std::size_t number;
  };
  bool read_line(Line& line);
  bool next_line(Line& line);
  bool next_record(Row& row);
  void choose_separator();
  void find_table(const std::vector<std::string>& keys);

  TextFile file_;
  std::vector<std::size_t> skipped_;
  std::deque<Line> ahead_;
  char separator_ = 0;  // ' ' stands for runs of blanks
  std::size_t margin_ = 0, width_ = 0;
  std::size_t first_line_ = 0, line_number_ = 0;
  bool unnamed_first_column_ = false;
};

// Of ASCII letters only.
std::string lower_case(std::string_view text);

// A decimal number with a point or a comma, and nothing else.
std::optional<double> parse_number(std::string_view text);

// The same for a whole number. "1.000" is not one, as it may be a thousand.
std::optional<double> parse_whole_number(std::string_view text);

// Whether a field is one of the usual marks for a missing value: empty, NA, ".", #N/A and so on.
bool is_missing_mark(std::string_view text);

}  // namespace warpbio
