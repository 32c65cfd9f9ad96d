// The tangent equations of a model, as further states.
#pragma once

#include "ode/switches.h"

namespace warpbio::ode {

// How much later a neighbouring solution crosses the switch that has just been crossed: that whose
// margin is closing and nearest in time to zero. `speeds` are the margins' time derivatives, and
// `offsets` their derivatives towards the neighbour; either may be kNone.
Id crossing_lag(Graph& graph, const Ids& margins, const Ids& speeds, const Ids& offsets);

// Whether another switch is crossed at the same instant, with a lag that differs from `lag` by more
// than a relative `tolerance`. A jump has only one lag, so its tangent may then be wrong.
Id lags_conflict(Graph& graph, Id lag, const Ids& margins, const Ids& speeds, const Ids& offsets,
                 double tolerance);

class Tangents {
 public:
  // Vector j gets the states after the model's and those of the vectors before it, and parameter
  // `model.parameters.size() + j`. Fails if the model cannot have `count` exponents.
  Tangents(Model& model, int count);

  // The parameters that it adds. The last becomes 1 at a jump whose lags conflict.
  int parameters() const { return count_ > 0 ? count_ + 1 : 0; }
  int dimension() const { return static_cast<int>(free_.size()); }

  // Each of these has one entry for every tangent state.
  Ids starts() const;
  Ids rates(const Ids& model_rates) const;

  // A neighbouring trajectory meets a discontinuity a little earlier or later. Entering one finds
  // that delay, keeps it in the vector's parameter and moves the neighbour on to its own instant;
  // events then act on it; leaving moves it back with the new rates (the saltation matrix).
  std::vector<model::Assignment> enter(const Ids& model_rates,
                                       const std::vector<Switch>& switches) const;
  std::vector<model::Assignment> through(const model::Event& event) const;
  std::vector<model::Assignment> leave(const Ids& model_rates) const;

 private:
  Id component(int vector, int index) const;
  Id delay(int vector) const;
  // Along vector `vector`, with time moving by `time_seed`.
  Ids differentiate(const Ids& roots, int vector, Id time_seed) const;
  // Whether anything jumps as the switches take their new values.
  Id is_jump(const Ids& model_rates, const std::vector<Switch>& switches) const;
  void check_events() const;

  Model& model_;
  Graph& graph_;
  int count_;
  std::vector<int> free_;   // the states that conservation leaves free
  std::vector<Ids> seeds_;  // by vector, the displacement of every state of the model
};

}  // namespace warpbio::ode
