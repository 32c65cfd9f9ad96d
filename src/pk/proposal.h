// Where to sample: Sobol points, normal distributions, and each subject's posterior mode.
#pragma once

#include "pk/engine.h"

namespace warpbio::pk {

// As Importance::points has them.
std::vector<u32> sobol_points(int dimensions, int length);

// Packs a Normal with `inflation` times the covariance. One that is not positive definite loses its
// correlations.
void pack_normal(int n, const double* mean, const double* covariance, double inflation,
                 double* out);

// Moves `etas` ([subject][eta]) to the posterior modes, and writes the inverse of the information
// there to `covariances`. A subject with no likelihood at its start keeps it, and gets `omega`.
void find_modes(const Context& context, Engine& engine, const std::vector<double>& thetas,
                const double* omega, double* etas, double* covariances);

}  // namespace warpbio::pk
