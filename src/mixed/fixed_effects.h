// Turns the designs of the traits into one X of full rank on a well conditioned basis, and
// estimates on that basis back into the user's coefficients.
#pragma once

#include "mixed/model.h"

namespace warpbio::mixed {

class FixedEffects {
 public:
  // Sets `model.x`, and takes the least-squares fit out of `model.y`, so that a large mean costs no
  // precision. `must_vary` makes a trait that the fixed effects explain an error.
  FixedEffects(const Context& context, const std::vector<SparseRows>& designs, bool must_vary,
               Model& model);

  const std::vector<int>& estimable() const { return estimable_; }
  double log_determinant() const { return log_determinant_; }  // of X' X
  std::vector<double> coefficients(const std::vector<double>& on_basis) const;
  DenseMatrix covariance(const DenseMatrix& on_basis) const;

 private:
  DenseMatrix transform(ConstMatrix vectors) const;

  std::vector<int> estimable_;
  SparseRows transform_;
  std::vector<double> least_squares_;
  double log_determinant_ = 0;
};

}  // namespace warpbio::mixed
