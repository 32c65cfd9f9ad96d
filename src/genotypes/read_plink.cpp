#include <fstream>

#include "core/parallel.h"
#include "genotypes/readers.h"

namespace warpbio::genotypes {
namespace {

using io::fail_in_file;

constexpr std::size_t kBedHeader = 3;

// The alleles of one SNP of a .ped file, in the order met.
class Alleles {
 public:
  // 0 or 1; -1 for a third allele.
  int add(std::string_view allele) {
    for (int i = 0; i < 2; ++i) {
      if (counts_[i] == 0) names_[i] = allele;
      if (names_[i] == allele) return ++counts_[i], i;
    }
    return -1;
  }
  bool has(std::string_view allele) const { return names_[0] == allele || names_[1] == allele; }
  int minor() const { return counts_[1] < counts_[0]; }
  const std::string& name(int i) const { return names_[i]; }

 private:
  std::string names_[2];
  std::size_t counts_[2] = {};
};

// Nothing if "-" turns out to be a third allele.
std::optional<Panel> try_ped(const Context& context, const io::Source& source, std::size_t snps,
                             const ReadOptions& options) {
  const auto is_missing = [&](std::string_view allele) {
    return allele == "0" || allele == "N" || allele == "." || options.marks_missing(allele);
  };
  io::LineStream file(context, source);
  Panel panel(context, false);
  std::vector<Alleles> alleles(snps);
  std::vector<double> counts(snps);
  io::Fields words;
  std::size_t per_snp = 0;  // two fields "A G", or one "AG"
  for (std::string line; file.next(line);) {
    if (line[0] == '#') {
      panel.comment_lines.push_back(file.line_number());
      continue;
    }
    io::split_words(line, words);
    if (per_snp == 0)
      per_snp = words.size() == kFamilyFields + snps && words.back().size() == 2 ? 1 : 2;
    if (words.size() != kFamilyFields + per_snp * snps) {
      file.fail_here("found ", words.size(), " fields, but the ", snps,
                     " SNPs of the .map file need ", kFamilyFields + per_snp * snps, ".");
    }
    for (std::size_t snp = 0; snp < snps; ++snp) {
      const std::string_view* fields = &words[kFamilyFields + per_snp * snp];
      const std::string_view first = per_snp == 2 ? fields[0] : fields[0].substr(0, 1);
      const std::string_view second = per_snp == 2 ? fields[1] : fields[0].substr(1);
      const auto refuse = [&](const char* why) {
        file.fail_here("the call ", io::excerpt(concat(first, " ", second)), " of SNP ", snp + 1,
                       why);
      };
      if (is_missing(first) != is_missing(second)) refuse(" is half missing.");
      counts[snp] = NAN;
      if (is_missing(first)) continue;
      const int a = alleles[snp].add(first), b = alleles[snp].add(second);
      if (a < 0 || b < 0) {
        if (first == "-" || second == "-" || alleles[snp].has("-")) return {};
        refuse(" has a third allele.");
      }
      counts[snp] = a + b;
    }
    panel.calls.add(counts);
    for (int i = 0; i < 5; ++i) panel.animals[kFamilyColumns[i]].emplace_back(words[i]);
    panel.animal_lines.push_back(file.line_number());
  }
  std::vector<bool> counts_second;
  for (const Alleles& snp : alleles) {
    counts_second.push_back(snp.minor() == 1);
    panel.snps["counted"].push_back(snp.name(snp.minor()));
    panel.snps["other"].push_back(snp.name(1 - snp.minor()));
  }
  panel.recode = [counts_second](std::size_t snp, double x) {
    return counts_second[snp] ? x : 2 - x;
  };
  return panel;
}

}  // namespace

void check_bed(const std::string& path, std::size_t animals, std::size_t snps) {
  std::ifstream file(path, std::ios::binary);
  char header[kBedHeader] = {};
  file.read(header, kBedHeader);
  if (!file || header[0] != 0x6C || header[1] != 0x1B) {
    fail_in_file(path, "this is not a PLINK .bed file: it does not start with the bytes 6c 1b 01.");
  }
  if (header[2] != 1) {
    fail_in_file(path, "its third byte is not 01, so the calls are not stored SNP by SNP. ",
                 "Convert it with plink --make-bed.");
  }
  const std::size_t size = file.seekg(0, std::ios::end).tellg();
  const std::size_t line = packed_bytes(animals), expected = kBedHeader + line * snps;
  if (size == expected) return;
  fail_in_file(path, "it has ", size, " bytes, but the ", animals,
               " animals of the .fam file and the ", snps, " SNPs of the .bim file need ", expected,
               ". ",
               size < expected ? concat("It is truncated at SNP ", (size - kBedHeader) / line + 1,
                                        ", or the three files do not belong together.")
                               : "The .fam or .bim file is truncated or belongs to another panel.");
}

bool read_bed(const Context& context, const std::string& path, std::size_t animals,
              std::size_t snps, std::uint8_t* out) {
  const std::size_t line = packed_bytes(animals);
  context.monitor->begin("Reading genotypes", line * snps);
  parallel_ranges(context, line * snps, 1 << 22, [&](std::size_t begin, std::size_t end, int) {
    std::ifstream file(path, std::ios::binary);
    if (!file.seekg(kBedHeader + begin).read(reinterpret_cast<char*>(out + begin), end - begin)) {
      fail_in_file(path, "reading failed near SNP ", begin / line + 1, ".");
    }
    context.monitor->advance(end - begin);
  });
  if (animals % 4 == 0) return false;
  const unsigned used = (1u << animals % 4 * 2) - 1, first_spare = out[line - 1] & ~used;
  bool varies = false;
  for (std::size_t at = line - 1; at < line * snps; at += line) {
    varies = varies || (out[at] & ~used) != first_spare;
    out[at] &= used;
  }
  return varies;
}

Panel read_ped(const Context& context, const io::Source& source, std::size_t snps,
               const ReadOptions& options) {
  if (std::optional<Panel> panel = try_ped(context, source, snps, options))
    return std::move(*panel);
  ReadOptions with_dash = options;
  with_dash.missing.push_back("-");
  Panel panel = try_ped(context, source, snps, with_dash).value();
  panel.dash_is_missing = true;
  return panel;
}

}  // namespace warpbio::genotypes
