#include "io/delimited_file.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

namespace warpbio {
namespace {

using Row = DelimitedFile::Row;

constexpr std::size_t kSampleLines = 40;
constexpr std::size_t kLinesInOneField = 20;

// Also removes no-break spaces, which come with text pasted from web pages.
std::string_view trimmed(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty()) {
    if (blank(text.front())) {
      text.remove_prefix(1);
    } else if (blank(text.back())) {
      text.remove_suffix(1);
    } else if (text.size() >= 2 && text.substr(0, 2) == "\xC2\xA0") {
      text.remove_prefix(2);
    } else if (text.size() >= 2 && text.substr(text.size() - 2) == "\xC2\xA0") {
      text.remove_suffix(2);
    } else {
      break;
    }
  }
  return text;
}

// Reads from just after an opening quote to just after the closing one; false if there is none.
bool read_quoted(std::string_view line, std::size_t& at, std::string& field) {
  for (; at < line.size(); ++at) {
    if (line[at] == '"' && (++at == line.size() || line[at] != '"')) return true;
    field += line[at];
  }
  return false;
}

// False if the line ends inside quotes.
bool split(std::string_view line, char separator, Row& row) {
  const bool blanks = separator == ' ';
  if (blanks) line = trimmed(line);
  row.clear();
  for (std::size_t at = 0; at <= line.size(); ++at) {
    while (at < line.size() && (line[at] == ' ' || (blanks && line[at] == '\t'))) ++at;
    std::string& field = row.emplace_back();
    if (line.substr(at, 2) == "=\"") ++at;  // Excel's way to keep 007 from becoming 7
    const bool quoted = at < line.size() && line[at] == '"';
    if (quoted && !read_quoted(line, ++at, field)) return false;
    const std::size_t begin = at;
    while (at < line.size() && line[at] != separator && !(blanks && line[at] == '\t')) ++at;
    field += trimmed(line.substr(begin, at - begin));
    if (quoted) field = std::string(trimmed(field));
  }
  return true;
}

// Quotes that do not pair up on the line count as text.
bool has_unquoted(std::string_view line, char mark) {
  const bool paired = std::count(line.begin(), line.end(), '"') % 2 == 0;
  bool inside = false;
  return std::any_of(line.begin(), line.end(), [&](char c) {
    inside ^= paired && c == '"';
    return c == mark && !inside;
  });
}

std::size_t filled_fields(const Row& row) {
  return row.size() - std::count(row.begin(), row.end(), std::string());
}

std::size_t first_filled(const Row& row) {
  return std::find_if(row.begin(), row.end(), [](auto& f) { return !f.empty(); }) - row.begin();
}

std::size_t filled_end(const Row& row) {
  return row.rend() - std::find_if(row.rbegin(), row.rend(), [](auto& f) { return !f.empty(); });
}

// The commonest number of fields, the larger in a tie, and how many rows have it.
std::pair<std::size_t, std::size_t> commonest_width(const std::vector<Row>& rows) {
  std::map<std::size_t, std::size_t> counts;
  for (const Row& row : rows) ++counts[row.size()];
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const auto& entry : counts) {
    if (entry.second >= best.second) best = entry;
  }
  return best;
}

bool has_key(const Row& row, const std::vector<std::string>& keys) {
  return filled_fields(row) > 1 && std::any_of(row.begin(), row.end(), [&](const std::string& f) {
           return std::find(keys.begin(), keys.end(), lower_case(f)) != keys.end();
         });
}

enum class Look { number, word, phrase };

Look look_of(const std::string& field) {
  if (parse_number(field)) return Look::number;
  return field.find_first_of(" :") == std::string::npos ? Look::word : Look::phrase;
}

// How many fields of a row look like none of those below them.
std::size_t odd_fields(const std::vector<Row>& rows, std::size_t row) {
  std::size_t odd = 0;
  for (std::size_t column = 0; column < rows[row].size(); ++column) {
    if (is_missing_mark(rows[row][column])) continue;
    const Look look = look_of(rows[row][column]);
    bool compared = false, alike = false;
    for (std::size_t i = row + 1; i < rows.size() && !alike; ++i) {
      if (column >= rows[i].size() || is_missing_mark(rows[i][column])) continue;
      compared = true;
      alike = look_of(rows[i][column]) == look;
    }
    odd += compared && !alike;
  }
  return odd;
}

// Where a table starts that has none of the expected names. Titles are short or mostly empty, but
// so are a pedigree's founders: without a header, such rows are kept if they look like the rest.
std::size_t first_after_titles(const std::vector<Row>& rows, std::size_t usual) {
  std::size_t widest = 0;
  for (const Row& row : rows) widest = std::max(widest, filled_fields(row));
  const auto is_sparse = [&](const Row& row) {
    if (row.size() == usual) return filled_fields(row) <= widest / 4 + (widest > 3);
    return filled_fields(row) <= widest / 2 || row[0].rfind('#', 0) == 0;
  };
  std::size_t first = std::find_if_not(rows.begin(), rows.end(), is_sparse) - rows.begin();
  if (first == rows.size()) return 0;
  const bool is_header = 2 * odd_fields(rows, first) >= filled_fields(rows[first]);
  const auto is_record = [&](std::size_t i) {
    const std::string& lead = rows[i][first_filled(rows[i])];
    const bool lone_word =
        filled_fields(rows[i]) == 1 && lead.find_first_of("0123456789") == std::string::npos;
    return rows[i].size() == usual && lead[0] != '#' && !lone_word && odd_fields(rows, i) == 0;
  };
  const std::size_t dense = first;
  for (std::size_t i = dense; !is_header && i-- > 0;) {
    if (is_record(i)) first = i;
  }
  return first;
}

}  // namespace

