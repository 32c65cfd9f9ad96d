// Genotype files with a line of counts for each animal or each SNP.
#include "genotypes/readers.h"

namespace warpbio::genotypes {
namespace {

using io::excerpt;

// Reads counts, and works out whether they run from 0 or from -1.
class CountParser {
 public:
  CountParser(const io::LineStream& file, const ReadOptions& options, char decimal_mark = 0)
      : file_(file), options_(options), decimal_mark_(decimal_mark) {}

  // `snp` gives the SNP's name for a message.
  template <class Name>
  double parse(std::string_view text, Name snp) {
    if (options_.marks_missing(text)) return NAN;
    const std::optional<double> value = io::parse_number(text, decimal_mark_);
    if (!value && io::is_missing_mark(text)) return NAN;
    const auto place = [&] { return concat(excerpt(text), " for SNP ", snp()); };
    if (!value || *value < (may_be_centred() ? -1 : 0) ||
        *value > (options_.coding == "-101" ? 1 : options_.ploidy)) {
      file_.fail_here(place(), " is not a genotype: expected ",
                      options_.coding == "-101" ? "-1 to 1" : concat("0 to ", options_.ploidy),
                      ". If it marks a missing call, pass it as `na`.");
    }
    std::string& first = *value < 0 ? negative_ : above_one_;
    if ((*value < 0 || *value > 1) && first.empty()) {
      first = concat(place(), " on line ", file_.line_number());
      if (!negative_.empty() && !above_one_.empty()) {
        file_.fail_here(negative_, " belongs to the coding -1/0/1, but ", above_one_,
                        " to 0/1/2. If -1 marks a missing call, pass it as `na`.");
      }
    }
    return *value;
  }

  CallCollector::Recode recode() const {
    const double shift = options_.coding == "-101" || !negative_.empty();
    return [shift](std::size_t, double x) { return x + shift; };
  }

 private:
  bool may_be_centred() const { return options_.coding != "012" && options_.ploidy == 2; }

  const io::LineStream& file_;
  const ReadOptions& options_;
  char decimal_mark_;
  std::string negative_, above_one_;  // the first of each
};

}  // namespace

Panel read_table(const Context& context, const io::Source& source, const io::Layout& layout,
                 const TableColumns& columns, const ReadOptions& options, bool row_is_snp) {
  io::RowStream file(context, source, layout);
  Panel panel(context, row_is_snp);
  CountParser parser(file, options, layout.decimal_mark);
  std::vector<double> counts(columns.calls.size());
  for (io::Fields row; file.next_row(row);) {
    for (std::size_t k = 0; k < counts.size(); ++k) {
      counts[k] = parser.parse(row[columns.calls[k]], [&] {
        const std::string across =
            columns.call_names.empty() ? concat(k + 1) : excerpt(columns.call_names[k]);
        const std::string down = excerpt(row[columns.labels.at("id")]);
        return row_is_snp ? concat(down, " of ", across) : concat(across, " of ", down);
      });
    }
    panel.calls.add(counts);
    for (const auto& [name, column] : columns.labels) {
      (row_is_snp ? panel.snps : panel.animals)[name].emplace_back(row[column]);
    }
    if (!row_is_snp) panel.animal_lines.push_back(file.line_number());
  }
  panel.recode = parser.recode();
  panel.comment_lines = file.comment_lines();
  return panel;
}

Panel read_blupf90(const Context& context, const io::Source& source, const ReadOptions& given) {
  ReadOptions options = given;
  options.coding = "012";
  options.missing.insert(options.missing.end(), {"5", "5.00"});
  io::LineStream file(context, source);
  Panel panel(context, false);
  CountParser parser(file, options);
  io::Fields words;
  std::vector<double> counts;
  std::size_t width = 0, first_line = 0;  // one character a call, or four a dosage
  for (std::string line; file.next(line);) {
    io::split_words(line, words);
    if (words.size() != 2) {
      file.fail_here("expected an ID and one unbroken string of calls, but found ", words.size(),
                     words.size() == 1 ? " field." : " fields.");
    }
    const std::string_view calls = words[1];
    if (width == 0) {
      width = calls.size() > 1 && calls[1] == '.' ? 4 : 1;
      first_line = file.line_number();
      counts.resize(divide_up(calls.size(), width));
    }
    if (calls.size() != counts.size() * width) {
      file.fail_here("the calls of ", excerpt(words[0]), " take ", calls.size(),
                     " characters, but the ", counts.size(), " SNPs of line ", first_line, " need ",
                     counts.size() * width, ".");
    }
    for (std::size_t snp = 0; snp < counts.size(); ++snp) {
      counts[snp] = parser.parse(calls.substr(snp * width, width),
                                 [&] { return concat(snp + 1, " of ", excerpt(words[0])); });
    }
    panel.calls.add(counts);
    panel.animals["id"].emplace_back(words[0]);
    panel.animal_lines.push_back(file.line_number());
  }
  return panel;
}

}  // namespace warpbio::genotypes
