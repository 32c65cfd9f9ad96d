// The two direct ways to evaluate a model at given variances. With V = var(y),
//
//   P = inverse(V) - inverse(V) X inverse(X' inverse(V) X) X' inverse(V).
#pragma once

#include "mixed/model.h"

namespace warpbio::mixed {

struct Evaluation {
  Solution solution;
  std::vector<double> py;
  double log_determinant;  // log|V| + log|X' inverse(V) X|
};

class Equations {
 public:
  virtual ~Equations() = default;

  // Nothing if V is not positive definite. The other functions refer to the last evaluation.
  virtual std::optional<Evaluation> evaluate(const Variances& variances) = 0;

  // For each covariance matrix, tr(P dV) for a change in each single element.
  virtual std::vector<DenseMatrix> traces() const = 0;
  // P v for each vector of a block.
  virtual DenseMatrix project(const DenseMatrix& v) const = 0;

  virtual DenseMatrix fixed_covariance() const = 0;
  // The diagonal of K, and the variances of the predictions as components x levels.
  virtual std::vector<double> prior_variances(std::size_t term) const = 0;
  virtual DenseMatrix explained_variances(std::size_t term) const = 0;

  // For a model of one variance besides the residual's, a quick estimate of it.
  virtual std::optional<double> moment_estimate() const { return {}; }
};

// On V itself, which is inverted on the context's back end. K may be singular. The relationships
// must be Covariances on the CPU.
class DenseEquations : public Equations {
 public:
  // Writes Z' P Z for a term of one component.
  virtual void project_on_levels(std::size_t term, Matrix out) const = 0;
};
std::unique_ptr<DenseEquations> dense_equations(const Context& context, const Model& model,
                                                const Relationships& relationships);

// On Henderson's mixed model equations, by sparse Cholesky. The relationships must be
// SparsePrecisions. Returns null if a factorisation would take more than `max_flops`, or if that is
// finite and it would not fit in memory.
std::unique_ptr<Equations> sparse_equations(const Context& context, const Model& model,
                                            const Relationships& relationships,
                                            const linalg::Factoriser& factoriser, double max_flops);

}  // namespace warpbio::mixed
