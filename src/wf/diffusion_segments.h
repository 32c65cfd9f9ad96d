// What one run of the diffusion engine solves: the history cut into segments, each with the
// populations that matter to the sample, and a polynomial degree for each of them.
#pragma once

#include <vector>

#include "wf/diffusion.h"
#include "wf/diffusion_terms.h"

namespace warpbio::wf {

// See diffusion_basis.h.
enum class Basis { gegenbauer, monomial };

struct Resolution {
  double exponent;  // truncation should leave errors of the order of exp(-exponent)
  int extra_degree;
  double step;  // as a fraction of the shortest time scale
};

// One frequency. That of an ancient sample stays as it was, and has a state of size 0.
struct Axis {
  int degree;
  int previous;           // its axis in the segment before, or -1 if it is the new mixture
  PopulationState state;  // with the effect applied
  double lineages;        // expected ancestors of the sample, at the segment's end
  bool frozen() const { return state.first_size == 0; }
};

// Axes of the segment before that this one does not take over are summed out.
struct Segment {
  double duration;  // 0 for a pulse; infinite for the separate equilibria that may come first
  std::vector<Axis> axes;
  std::vector<double> mixture;  // shares of the previous axes in the new one, if there is one
  std::vector<Flow> migration;  // between axes
  std::size_t size() const;     // the number of coefficients
};

struct Problem {
  Basis basis;
  double step;                    // as in Resolution
  std::vector<Segment> segments;  // unless the first is infinite, it starts without variation
  // For each axis of the last segment, in the order of the spectrum's. Those of 0 are left out.
  std::vector<int> sample_sizes;
};

// Whether selection is against the allele so strongly that it stays rare in several populations.
bool suits_monomials(const History& history, const std::vector<Sample>& samples, double effect);

Problem make_problem(const History& history, const std::vector<Sample>& samples, double effect,
                     Basis basis, const Resolution& resolution);

// The lengths of the time steps through a finite segment, as runs of equal ones. Explicit steps are
// kept stable; implicit ones need only be accurate.
struct Steps {
  double start, length;
  std::size_t count;
};
std::vector<Steps> time_steps(const Segment& segment, const Problem& problem, bool implicit);

}  // namespace warpbio::wf
