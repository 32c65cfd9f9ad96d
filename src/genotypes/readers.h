// Readers of genotype files; docs/formats.md describes the formats. Names come back undecoded.
#pragma once

#include <algorithm>
#include <map>

#include "genotypes/call_collector.h"
#include "io/fields.h"

namespace warpbio::genotypes {

struct ReadOptions {
  int ploidy;
  std::string coding;                // "auto", "012" or "-101"
  std::vector<std::string> missing;  // marks of a missing call, beside the usual ones
  bool dosages;                      // take a VCF's DS even where it has GT

  bool marks_missing(std::string_view text) const {
    return std::find(missing.begin(), missing.end(), text) != missing.end();
  }
};

using Columns = std::map<std::string, std::vector<std::string>>;

struct Panel {
  Panel(const Context& context, bool line_is_snp) : calls(context, line_is_snp) {}
  CallCollector calls;
  CallCollector::Recode recode = [](std::size_t, double x) { return x; };
  Columns animals, snps;             // "id", and whatever else the format holds
  std::vector<double> animal_lines;  // where each animal was named
  std::vector<double> comment_lines;
  std::size_t multiallelic = 0;  // records left out
  std::size_t absent_calls = 0;  // that had no row
  bool dash_is_missing = false;  // in a .ped file, though the caller did not say so
};

// Which fields of a table's row hold what, counted from 0.
struct TableColumns {
  std::map<std::string, std::size_t> labels;  // "id", and what else describes the row
  std::vector<std::size_t> calls;
  std::vector<std::string> call_names;  // for messages; empty if there is no header
};

// Counts with a row for each animal, as in PLINK's .raw, or for each SNP, as in its .traw. The
// header's names are the caller's to keep.
Panel read_table(const Context& context, const io::Source& source, const io::Layout& layout,
                 const TableColumns& columns, const ReadOptions& options, bool row_is_snp);
// Calls in letters, with a row for each SNP. The label "alleles", such as A/G, counts the second.
Panel read_letter_rows(const Context& context, const io::Source& source, const io::Layout& layout,
                       const TableColumns& columns, const ReadOptions& options);
// A row for each call, in any order: the labels of its SNP, its "animal", and its two alleles.
Panel read_call_rows(const Context& context, const io::Source& source, const io::Layout& layout,
                     const TableColumns& columns, const ReadOptions& options);
Panel read_blupf90(const Context& context, const io::Source& source, const ReadOptions& options);
Panel read_vcf(const Context& context, const io::Source& source, const ReadOptions& options);
// `snps` is the length of the .map file. As in PLINK, the minor allele is counted, and "-" is an
// allele. But where it would be some SNP's third, it marks a missing call throughout.
Panel read_ped(const Context& context, const io::Source& source, std::size_t snps,
               const ReadOptions& options);

// Checks a .bed file against the lengths of its .fam and .bim files.
void check_bed(const std::string& path, std::size_t animals, std::size_t snps);
// Reads a checked file. Returns whether its spare bits look like the calls of a further animal.
bool read_bed(const Context& context, const std::string& path, std::size_t animals,
              std::size_t snps, std::uint8_t* out);

// The fields that start a line of a .ped or .raw file, the phenotype aside.
inline constexpr const char* kFamilyColumns[] = {"family", "id", "sire", "dam", "sex"};
inline constexpr std::size_t kFamilyFields = 6;

}  // namespace warpbio::genotypes
