// Henderson's equations for given variances, by preconditioned conjugate gradients on an executor.
#pragma once

#include "mixed/model.h"

namespace warpbio::mixed {

// Returns the solutions and the number of iterations.
std::pair<Solution, int> solve_iteratively(const Executor& executor, const Model& model,
                                           const Relationships& relationships,
                                           const Variances& variances,
                                           const linalg::Factoriser& factoriser, double tolerance);

}  // namespace warpbio::mixed
