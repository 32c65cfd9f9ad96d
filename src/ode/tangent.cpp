#include "ode/tangent.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "ode/conserved.h"

namespace warpbio::ode {

using model::Assignment;
using model::or_zero;

namespace {

// A relative difference that an exponent does not feel, and that single precision can resolve.
constexpr double kNegligible = 1e-4;

// A state that an event assigns gains a term of its own, so that it is in no conservation law.
Ids rates_with_jumps(Model& model) {
  Ids rates;
  for (const model::State& state : model.states) rates.push_back(state.rate);
  for (const model::Event& event : model.events) {
    for (const Assignment& assignment : event.assignments) {
      const model::Node target = model.graph[assignment.target];
      if (!target.is_input(Source::state)) continue;
      const Id jump = model.graph.input(Source::argument, target.index);
      rates[target.index] = model.graph.add(rates[target.index], jump);
    }
  }
  return rates;
}

}  // namespace

Id crossing_lag(Graph& g, const Ids& margins, const Ids& speeds, const Ids& offsets) {
  Id nearest = g.constant(HUGE_VAL), lag = g.constant(0);
  for (std::size_t k = 0; k < margins.size(); ++k) {
    if (speeds[k] == kNone) continue;
    const Id distance = g.make(Op::fabs, g.divide(margins[k], speeds[k]));
    const Id closing = g.make(Op::less, speeds[k], g.constant(0));
    const Id nearer = g.logical_and(closing, g.make(Op::less, distance, nearest));
    nearest = g.select(nearer, distance, nearest);
    lag = g.select(nearer, g.negate(g.divide(or_zero(g, offsets[k]), speeds[k])), lag);
  }
  return lag;
}

Id lags_conflict(Graph& g, Id lag, const Ids& margins, const Ids& speeds, const Ids& offsets,
                 double tolerance) {
  const Id zero = g.constant(0), allowed = g.multiply(g.constant(tolerance), g.make(Op::fabs, lag));
  Id conflict = zero;
  for (std::size_t k = 0; k < margins.size(); ++k) {
    if (speeds[k] == kNone) continue;
    const Id due =
        g.logical_and(g.make(Op::less, speeds[k], zero), g.make(Op::less_equal, margins[k], zero));
    const Id gap = g.make(Op::fabs, g.add(lag, g.divide(or_zero(g, offsets[k]), speeds[k])));
    conflict = g.logical_or(conflict, g.logical_and(due, g.make(Op::less, allowed, gap)));
  }
  return conflict;
}

Tangents::Tangents(Model& model, int count) : model_(model), graph_(model.graph), count_(count) {
  if (count == 0) return;
  check_events();
  const Ids rates = rates_with_jumps(model);
  std::map<int, std::map<int, double>> dependent;
  if (model.reduce_conserved) dependent = dependent_states(graph_, rates);
  for (int i = 0; i < static_cast<int>(rates.size()); ++i) {
    if (dependent.count(i) == 0) free_.push_back(i);
  }
  if (count > dimension()) {
    fail("input", "`exponents` must be at most ", dimension(),
         ", the number of independent states, not ", count, ".");
  }
  for (int vector = 0; vector < count; ++vector) {
    Ids& seed = seeds_.emplace_back(rates.size(), graph_.constant(0));
    for (int i = 0; i < dimension(); ++i) seed[free_[i]] = component(vector, i);
    for (const auto& [state, weights] : dependent) {
      for (const auto& [other, weight] : weights) {
        seed[state] =
            graph_.add(seed[state], graph_.multiply(graph_.constant(weight), seed[other]));
      }
    }
  }
}

// In these cases an event carries information that is not in the states, and so not in the vectors.
void Tangents::check_events() const {
  const auto reads_states = [&](Id id) { return id != kNone && graph_.reads(id, Source::state); };
  for (const model::Event& event : model_.events) {
    const bool saves_states =
        std::any_of(event.trigger_values.begin(), event.trigger_values.end(), reads_states);
    if (event.delay != kNone && !graph_.is_constant(event.delay, 0) &&
        (reads_states(event.trigger) || reads_states(event.delay) || saves_states)) {
      fail("model", "Lyapunov exponents are not available for a model with a delayed event that ",
           "depends on the states, as `", event.name, "` does.");
    }
    for (const auto& [target, value] : event.assignments) {
      if (!graph_[target].is_input(Source::parameter)) continue;
      for (const Id id : graph_.schedule({value})) {
        const model::Node node = graph_[id];
        if (reads_states(node.is_input(Source::argument) ? event.trigger_values[node.index] : id)) {
          fail("model", "Lyapunov exponents are not available for a model with an event that ",
               "computes a parameter from the states, as `", event.name, "` does.");
        }
      }
    }
  }
}

Id Tangents::component(int vector, int index) const {
  return graph_.state(static_cast<int>(model_.states.size()) + vector * dimension() + index);
}

Id Tangents::delay(int vector) const {
  return graph_.parameter(static_cast<int>(model_.parameters.size()) + vector);
}

// Arbitrary, so that no symmetry of a model keeps a vector out of the fastest-growing direction.
Ids Tangents::starts() const {
  Ids values;
  for (int i = 1; i <= count_ * dimension(); ++i)
    values.push_back(graph_.constant(std::sin(i * double(i))));
  return values;
}

Ids Tangents::differentiate(const Ids& roots, int vector, Id time_seed) const {
  Ids slopes = directional_derivative(graph_, roots, [&](const model::Node& input) {
    if (input.source == Source::time) return time_seed;
    return input.source == Source::state ? seeds_[vector][input.index] : kNone;
  });
  for (Id& slope : slopes) slope = or_zero(graph_, slope);
  return slopes;
}

Ids Tangents::rates(const Ids& model_rates) const {
  Ids all;
  for (int vector = 0; vector < count_; ++vector) {
    const Ids slopes = differentiate(model_rates, vector, kNone);
    for (const int state : free_) all.push_back(slopes[state]);
  }
  return all;
}

Id Tangents::is_jump(const Ids& model_rates, const std::vector<Switch>& switches) const {
  Graph& g = graph_;
  if (!model_.events.empty()) return g.constant(1);
  const int first = static_cast<int>(model_.parameters.size()) + parameters();
  const Ids after = g.rewrite(model_rates, [&](Id, const model::Node& node) {
    const bool frozen = node.is_input(Source::parameter) && node.index >= first;
    return frozen ? switches[node.index - first].value : kNone;
  });
  Id size = g.constant(0), change = size;
  for (std::size_t i = 0; i < after.size(); ++i) {
    size = g.add(size, g.make(Op::fabs, model_rates[i]));
    change = g.add(change, g.make(Op::fabs, g.subtract(after[i], model_rates[i])));
  }
  return g.make(Op::less, g.multiply(g.constant(kNegligible), size), change);
}

std::vector<Assignment> Tangents::enter(const Ids& model_rates,
                                        const std::vector<Switch>& switches) const {
  Graph& g = graph_;
  if (count_ == 0) return {};
  Ids margins;
  for (const Switch& each : switches) margins.push_back(each.margin);
  const Ids speeds = directional_derivative(g, margins, [&](const model::Node& input) {
    if (input.source == Source::time) return g.constant(1);
    return input.source == Source::state ? model_rates[input.index] : kNone;
  });
  std::vector<Assignment> assignments;
  Id conflict = g.constant(0);
  for (int vector = 0; vector < count_; ++vector) {
    const Ids offsets = differentiate(margins, vector, kNone);
    const Id lag = crossing_lag(g, margins, speeds, offsets);
    conflict = g.logical_or(conflict, lags_conflict(g, lag, margins, speeds, offsets, kNegligible));
    assignments.push_back({delay(vector), lag});
    for (int i = 0; i < dimension(); ++i) {
      const Id v = component(vector, i);
      assignments.push_back({v, g.add(v, g.multiply(model_rates[free_[i]], lag))});
    }
  }
  if (switches.size() > 1) {
    const Id noted = g.parameter(static_cast<int>(model_.parameters.size()) + count_);
    conflict = g.logical_and(conflict, is_jump(model_rates, switches));
    assignments.push_back({noted, g.logical_or(noted, conflict)});
  }
  return assignments;
}

std::vector<Assignment> Tangents::through(const model::Event& event) const {
  std::vector<Assignment> assignments;
  for (const auto& [target, value] : event.assignments) {
    if (count_ == 0 || !graph_[target].is_input(Source::state)) continue;
    const auto place = std::find(free_.begin(), free_.end(), graph_[target].index);
    if (place == free_.end()) continue;
    const Ids direct = graph_.rewrite({value}, [&](Id, const model::Node& node) {
      return node.is_input(Source::argument) ? event.trigger_values[node.index] : kNone;
    });
    for (int vector = 0; vector < count_; ++vector) {
      const Id slope = differentiate(direct, vector, delay(vector))[0];
      assignments.push_back({component(vector, static_cast<int>(place - free_.begin())), slope});
    }
  }
  return assignments;
}

std::vector<Assignment> Tangents::leave(const Ids& model_rates) const {
  std::vector<Assignment> assignments;
  for (int vector = 0; vector < count_; ++vector) {
    const Id lag = delay(vector);
    assignments.push_back({lag, graph_.constant(0)});
    for (int i = 0; i < dimension(); ++i) {
      const Id v = component(vector, i);
      assignments.push_back({v, graph_.subtract(v, graph_.multiply(model_rates[free_[i]], lag))});
    }
  }
  return assignments;
}

}  // namespace warpbio::ode
