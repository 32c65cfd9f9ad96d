// Products with A and with the inverse of a block of it, on the CPU or the card.
#pragma once

#include "linalg/operator.h"
#include "pedigree/pedigree.h"

namespace warpbio::pedigree {

// A pedigree sorted by generation, with D. Vectors by animal have a place for the unknown parent.
struct TracedPedigree {
  Pedigree parents;
  std::vector<double> sampling_variance;
  std::size_t animals() const { return parents.animals(); }
};

// The first animal of each generation, counted from 0, and then the number of animals.
std::vector<std::size_t> generation_starts(const Pedigree& pedigree);

// Keeps `animals` and their ancestors. They count from 0, and are renumbered in place.
TracedPedigree prune(const TracedPedigree& pedigree, std::vector<int>& animals);

// A[rows, columns], by Colleau's (2002) two passes over those animals' ancestors.
class RelationshipBlock {
 public:
  RelationshipBlock(const linalg::Executor& executor, const TracedPedigree& pedigree,
                    const std::vector<int>& rows, const std::vector<int>& columns);

  // y += alpha A[rows, columns] x for each vector; or the same with the transpose.
  void add_product(double alpha, linalg::ConstMatrix x, linalg::Use use, linalg::Matrix y) const;

 private:
  struct Subset {
    linalg::SparsePointer gather, scatter;
  };
  const linalg::Executor& executor_;
  std::size_t ancestors_;
  Subset rows_, columns_;
  std::unique_ptr<linalg::LevelTriangle> inheritance_;
  linalg::Block sampling_variance_;
  mutable linalg::Scratch work_;
};

// The inverse of A22, the relationships among some animals, from the sparse blocks of A's inverse
// (Stranden and Mantysaari 2014; Masuda et al. 2017): A^22 - A^21 inverse(A^11) A^12, where 1
// stands for their other ancestors.
class SubsetInverse {
 public:
  SubsetInverse(const linalg::Executor& executor, const linalg::Factoriser& factoriser,
                const TracedPedigree& pedigree, std::vector<int> animals);

  // y += alpha inverse(A22) x for each vector.
  void add_product(double alpha, linalg::ConstMatrix x, linalg::Matrix y) const;
  // An upper bound, which takes A^11 as diagonal.
  const std::vector<double>& approximate_diagonal() const { return diagonal_; }

 private:
  const linalg::Executor& executor_;
  linalg::SparsePointer a22_, a21_, a12_;
  std::unique_ptr<linalg::Operator> a11_inverse_;  // null if there are no other ancestors
  std::vector<double> diagonal_;
  mutable linalg::Scratch right_, solved_;
};

}  // namespace warpbio::pedigree
