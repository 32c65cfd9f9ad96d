// Expected spectra in the diffusion limit.
//
// In each generation the frequency x_i in population i, of M_i chromosomes, changes with variance
// x_i (1 - x_i) / M_i and mean x_i (1 - x_i) (a_i + b_i x_i) + sum_j m_ij (x_j - x_i). Let L be the
// generator of that process, and u[f] the sum of f(x) - f(0) over all sites. Then
//   d u[f] / dt = u[L f] + sum_i mu_i df/dx_i (0),
// and a cell of the spectrum is u[f] for a product of binomial probabilities. The engine follows
// u[f] for the products of one polynomial in each frequency, up to some degree (diffusion_basis.h).
// It raises the degrees and shortens the time steps until two resolutions agree.
#pragma once

#include <vector>

#include "wf/history.h"

namespace warpbio::wf {

struct Sample {
  int population, chromosomes;
  double ago;  // generations before the end of the history
};

struct DiffusionRequest {
  const History* history;
  std::vector<Sample> samples;       // one for each axis of the spectrum, the first fastest
  std::vector<EffectClass> classes;  // the spectrum is their weighted sum
};

struct DiffusionResult {
  std::vector<double> cells;  // none is negative, and the monomorphic corners are 0
  // The largest relative change of a cell in the last refinement. A cell with under 1e-4 of the
  // sites, and under a tenth of the mean, is compared with the lesser of those two.
  double error;
};

struct DiffusionResults {
  std::vector<DiffusionResult> spectra;
  Backend backend;
};

// A result's error exceeds the tolerance if a finer resolution would take too much time or memory.
DiffusionResults expected_by_diffusion(const Context& context,
                                       const std::vector<DiffusionRequest>& requests,
                                       double tolerance);

}  // namespace warpbio::wf
