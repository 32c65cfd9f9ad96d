// Observed sites as allele counts in each population: from a VCF, and into projected spectra.
#pragma once

#include <string>
#include <vector>

#include "io/lines.h"

namespace warpbio::wf {

// Why a record of a VCF is not counted.
enum class Omission { filtered, multiallelic, not_snp, no_ancestral, count };

// As the end of "Left out 3 records".
const char* omission_text(Omission reason);

struct VcfRequest {
  std::vector<int> population_of;  // by sample; -1 for those that are not used
  int populations;
  bool use_ancestral;  // count the allele that is not the INFO field AA, instead of ALT
  double block_size;   // in base pairs; 0 for one block
};

// Sites of the same block with the same counts share a row.
struct AlleleCounts {
  std::vector<int> block;   // rising, from 0
  std::vector<int> counts;  // [row][population]: derived copies, then called chromosomes
  std::vector<double> sites;
};

struct VcfCounts {
  AlleleCounts rows;
  std::vector<int> ploidy;  // the most alleles in a call of each sample
  double omitted[static_cast<int>(Omission::count)] = {};
};

// The names, as bytes.
std::vector<std::string> read_vcf_samples(const Context& context, const io::Source& source);

VcfCounts count_vcf_alleles(const Context& context, const io::Source& source,
                            const VcfRequest& request);

// Projects each site with enough calls to `sample`, and adds it to each of `replicates` spectra
// with its block's weight, which is weights[block][replicate].
void project_sites(const Context& context, const AlleleCounts& rows, const std::vector<int>& sample,
                   const double* weights, std::size_t replicates, double* spectra);

}  // namespace warpbio::wf