DelimitedFile::DelimitedFile(const Context& context, const std::string& path,
                             const std::vector<std::string>& keys, std::vector<std::size_t> skipped)
    : file_(context, path), skipped_(std::move(skipped)) {
  for (Line line; ahead_.size() < kSampleLines && read_line(line);) ahead_.push_back(line);
  choose_separator();
  find_table(keys);
}

void DelimitedFile::choose_separator() {
  if (!ahead_.empty() && ahead_[0].text.size() == 5 && ahead_[0].text.rfind("sep=", 0) == 0) {
    separator_ = ahead_[0].text[4];  // Excel's hint
    ahead_.pop_front();
    return;
  }
  // The lines that a separator splits, or 0 if that is not most of them.
  const auto majority = [&](char separator) -> std::size_t {
    std::size_t split_lines = 0, lines = 0;
    for (const Line& line : ahead_) {
      const bool splits = has_unquoted(line.text, separator);
      lines += line.text[0] != '#' || splits;
      split_lines += splits;
    }
    return 2 * split_lines > lines ? split_lines : 0;
  };
  // Commas come late, as they may be decimal. Bars may be part of IDs, so they must do better.
  const char last = majority('|') > majority(',') ? '|' : ',';
  for (const char separator : {'\t', ';', last}) {
    separator_ = separator;
    if (majority(separator) > 0) return;
  }
  separator_ = ' ';
}

void DelimitedFile::find_table(const std::vector<std::string>& keys) {
  std::vector<Row> rows;
  std::vector<std::size_t> numbers;
  for (const Line& line : ahead_) {
    Row row;
    split(line.text, separator_, row);
    if (filled_fields(row) == 0) continue;
    rows.push_back(std::move(row));
    numbers.push_back(line.number);
  }
  if (rows.empty()) fail_in_file(path(), "it is empty.");

  const std::size_t usual = commonest_width(rows).first;
  auto first = std::find_if(rows.begin(), rows.end(), [&](auto& r) { return has_key(r, keys); });
  if (first == rows.end()) first = rows.begin() + first_after_titles(rows, usual);
  first_line_ = numbers[first - rows.begin()];
  while (ahead_.front().number < first_line_) ahead_.pop_front();

  // R's write.table leaves the column of row names out of the header.
  unnamed_first_column_ =
      first->size() + 1 == usual && std::all_of(first + 1, rows.end(), [&](auto& r) {
        return r.size() == usual && !r.back().empty();
      });
  if (unnamed_first_column_) first->emplace(first->begin());
  margin_ = first_filled(*first);
  width_ = filled_end(*first);
  for (auto row = first + 1; row != rows.end(); ++row) {
    margin_ = std::min(margin_, first_filled(*row));
    width_ = std::max(width_, std::min(filled_end(*row), first->size()));
  }
}

bool DelimitedFile::read_line(Line& line) {
  while (file_.next_filled_line(line.text)) {
    line.number = file_.line_number();
    if (!std::binary_search(skipped_.begin(), skipped_.end(), line.number)) return true;
  }
  return false;
}

bool DelimitedFile::next_line(Line& line) {
  if (ahead_.empty()) return read_line(line);
  line = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool DelimitedFile::next_record(Row& row) {
  Line line, more;
  if (!next_line(line)) return false;
  line_number_ = line.number;
  for (std::size_t lines = 1; !split(line.text, separator_, row); ++lines) {
    if (lines == kLinesInOneField || !next_line(more)) fail_here("a quote is never closed.");
    line.text += '\n' + more.text;
  }
  return true;
}

bool DelimitedFile::next_row(Row& row) {
  const auto fits = [&] {
    return row.size() >= width_ && filled_end(row) <= width_ && first_filled(row) >= margin_;
  };
  const auto is_comment = [&] {
    return row[0].rfind('#', 0) == 0 && line_number_ != first_line_ &&
           (!fits() || filled_fields(row) == 1);
  };
  do {
    if (!next_record(row)) return false;
  } while (filled_end(row) == 0 || is_comment());
  if (unnamed_first_column_ && line_number_ == first_line_) row.emplace(row.begin());
  if (!fits()) {
    fail_here("the row that starts with ", excerpt(row[first_filled(row)]), " has ", row.size(),
              row.size() == 1 ? " field" : " fields", ", but the table has ", width_ - margin_,
              " columns (line ", first_line_, ").");
  }
  row.resize(width_);
  row.erase(row.begin(), row.begin() + margin_);
  return true;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c;
  return result;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.size() == 1 && text[0] >= '0' && text[0] <= '9') return text[0] - '0';
  std::string plain(text);
  if (plain.rfind("\xE2\x88\x92", 0) == 0) plain.replace(0, 3, "-");  // the typographic minus
  if (plain.empty() || plain.find_first_not_of("0123456789+-.,eE") != std::string::npos) return {};
  std::replace(plain.begin(), plain.end(), ',', '.');
  char* end = nullptr;
  const double value = std::strtod(plain.c_str(), &end);  // R keeps LC_NUMERIC at "C"
  if (*end != '\0' || !std::isfinite(value)) return {};
  return value;
}

std::optional<double> parse_whole_number(std::string_view text) {
  const std::optional<double> value = parse_number(text);
  const bool grouped = text.size() > 4 && text.find_first_of(".,") == text.size() - 4 &&
                       text.substr(text.size() - 3) == "000";
  return value && *value == std::floor(*value) && !grouped ? value : std::nullopt;
}

bool is_missing_mark(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string mark = lower_case(text);
  for (const char* known : {"", "na", "n/a", "#n/a", "nan", "null", ".", "-", "?"}) {
    if (mark == known) return true;
  }
  return false;
}

}  // namespace warpbio
