// Readers of genotype files. docs/formats.md describes the formats.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "genotypes/call_collector.h"

namespace warpbio::genotypes {

struct ReadOptions {
  int ploidy;
  std::string coding;                // "auto", "012" or "-101"
  std::vector<std::string> missing;  // marks of a missing call, beside the usual ones
  bool dosages;                      // take a VCF's DS even where it has GT
};

using Columns = std::map<std::string, std::vector<std::string>>;

struct Panel {
  Panel(const Context& context, bool line_is_snp) : calls(context, line_is_snp) {}

  CallCollector calls;
  CallCollector::Recode recode = [](std::size_t, double x) { return x; };
  Columns animals, snps;             // "id", and whatever else the format holds
  std::vector<double> animal_lines;  // where each animal was named
  std::size_t multiallelic = 0;      // records left out
};

// CSV and its kin, and PLINK's .raw.
Panel read_table(const Context& context, const std::string& path, const ReadOptions& options);
Panel read_blupf90(const Context& context, const std::string& path, const ReadOptions& options);
Panel read_vcf(const Context& context, const std::string& path, const ReadOptions& options);
// `snps` is the length of the .map file. The minor allele is counted, as PLINK does.
Panel read_ped(const Context& context, const std::string& path, std::size_t snps);

// Checks a .bed file against the lengths of its .fam and .bim files.
void check_bed(const std::string& path, std::size_t animals, std::size_t snps);
// Reads a checked file. Returns whether its spare bits look like the calls of a further animal.
bool read_bed(const Context& context, const std::string& path, std::size_t animals,
              std::size_t snps, std::uint8_t* out);

// The fields that start a line of a .ped or .raw file, the phenotype aside.
inline constexpr const char* kFamilyColumns[] = {"family", "id", "sire", "dam", "sex"};
inline constexpr std::size_t kFamilyFields = 6;

}  // namespace warpbio::genotypes
