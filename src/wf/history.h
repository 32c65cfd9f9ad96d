// A demographic history in continuous time, as epochs: what the diffusion engine works on.
#pragma once

#include <vector>

#include "wf/model.h"

namespace warpbio::wf {

// One population during one epoch. Rates are per generation.
struct PopulationState {
  double first_size = 0, last_size = 0;  // in chromosomes; 0 if the population does not exist
  bool linear = false;                   // otherwise the size changes exponentially
  double mutation = 0;                   // per chromosome, over all sites
  // Selection moves the frequency by x (1 - x) (selection + selection_slope x), times the effect.
  double selection = 0, selection_slope = 0;

  void set_selection(double heterozygote, double homozygote, double inbreeding);
  // These two take the fraction of the epoch that has passed. The growth is d log(size) / d
  // fraction, without its sign.
  double size_at(double fraction) const;
  double growth_at(double fraction) const;
  // The greatest of |selection + selection_slope x|.
  double strongest_selection() const;
};

struct Flow {
  int from, to;
  double share;  // of the parents of `to`
};

// Populations are replaced, all at once, by mixtures. Residents have flows of their own, so the
// shares into a population sum to 1. A split is a pulse into a population that did not exist.
using Pulse = std::vector<Flow>;

struct Epoch {
  double duration;            // in generations
  std::vector<Pulse> pulses;  // in order, before the epoch begins
  std::vector<PopulationState> populations;
  std::vector<Flow> migration;
};

// The first epoch is infinitely long, and has constant sizes.
using History = std::vector<Epoch>;

// The epochs of a model that is tabulated by generation. `individuals` are its sizes before
// rounding. An epoch lasts while the rates stay the same, and the sizes stay within a factor
// 1 + tolerance of exponential curves. Nobody migrates in the first, as in the discrete engines.
History find_epochs(const Context& context, const Parameters& model,
                    const Schedule<double>& individuals, double tolerance);

// How fast populations of constant size forget their start.
struct Relaxation {
  // The longest expected time, in generations, for two lineages to coalesce or, if some never do,
  // for a lineage to coalesce or migrate. 0 without migration.
  double time;
  bool connected;  // whether any two lineages coalesce in the end

  // This leaves under 0.1% of the difference from the joint equilibrium.
  double burn_in() const { return 7 * time; }
};

// `sizes` are in chromosomes, and 0 for populations that do not exist.
Relaxation relaxation(const std::vector<double>& sizes, const std::vector<Flow>& migration);

}  // namespace warpbio::wf
