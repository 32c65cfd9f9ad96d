// Relationships from a pedigree. A = T D T', where T passes half of each parent's genes to its
// offspring and D holds the variances of Mendelian sampling; products with A take two sweeps over
// the pedigree (Colleau 2002).
#pragma once

#include <vector>

#include "linalg/sparse.h"

namespace warpbio::pedigree {

// Animals are numbered from 1, and 0 is an unknown parent. Vectors by animal have a place for 0.
struct Pedigree {
  std::vector<int> sire, dam;
  std::size_t animals() const { return sire.size() - 1; }
};

// 0 for a founder, and otherwise one more than the later parent's; -1 in or below a loop.
std::vector<int> generations(const Pedigree& pedigree);

// inverse(A) = B' inverse(D) B, where B = inverse(T) subtracts the mean of its parents from each
// animal (Henderson 1976; Quaas 1976). The animals may be in any order. Rows count from 0.
linalg::SparseRows inverse(const Context& context, const Pedigree& pedigree,
                           const std::vector<double>& sampling_variance);

struct Inbreeding {
  std::vector<double> coefficient;
  std::vector<double> sampling_variance;  // D
};

// The animals must be sorted by generation, here and below.
Inbreeding inbreeding(const Context& context, const Pedigree& pedigree);

// result = A[rows, columns].
void relationships(const Context& context, const Pedigree& pedigree,
                   const std::vector<double>& sampling_variance, const std::vector<int>& rows,
                   const std::vector<int>& columns, linalg::Matrix result);

}  // namespace warpbio::pedigree
