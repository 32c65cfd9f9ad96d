// Genomic relationships for the iterative solver. None of them holds a matrix of animals x animals
// unless it is given one.
#pragma once

#include "mixed/relationship.h"

namespace warpbio::mixed {

// B = scale Z W Z' + pedigree_weight A22 + constant, where Z holds the centred counts and W the
// SNPs' weights.
struct Blend {
  grm::Genotypes genotypes;
  grm::Coding coding;  // additive
  double scale, missing_share;
  std::vector<double> diagonal;  // of B
  double pedigree_weight = 0, constant = 0;
  TracedPedigree pedigree;
  std::vector<int> animals;  // the genotyped animals' places in the pedigree
};

// B itself, which may be singular.
RelationshipPointer genomic_covariance(const Executor& executor, Blend blend);

// The APY inverse of B (Misztal, Legarra and Aguilar 2014). It holds only the core's block.
RelationshipPointer apy_from_genotypes(const Executor& executor, Blend blend,
                                       std::vector<int> core);

// The same from its stored blocks. Without other animals, it is any dense inverse.
RelationshipPointer apy_from_blocks(const Executor& executor, std::vector<int> core,
                                    ConstMatrix core_inverse, ConstMatrix regression,
                                    const std::vector<double>& residuals);

// inverse(H) = inverse(A), plus inverse(B) - inverse(A22) among the genotyped animals (Aguilar et
// al. 2010).
RelationshipPointer single_step(const Executor& executor, const linalg::Factoriser& factoriser,
                                RelationshipPointer pedigree_inverse,
                                RelationshipPointer genomic_inverse, std::vector<int> genotyped);

}  // namespace warpbio::mixed
