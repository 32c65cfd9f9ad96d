#include "wf/allele_counts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/memory.h"
#include "io/fields.h"
#include "wf/sampling.h"

namespace warpbio::wf {
namespace {

enum Field { kChromosome, kPosition, kRef = 3, kAlt, kFilter = 6, kInfo, kFormat, kFirstSample };

// Removes the text up to the next separator, and that separator, and returns the text.
std::string_view take(std::string_view& rest, char separator) {
  const std::string_view first = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

// A, C, G or T in upper case, or 0 for any other text.
char base_of(std::string_view allele) {
  const bool base = allele.size() == 1 && allele.find_first_of("ACGTacgt") == 0;
  return base ? allele[0] & ~0x20 : 0;
}

char ancestral_base(std::string_view info) {
  while (!info.empty()) {
    std::string_view entry = take(info, ';');
    if (take(entry, '=') == "AA") return base_of(take(entry, '|'));
  }
  return 0;
}

class VcfRecords : public io::LineStream {
 public:
  VcfRecords(const Context& context, const io::Source& source) : LineStream(context, source) {
    if (!next_record() || fields[0] != "#CHROM") {
      fail_here("expected the header line of a VCF file, which starts with #CHROM.");
    }
    if (fields.size() <= kFirstSample) fail_here("the header names no samples.");
    samples.assign(fields.begin() + kFirstSample, fields.end());
  }

  bool next_record() {
    do {
      if (!next(line_)) return false;
    } while (line_.rfind("##", 0) == 0);
    line_.erase(line_.find_last_not_of(" \t") + 1);
    fields.clear();
    for (std::string_view rest = line_; !rest.empty();) fields.push_back(take(rest, '\t'));
    if (fields.size() <= 1) io::split_words(line_, fields);
    if (fields.empty()) fields.emplace_back();
    if (!samples.empty() && fields.size() != kFirstSample + samples.size()) {
      fail_here("found ", fields.size(), " fields, but the header has ",
                kFirstSample + samples.size(), ".");
    }
    return true;
  }

  std::vector<std::string> samples;
  io::Fields fields;

 private:
  std::string line_;
};

class AlleleCounter {
 public:
  AlleleCounter(const Context& context, const io::Source& source, const VcfRequest& request)
      : context_(context),
        request_(request),
        file_(context, source),
        missing_ploidy_(request.population_of.size()) {
    if (file_.samples.size() != request.population_of.size())
      file_.fail_here("the file has changed.");
    result_.ploidy.resize(file_.samples.size());
  }

  VcfCounts count() && {
    while (file_.next_record()) {
      const std::optional<double> position = io::parse_whole_number(file_.fields[kPosition]);
      if (!position) {
        file_.fail_here("the position ", io::excerpt(file_.fields[kPosition]),
                        " is not a whole number.");
      }
      if (const std::optional<Omission> reason = omission()) {
        ++result_.omitted[static_cast<int>(*reason)];
      } else {
        add_site(*position);
      }
    }
    for (std::size_t i = 0; i < missing_ploidy_.size(); ++i) {
      if (result_.ploidy[i] == 0) result_.ploidy[i] = missing_ploidy_[i];
    }
    for (const auto& [row, sites] : rows_) {
      result_.rows.block.push_back(row[0]);
      result_.rows.counts.insert(result_.rows.counts.end(), row.begin() + 1, row.end());
      result_.rows.sites.push_back(sites);
    }
    return std::move(result_);
  }

 private:
  std::optional<Omission> omission() const {
    const io::Fields& fields = file_.fields;
    if (fields[kFilter] != "PASS" && fields[kFilter] != ".") return Omission::filtered;
    if (fields[kAlt].find(',') != std::string_view::npos) return Omission::multiallelic;
    const char ref = base_of(fields[kRef]), alt = base_of(fields[kAlt]);
    if (ref == 0 || alt == 0 || ref == alt) return Omission::not_snp;
    if (!request_.use_ancestral) return {};
    const char ancestral = ancestral_base(fields[kInfo]);
    if (ancestral != ref && ancestral != alt) return Omission::no_ancestral;
    return {};
  }

  int block_of(double position) {
    if (request_.block_size == 0) return 0;
    const std::pair<std::string, double> window(file_.fields[kChromosome],
                                                std::ceil(position / request_.block_size));
    return blocks_.try_emplace(window, static_cast<int>(blocks_.size())).first->second;
  }

  int genotype_subfield() const {
    std::string_view keys = file_.fields[kFormat];
    for (int index = 0; !keys.empty(); ++index) {
      if (take(keys, ':') == "GT") return index;
    }
    file_.fail_here("the FORMAT ", io::excerpt(file_.fields[kFormat]),
                    " has no GT. A spectrum needs called genotypes, not dosages.");
  }

  void add_site(double position) {
    const int subfield = genotype_subfield();
    const bool alt_is_ancestral = request_.use_ancestral && ancestral_base(file_.fields[kInfo]) ==
                                                                base_of(file_.fields[kAlt]);
    row_.assign(1 + 2 * request_.populations, 0);
    row_[0] = block_of(position);
    for (std::size_t i = 0; i < file_.samples.size(); ++i) {
      if (request_.population_of[i] < 0) continue;
      std::string_view rest = file_.fields[kFirstSample + i];
      for (int skipped = 0; skipped < subfield; ++skipped) take(rest, ':');
      add_call(i, subfield > 0 && rest.empty() ? "." : take(rest, ':'),
               alt_is_ancestral ? '0' : '1');
    }
    if (rows_[row_]++ == 0 && rows_.size() % 65536 == 0) {
      require_host_memory(context_, 8.0 * (row_.size() + 12) * rows_.size(),
                          "Counting the alleles");
    }
  }

  // Each allele that is not missing is one chromosome.
  void add_call(std::size_t sample, const std::string_view text, char derived) {
    std::string_view call = text;
    if (!call.empty() && (call[0] == '|' || call[0] == '/')) call.remove_prefix(1);  // VCF 4.4
    bool valid = call.size() % 2 == 1;
    int copies = 0, called = 0;
    for (std::size_t at = 0; at < call.size(); at += 2) {
      valid &= at == 0 || call[at - 1] == '/' || call[at - 1] == '|';
      valid &= call[at] == '0' || call[at] == '1' || call[at] == '.';
      copies += call[at] == derived;
      called += call[at] != '.';
    }
    if (!valid) {
      file_.fail_here(io::excerpt(text), " for ", io::excerpt(file_.samples[sample]),
                      " is not a call of the alleles 0 and 1.");
    }
    int* counts = &row_[1 + 2 * request_.population_of[sample]];
    counts[0] += copies;
    counts[1] += called;
    int& ploidy = called > 0 ? result_.ploidy[sample] : missing_ploidy_[sample];
    ploidy = std::max(ploidy, static_cast<int>(call.size() + 1) / 2);
  }

  const Context& context_;
  const VcfRequest& request_;
  VcfRecords file_;
  VcfCounts result_;
  std::vector<int> missing_ploidy_;  // of the calls that are wholly missing
  std::vector<int> row_;             // the block, then the counts
  std::map<std::vector<int>, double> rows_;
  std::map<std::pair<std::string, double>, int> blocks_;
};

}  // namespace

const char* omission_text(Omission reason) {
  switch (reason) {
    case Omission::filtered:
      return "with a FILTER other than PASS";
    case Omission::multiallelic:
      return "with several ALT alleles";
    case Omission::not_snp:
      return "without one base as REF and another as ALT";
    default:
      return "with an AA that is absent, or neither REF nor ALT";
  }
}

std::vector<std::string> read_vcf_samples(const Context& context, const io::Source& source) {
  return VcfRecords(context, source).samples;
}

VcfCounts count_vcf_alleles(const Context& context, const io::Source& source,
                            const VcfRequest& request) {
  return AlleleCounter(context, source, request).count();
}

void project_sites(const Context& context, const AlleleCounts& rows, const std::vector<int>& sample,
                   const double* weights, std::size_t replicates, double* spectra) {
  const std::size_t populations = sample.size();
  std::size_t cells = 1;
  std::vector<SampleWeights> projections;
  for (const int n : sample) {
    cells *= n + 1;
    projections.emplace_back(n, n, false);
  }
  std::fill_n(spectra, cells * replicates, 0.0);
  std::vector<double> block(cells);
  context.monitor->begin("Projecting", rows.sites.size());
  for (std::size_t row = 0; row < rows.sites.size(); ++row) {
    const int* counts = &rows.counts[2 * populations * row];
    std::size_t p = 0;
    for (; p < populations && counts[2 * p + 1] >= sample[p]; ++p) {
      projections[p].set_population(counts[2 * p + 1]);
      projections[p].set(counts[2 * p]);
    }
    if (p == populations)
      add_outer_product(projections, populations - 1, cells, rows.sites[row], block.data());
    context.monitor->advance();
    context.monitor->poll();
    if (row + 1 < rows.sites.size() && rows.block[row + 1] == rows.block[row]) continue;
    for (std::size_t r = 0; r < replicates; ++r) {
      const double weight = weights[rows.block[row] * replicates + r];
      for (std::size_t i = 0; i < cells && weight != 0; ++i)
        spectra[r * cells + i] += weight * block[i];
    }
    std::fill(block.begin(), block.end(), 0.0);
  }
}

}  // namespace warpbio::wf
