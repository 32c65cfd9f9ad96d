#include "bind.h"
#include "io/delimited_file.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

// Rows of text, kept by column, with the line that each came from.
class Columns {
 public:
  template <class Row>
  void add(const Row& row, std::size_t line) {
    columns_.resize(row.size());
    for (std::size_t i = 0; i < row.size(); ++i) columns_[i].emplace_back(row[i]);
    lines_.push_back(static_cast<double>(line));
  }

  SEXP to_r() const {
    Rcpp::List columns(columns_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i) columns[i] = bind::strings(columns_[i]);
    return Rcpp::List::create(Named("columns") = columns, Named("lines") = lines_);
  }

 private:
  std::vector<std::vector<std::string>> columns_;
  std::vector<double> lines_;
};

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_delimited(SEXP settings, std::string path, std::vector<std::string> keys,
                        std::vector<double> skip) {
  return bind::with_context(settings, [&](const Context& context) {
    DelimitedFile file(context, path, keys, {skip.begin(), skip.end()});
    Columns table;
    for (DelimitedFile::Row row; file.next_row(row);) table.add(row, file.line_number());
    Rcpp::List result = table.to_r();
    result["separator"] = std::string(1, file.separator());
    return SEXP(result);
  });
}

// A table of blank-separated words whose rows all have the same one of `widths`, of which the
// first is the largest.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_words(SEXP settings, std::string path, std::vector<int> widths) {
  return bind::with_context(settings, [&](const Context& context) {
    TextFile file(context, path);
    Columns table;
    std::vector<std::string_view> words;
    for (std::string line; file.next_filled_line(line);) {
      if (line[0] == '#') continue;
      split_words(line, words);
      const int width = static_cast<int>(words.size());
      if (std::find(widths.begin(), widths.end(), width) == widths.end()) {
        file.fail_here("found ", width, " fields in place of ", widths[0], ": ", excerpt(line),
                       ".");
      }
      if (width < widths[0] && (line[0] == '\t' || line.find("\t\t") != std::string::npos)) {
        file.fail_here("a field is empty: ", excerpt(line), ".");
      }
      widths = {width};
      table.add(words, file.line_number());
    }
    return table.to_r();
  });
}

// Up to `limit` lines, blank ones included.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_lines(SEXP settings, std::string path, double limit) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    TextFile file(context, path);
    std::vector<std::string> lines;
    for (std::string line; lines.size() < limit && file.next_line(line);) lines.push_back(line);
    return bind::strings(lines);
  });
}

// NA for the marks of a missing value, NaN for other text that is not a number, or not a whole one.
// [[Rcpp::export(rng = false)]]
SEXP cpp_parse_numbers(Rcpp::CharacterVector text, bool whole) {
  Rcpp::NumericVector values(text.size());
  for (R_xlen_t i = 0; i < text.size(); ++i) {
    bind::check_interrupt_at(i);
    const char* field = CHAR(STRING_ELT(text, i));
    const std::optional<double> value = whole ? parse_whole_number(field) : parse_number(field);
    values[i] = value.value_or(is_missing_mark(field) ? NA_REAL : R_NaN);
  }
  return values;
}

// The words of a line as R reads numbers, without making a string of each. Those that give none
// are NA in `values`, and in order in `others`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_parse_words(std::string line) {
  return bind::guarded([&]() -> SEXP {
    std::vector<std::string_view> words;
    split_words(line, words);
    Rcpp::NumericVector values(words.size());
    std::vector<std::string> others;
    std::string word;
    for (R_xlen_t i = 0; i < values.size(); ++i) {
      bind::check_interrupt_at(i);
      word = words[i];  // R_strtod() may measure all the text that follows
      char* end = nullptr;
      values[i] = R_strtod(word.c_str(), &end);
      if (end == word.c_str() + word.size() && !ISNAN(values[i])) continue;
      values[i] = NA_REAL;
      others.push_back(word);
    }
    return Rcpp::List::create(Named("values") = values, Named("others") = bind::strings(others));
  });
}
