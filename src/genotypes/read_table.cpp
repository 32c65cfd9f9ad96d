// Genotype files with a line of counts for each animal.
#include <algorithm>
#include <unordered_set>

#include "genotypes/readers.h"
#include "io/delimited_file.h"

namespace warpbio::genotypes {
namespace {

using Row = DelimitedFile::Row;

bool is_named_missing(std::string_view text, const ReadOptions& options) {
  return std::find(options.missing.begin(), options.missing.end(), text) != options.missing.end();
}

// Reads counts, and works out whether they run from 0 or from -1.
class CountParser {
 public:
  CountParser(const std::string& path, const ReadOptions& options)
      : path_(path), options_(options) {}

  // `snp` gives the SNP's name for a message.
  template <class Name>
  double parse(std::string_view text, std::size_t line, Name snp) {
    if (is_named_missing(text, options_)) return NAN;
    const std::optional<double> value = parse_number(text);
    if (!value && is_missing_mark(text)) return NAN;
    const auto place = [&] { return concat(excerpt(text), " for SNP ", snp()); };
    if (!value || *value < (may_be_centred() ? -1 : 0) ||
        *value > (options_.coding == "-101" ? 1 : options_.ploidy)) {
      fail_at_line(path_, line, place(), " is not a genotype: expected ",
                   options_.coding == "-101" ? "-1 to 1" : concat("0 to ", options_.ploidy),
                   ". If it marks a missing call, pass it as `na`.");
    }
    std::string& first = *value < 0 ? negative_ : above_one_;
    if ((*value < 0 || *value > 1) && first.empty()) {
      first = concat(place(), " on line ", line);
      if (!negative_.empty() && !above_one_.empty()) {
        fail_in_file(path_, negative_, " belongs to the coding -1/0/1, but ", above_one_,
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

  const std::string& path_;
  const ReadOptions& options_;
  std::string negative_, above_one_;  // the first of each
};

bool holds_genotypes(const Row& row, const ReadOptions& options) {
  const auto is_count = [&](const std::string& field) {
    if (is_named_missing(field, options)) return true;
    const std::optional<double> value = parse_number(field);
    return value ? *value >= -1 && *value <= options.ploidy : is_missing_mark(field);
  };
  return 2 * std::count_if(row.begin() + 1, row.end(), is_count) >= static_cast<long>(row.size());
}

// PLINK names each column SNP_allele, or SNP_allele(/other).
void name_raw_snp(std::string name, Columns& snps) {
  name = name.substr(0, name.find("(/"));
  const std::size_t split = std::min(name.rfind('_'), name.size());
  snps["id"].push_back(name.substr(0, split));
  snps["counted"].push_back(name.substr(std::min(split + 1, name.size())));
}

void name_snps(const DelimitedFile& file, const Row& header, bool raw, Columns& snps) {
  std::unordered_set<std::string_view> seen;
  for (std::size_t i = raw ? kFamilyFields : 1; i < header.size(); ++i) {
    const std::string& name = header[i];
    if (name.empty()) file.fail_here("column ", i + 1, " has no name.");
    if (raw && name.size() > 4 && name.substr(name.size() - 4) == "_HET") {
      file.fail_here("column ", excerpt(name), " is not an allele count. Export with --export A.");
    }
    if (raw) {
      name_raw_snp(name, snps);
    } else if (seen.insert(name).second) {
      snps["id"].push_back(name);
    } else {
      file.fail_here("the SNP name ", excerpt(name), " is repeated in column ", i + 1, ".");
    }
  }
}

}  // namespace

Panel read_table(const Context& context, const std::string& path, const ReadOptions& options) {
  DelimitedFile file(context, path);
  Panel panel(context, false);
  Row row;
  file.next_row(row);
  if (row.size() < 2)
    file.fail_here("expected an ID and then genotypes, not ", excerpt(row[0]), ".");
  const bool raw = row.size() > kFamilyFields && lower_case(row[1]) == "iid" &&
                   lower_case(row[5]) == "phenotype";
  const std::size_t lead = raw ? kFamilyFields : 1;
  // The IDs are first, unless the header has them elsewhere.
  const auto named_id = [](const std::string& name) { return lower_case(name) == "id"; };
  const std::size_t id =
      raw ? 0 : (std::find_if(row.begin(), row.end(), named_id) - row.begin()) % row.size();
  const auto put_id_first = [&] {
    std::rotate(row.begin(), row.begin() + id, row.begin() + id + 1);
  };
  put_id_first();
  bool more = true;
  if (!holds_genotypes(row, options)) {
    name_snps(file, row, raw, panel.snps);
    more = file.next_row(row);
  }
  CountParser parser(path, options);
  std::vector<double> counts;
  for (; more; more = file.next_row(row)) {
    put_id_first();
    counts.resize(row.size() - lead);
    for (std::size_t snp = 0; snp < counts.size(); ++snp) {
      counts[snp] = parser.parse(row[lead + snp], file.line_number(), [&] {
        return concat(panel.snps.empty() ? concat(snp + 1) : excerpt(panel.snps["id"][snp]), " of ",
                      excerpt(row[raw]));
      });
    }
    panel.calls.add(counts);
    for (int i = 0; i < (raw ? 5 : 1); ++i)
      panel.animals[raw ? kFamilyColumns[i] : "id"].push_back(row[i]);
    panel.animal_lines.push_back(file.line_number());
  }
  panel.recode = parser.recode();
  return panel;
}

Panel read_blupf90(const Context& context, const std::string& path, const ReadOptions& given) {
  ReadOptions options = given;
  options.coding = "012";
  options.missing.insert(options.missing.end(), {"5", "5.00"});
  TextFile file(context, path);
  Panel panel(context, false);
  CountParser parser(path, options);
  std::vector<std::string_view> words;
  std::vector<double> counts;
  std::size_t width = 0, first_line = 0;  // one character a call, or four a dosage
  for (std::string line; file.next_filled_line(line);) {
    split_words(line, words);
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
      counts[snp] = parser.parse(calls.substr(snp * width, width), file.line_number(),
                                 [&] { return concat(snp + 1, " of ", excerpt(words[0])); });
    }
    panel.calls.add(counts);
    panel.animals["id"].emplace_back(words[0]);
    panel.animal_lines.push_back(file.line_number());
  }
  return panel;
}

}  // namespace warpbio::genotypes
