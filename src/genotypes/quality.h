// Checks on the quality of hard calls.
#pragma once

#include <vector>

#include "genotypes/genotypes.h"

namespace warpbio::genotypes {

// The exact test of Hardy-Weinberg proportions (Wigginton, Cutler and Abecasis 2005): the chance,
// given the allele counts, of a number of heterozygotes no likelier than that seen.
double hardy_weinberg_p(std::size_t called, std::size_t alleles, std::size_t heterozygous);

// Counts over the SNPs called in both animals.
struct Comparison {
  std::size_t first, second;
  std::size_t shared = 0, different = 0;
  std::size_t opposite = 0;  // homozygous for different alleles, as parent and offspring cannot be
};

void compare_animals(const Context& context, const Genotypes& genotypes,
                     std::vector<Comparison>& pairs);

// The pairs that share at least `least_shared` calls and differ in at most the share `tolerance`.
std::vector<Comparison> find_duplicates(const Context& context, const Genotypes& genotypes,
                                        double tolerance, std::size_t least_shared);

}  // namespace warpbio::genotypes
