// Every mutation that a simulation will follow, numbered from 0. Mutations are independent and own
// their random numbers, so any range of them can be simulated alone.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "wf/chain.h"
#include "wf/drift_table.h"

namespace warpbio::wf {

// Mutations of one generation and population. Those of generation 0 are the standing variation.
struct Cohort {
  u64 first;
  i32 born, origin;
};

// Standing variation from an earlier simulation.
struct Carried {
  std::size_t mutations = 0;
  const int* counts = nullptr;      // [population][mutation]
  const double* effects = nullptr;  // null if they are to be drawn
};

inline constexpr u64 kAllMutations = ~u64{0};

struct Request {
  bool from_equilibrium;
  Carried carried;
  std::vector<i32> sample_at;  // rising, and ending with the last generation
  u64 seed;
  u32 leg;  // how many simulations came before, so that each has its own random numbers
  u64 begin = 0, end = kAllMutations;  // a shard follows only these mutations
  bool keeps_mutations = true;         // false if only their spectrum is wanted
};

struct Range {
  u64 begin, end;
  double survivors;  // a forecast
  std::size_t size() const { return end - begin; }
};

// Limits on a range. It always gets at least one mutation.
struct Budget {
  double mutations, steps, survivors;
};

// Standing mutations with the same count in the same population, numbered from the start of a
// range.
struct StandingRun {
  u32 first;
  i32 origin, count;
};

class Plan {
 public:
  // Solves the equilibrium and refuses a run whose result could not fit in memory. Draws nothing.
  Plan(const Context& context, const Model& model, Request request);

  // Decides how many mutations there are. `poisson` may be called from any of the context's
  // threads.
  using Poisson = std::function<double(double mean, u32 bits)>;
  void draw(const Context& context, const Poisson& poisson);

  u64 mutations() const { return cohorts.back().first; }
  // Those that are to be followed. No range goes past end().
  u64 begin() const { return std::min(request.begin, mutations()); }
  u64 end() const { return std::min(request.end, mutations()); }
  double row_bytes() const { return (model.knots.empty() ? 8 : 16) + 4.0 * sample_sizes.size(); }
  std::size_t cohort_of(u64 mutation) const;
  Tag tag_of(u64 mutation) const;
  Range range_from(u64 begin, const Budget& budget) const;

  // The starting counts of standing mutations in one population, and the effects of any.
  void standing_counts(u64 begin, u64 end, int population, i32* out) const;
  double effect_of(u64 mutation) const;
  // The same counts as runs, if they come from the equilibrium.
  std::vector<StandingRun> standing_runs(u64 begin, u64 end) const;

  const Model& model;
  const Request request;
  const u64 key;
  const DriftTable drift_table;
  std::vector<i32> sample_sizes;  // chromosomes, [sample][population]
  std::vector<Cohort> cohorts;    // none is empty; a last one marks the end
  u64 standing = 0;
  double steps = 0;  // a forecast of the binomial draws

 private:
  // Standing mutations with the same count, numbered from the start of their part.
  struct Run {
    u64 first;
    i32 count;
  };
  // Those of one population and effect in a range of counts. A last run marks the end.
  struct Part {
    u64 first;
    i32 origin;
    double effect;
    std::vector<Run> runs;
  };
  struct Forecast {
    double survival, steps;
  };

  void forecast();
  void check_memory(const Context& context) const;
  void check_cohort_sizes() const;
  void draw_standing(const Context& context, const Poisson& poisson, int population);
  const Forecast& forecast_of(int born, int origin) const {
    return forecasts_[static_cast<std::size_t>(born) * model.populations + origin];
  }

  std::vector<std::vector<std::optional<Equilibrium>>> equilibria_;  // [population][class]
  std::vector<Part> parts_;                                          // none is empty
  std::vector<Forecast> forecasts_;
};

}  // namespace warpbio::wf
