// Approximate reliabilities, for equations too large to invert.
//
// 1. The records give each level some information, a small matrix, once the fixed effects and the
//    other terms are allowed for (record_information.cpp).
// 2. It spreads through the pedigree, family by family (family_messages.cpp; Tier and Meyer 2004).
// 3. The genotyped animals gain what G gives beyond A22 for the same information (low_rank.h; Liu
// et
//    al. 2017), and the gain spreads to their other relatives.
// 4. Contemporary groups that lie within generations take up the drift of the population's mean, so
//    that share of each animal's variance is not predicted.
#pragma once

#include "mixed/model.h"

namespace warpbio::mixed {

// Components x levels. Empty for a relationship of unknown structure.
DenseMatrix approximate_reliabilities(const Executor& executor, const Model& model,
                                      const Variances& variances, std::size_t term,
                                      const Relationship& relationship);

// The precision that its records give to each level's components: a column for each level, holding
// a square matrix.
DenseMatrix record_information(const Context& context, const Model& model,
                               const Variances& variances, std::size_t term);

// The share of the variance of `values`, one for each record or NaN, that lies between the classes
// of the fixed effects. An observation's class is the effect that rests on the fewest others.
double share_between_classes(const Model& model, const std::vector<double>& values);

// Gaussian belief propagation on a pedigree, for effects whose covariance is A (x) I, without
// inbreeding. It is exact for a pedigree whose families form no loops.
class FamilyMessages {
 public:
  FamilyMessages(const Context& context, const pedigree::Pedigree& pedigree);

  // The error covariances, laid out like `information`.
  DenseMatrix errors(const DenseMatrix& information) const;

  // The rest are for one component.
  // Each animal's information from itself and its descendants, where the `silent` tell their
  // parents nothing.
  DenseMatrix from_descendants(const DenseMatrix& information,
                               const std::vector<int>& silent) const;
  // The errors when some animals are known to have those of `targets`, which is NaN for the others.
  DenseMatrix errors_given(const DenseMatrix& information,
                           const std::vector<double>& targets) const;

 private:
  template <class T>
  class Run;
  struct Family {
    int sire, dam;    // -1 if unknown
    Range offspring;  // in `offspring_`
  };
  const Context& context_;
  std::vector<Family> families_;
  std::vector<int> offspring_;
  std::vector<std::size_t> generation_starts_;  // in `families_`
};

}  // namespace warpbio::mixed
