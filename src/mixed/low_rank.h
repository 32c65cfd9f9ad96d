// Passes over the loadings of a LowRank, a few thousand animals at a time, so that the matrix of
// animals x core animals is never held.
#pragma once

#include "mixed/relationship.h"

namespace warpbio::mixed {

using WriteLoadings = std::function<void(Range animals, Matrix f)>;

// f_i' s f_i for each of the matrices `s`, which are in the executor's memory, and each animal.
std::vector<std::vector<double>> loading_forms(const Executor& executor, const WriteLoadings& write,
                                               std::size_t animals,
                                               const std::vector<ConstMatrix>& s);

// The error variances of the u_i, given independent observations of them with the precisions
// `information`, for each of several such sets (Bermann, Lourenco and Misztal 2022). With
// k_i = 1 / (1 + information_i var(m_i)) and S = precision + sum of k_i information_i f_i f_i',
//
//   PEV_i = k_i var(m_i) + k_i^2 f_i' inverse(S) f_i.
//
// The f_i in S are centred, since the observations' mean is unknown.
std::vector<std::vector<double>> error_variances(
    const Executor& executor, const LowRank& model,
    const std::vector<std::vector<double>>& information);

// Inverts in place on the executor's back end. `what` starts the "singular" error.
void invert_or_fail(const Executor& executor, Matrix matrix, const char* what);

// Evenly spaced animals, for a matrix that has no core of its own.
std::vector<int> spread_core(std::size_t animals);

// A covariance matrix, which may be singular, as a regression on some of its animals.
class CoreApproximation {
 public:
  CoreApproximation(const Executor& executor, DenseMatrix among_core, std::vector<double> diagonal,
                    WriteLoadings write_with_core);
  const LowRank& low_rank() const { return low_rank_; }

 private:
  DenseMatrix among_core_;
  LowRank low_rank_;
};

}  // namespace warpbio::mixed
