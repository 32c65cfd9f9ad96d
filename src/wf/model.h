// A Wright-Fisher model with all its functions already evaluated.
#pragma once

#include <vector>

#include "core/context.h"
#include "wf/rules.h"

namespace warpbio::wf {

// A column-major matrix with a column per population and a row per generation from 0, or a single
// row that holds throughout.
template <class T>
struct Schedule {
  const T* values;
  std::size_t rows;
  T operator()(int generation, int population) const {
    return values[population * rows + (rows == 1 ? 0 : generation)];
  }
};

// One class of a quadrature over the distribution of fitness effects.
struct EffectClass {
  double effect, weight;
};

// The model as R states it. The pointers are into R's memory.
struct Parameters {
  int generations, populations;
  Schedule<int> chromosomes;
  Schedule<double> mutation;  // per chromosome, over all sites
  Schedule<double> heterozygote, homozygote, inbreeding;
  Schedule<int> curve;  // counted from 1; 0 for none
  std::vector<double> curves;
  Schedule<int> migration;    // one column: which matrix, counted from 1; 0 for none
  const double* proportions;  // [matrix][to][from], residents included
  std::vector<Knot> knots;
  std::vector<EffectClass> classes;  // {1, 1} without a distribution of effects

  // Whether all genotypes are equally fit in every generation.
  bool neutral() const;

  // The share of the parents of `to` that come from `from`.
  double proportion(int generation, int to, int from) const {
    const std::size_t matrix = generation == 0 ? 0 : migration(generation, 0);
    if (matrix == 0) return to == from;
    return proportions[((matrix - 1) * populations + to) * populations + from];
  }
};

// The parameters rearranged into stages. Generation 0 has one too, with itself for parents.
struct Model : Parameters {
  Model(const Context& context, Parameters parameters);

  const Deme& deme(int generation, int population) const {
    return demes[static_cast<std::size_t>(stage_of[generation]) * populations + population];
  }
  const double* flow_into(int generation, int to) const {
    return &flow[(static_cast<std::size_t>(stage_of[generation]) * populations + to) * populations];
  }
  ModelView view() const {
    return {populations,
            stage_of.data(),
            demes.data(),
            flow.data(),
            curves.data(),
            knots.data(),
            static_cast<int>(knots.size())};
  }

  bool selected = false;
  std::vector<i32> stage_of;
  std::vector<Deme> demes;
  std::vector<double> flow;
};

}  // namespace warpbio::wf
