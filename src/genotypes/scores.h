// The animals x SNPs matrix of centred counts as an operator, which works on the two-bit calls:
// Z[i, s] = factor[s] (count - centre[s]), or 0 where the call is missing.
#pragma once

#include "genotypes/genotypes.h"
#include "linalg/executor.h"

namespace warpbio::genotypes {

class Scores {
 public:
  virtual ~Scores() = default;
  // For each vector of a block, y = Z x and y = Z' x.
  virtual void to_animals(linalg::ConstMatrix x, linalg::Matrix y) const = 0;
  virtual void to_snps(linalg::ConstMatrix x, linalg::Matrix y) const = 0;
  // Writes Z itself, in the executor's memory.
  virtual void expand(linalg::Matrix z) const = 0;
};

// A linear score for each SNP. The calls must outlive the result. Dosages are expanded to doubles.
std::unique_ptr<Scores> make_scores(const linalg::Executor& executor, const Genotypes& genotypes,
                                    std::vector<Quadratic> scores);
std::unique_ptr<Scores> make_cuda_scores(const linalg::Executor& executor,
                                         const Genotypes& genotypes,
                                         const std::vector<Quadratic>& scores);

}  // namespace warpbio::genotypes
