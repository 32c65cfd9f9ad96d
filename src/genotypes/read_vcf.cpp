#include "genotypes/readers.h"

namespace warpbio::genotypes {
namespace {

enum Field { kChromosome, kPosition, kId, kRef, kAlt, kFormat = 8, kFirstSample };

using io::excerpt;
using io::Fields;

void split_at(std::string_view text, char separator, Fields& fields) {
  fields.clear();
  std::size_t begin = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && text[at] != separator) continue;
    fields.push_back(text.substr(begin, at - begin));
    begin = at + 1;
  }
}

// Trailing subfields may be left out.
std::string_view subfield(std::string_view sample, std::size_t index) {
  for (; index > 0; --index) {
    const std::size_t colon = sample.find(':');
    if (colon == std::string_view::npos) return ".";
    sample.remove_prefix(colon + 1);
  }
  return sample.substr(0, sample.find(':'));
}

// Copies of ALT, NaN if any allele is missing, and nothing if this is not a call at this ploidy.
// A single allele, as on a male's X, counts as homozygous.
std::optional<double> parse_call(std::string_view call, int ploidy) {
  if (!call.empty() && (call[0] == '|' || call[0] == '/')) call.remove_prefix(1);  // VCF 4.4
  if (call.size() % 2 == 0) return {};
  double count = 0;
  for (std::size_t i = 0; i < call.size(); i += 2) {
    if (i > 0 && call[i - 1] != '/' && call[i - 1] != '|') return {};
    if (call[i] != '0' && call[i] != '1' && call[i] != '.') return {};
    count += call[i] == '.' ? NAN : call[i] - '0';
  }
  if (call.size() == 1) return count * ploidy;
  if (std::isnan(count) || call.size() == 2 * static_cast<std::size_t>(ploidy) - 1) return count;
  return {};
}

std::optional<double> parse_dosage(std::string_view text, int ploidy) {
  if (text == ".") return NAN;
  const std::optional<double> value = io::parse_number(text);
  if (value && *value >= 0 && *value <= ploidy) return value;
  return {};
}

class VcfReader {
 public:
  VcfReader(const Context& context, const io::Source& source, const ReadOptions& options)
      : file_(context, source), options_(options), panel_(context, true) {}

  Panel read() {
    read_header();
    while (next_record()) {
      if (fields_.size() != kFirstSample + counts_.size()) {
        file_.fail_here("found ", fields_.size(), " fields, but the header has ",
                        kFirstSample + counts_.size(), ".");
      }
      if (fields_[kAlt].find(',') == std::string_view::npos) {
        read_record();
      } else {
        ++panel_.multiallelic;
      }
    }
    return std::move(panel_);
  }

 private:
  bool next_record() {
    do {
      if (!file_.next(line_)) return false;
    } while (line_.rfind("##", 0) == 0);
    line_.erase(line_.find_last_not_of(" \t") + 1);
    split_at(line_, '\t', fields_);
    if (fields_.size() == 1) io::split_words(line_, fields_);
    return true;
  }

  void read_header() {
    if (!next_record() || fields_[0] != "#CHROM") {
      file_.fail_here("expected the header line of a VCF file, which starts with #CHROM.");
    }
    if (fields_.size() <= kFirstSample) file_.fail_here("the header names no samples.");
    panel_.animals["id"].assign(fields_.begin() + kFirstSample, fields_.end());
    counts_.resize(fields_.size() - kFirstSample);
    panel_.animal_lines.assign(counts_.size(), file_.line_number());
  }

  void read_record() {
    Fields keys;
    split_at(fields_[kFormat], ':', keys);
    const auto find = [&](const char* key) -> std::size_t {
      return std::find(keys.begin(), keys.end(), key) - keys.begin();
    };
    const bool dosages = options_.dosages || find("GT") == keys.size();
    const std::size_t index = find(dosages ? "DS" : "GT");
    if (index == keys.size()) {
      file_.fail_here("the FORMAT ", excerpt(fields_[kFormat]), " has no ",
                      options_.dosages ? "DS." : "GT or DS.");
    }
    for (std::size_t animal = 0; animal < counts_.size(); ++animal) {
      const std::string_view text = subfield(fields_[kFirstSample + animal], index);
      const auto count = (dosages ? parse_dosage : parse_call)(text, options_.ploidy);
      if (!count) {
        file_.fail_here(excerpt(text), " for ", excerpt(panel_.animals["id"][animal]), " is not a ",
                        dosages ? "dosage" : "call of two alleles, 0 and 1,", " at `ploidy` ",
                        options_.ploidy, ".");
      }
      counts_[animal] = *count;
    }
    if (!io::parse_whole_number(fields_[kPosition])) {
      file_.fail_here("the position ", excerpt(fields_[kPosition]), " is not a whole number.");
    }
    panel_.calls.add(counts_);
    panel_.snps["id"].push_back(fields_[kId] == "." || fields_[kId].empty()
                                    ? concat(fields_[kChromosome], ":", fields_[kPosition])
                                    : std::string(fields_[kId]));
    panel_.snps["chromosome"].emplace_back(fields_[kChromosome]);
    panel_.snps["position"].emplace_back(fields_[kPosition]);
    panel_.snps["counted"].emplace_back(fields_[kAlt]);
    panel_.snps["other"].emplace_back(fields_[kRef]);
  }

  io::LineStream file_;
  const ReadOptions& options_;
  Panel panel_;
  std::string line_;
  Fields fields_;
  std::vector<double> counts_;
};

}  // namespace

Panel read_vcf(const Context& context, const io::Source& source, const ReadOptions& options) {
  return VcfReader(context, source, options).read();
}

}  // namespace warpbio::genotypes
