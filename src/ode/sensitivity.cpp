#include "ode/sensitivity.h"

#include <warpbio/ode/tangents.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ode/tangent.h"

namespace warpbio::ode {
namespace {

using model::Node;
using model::or_zero;

constexpr Source kT = Source::time, kY = Source::state, kC = Source::parameter,
                 kX = Source::argument, kZ = Source::factor;

class TangentBuilder {
 public:
  TangentBuilder(Graph& graph, System& system, const std::vector<int>& inputs)
      : g_(graph),
        system_(system),
        sizes_(system.sizes),
        seeded_(sizes_.inputs),
        moves_(sizes_.constants) {
    for (const int input : inputs) seeded_[input] = true;
  }

  // In the order of TangentRoutine.
  void run() {
    sizes_.tangent_routines = static_cast<int>(system_.routines.size());
    sizes_.work_space = sizes_.states;
    add_start();
    add_hoisted_terms();
    add_rates();
    add("time_derivative_tangent", {kT, kY, kC, kZ}, along(of(kTimeDerivative)), true);
    add("observe_tangent", {kT, kY, kC, kZ}, along(of(kObserve)));
    add_switch_lag();
    add_events();
  }

 private:
  Ids of(int routine) const { return system_.routines[routine].results; }

  void add(const char* name, std::vector<Source> arguments, Ids results, bool smooth = false) {
    for (Id& id : results) id = or_zero(g_, id);
    system_.routines.push_back({name, std::move(arguments), std::move(results), {}, true, smooth});
  }

  Id field(int index) { return g_.input(kZ, index); }
  Id state_field(int index) { return field(kDirectionFields + sizes_.constants + index); }

  // The derivatives along a direction. During a jump they are total, so time moves by the lag.
  Ids along(const Ids& roots, bool in_jump = false) {
    return directional_derivative(g_, roots, [&](const Node& input) {
      const int i = input.index;
      if (input.source == kT) return in_jump ? field(kLag) : kNone;
      if (input.source == kY) return state_field(i);
      if (input.source == kC) return moves_[i] ? field(kDirectionFields + i) : kNone;
      return i > 0 ? state_field(sizes_.states + i - 1) : kNone;  // argument 0 names the event
    });
  }

  // A value that is not finite is either not used or ends the solve, so its slope must do no harm.
  Ids where_finite(const Ids& values, Ids slopes) {
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      if (slopes[i] == kNone) continue;
      slopes[i] = g_.select(g_.make(Op::is_finite, values[i]), slopes[i], g_.constant(0));
    }
    return slopes;
  }

  // An input that is not given is NaN, and the model derives it. Its sensitivity is then to a nudge
  // of the derived value, which state i stands for here.
  Ids with_nudges(const Ids& starts) {
    return g_.rewrite(starts, [&](Id, const Node& node) {
      const auto [test, derived, given] = node.operands;
      if (node.op != Op::select || g_[test].op != Op::is_nan) return kNone;
      const Id input = g_[test].operands[0];
      if (!g_[input].is_input(kX) || !seeded_[g_[input].index]) return kNone;
      const Id unit =
          given == input ? g_.constant(1) : or_zero(g_, partial_derivative(g_, {given}, input)[0]);
      return g_.select(test, g_.add(derived, g_.multiply(g_.state(g_[input].index), unit)), given);
    });
  }

  void add_start() {
    const Ids starts = of(kInitialise);
    Ids slopes = directional_derivative(g_, with_nudges(starts), [&](const Node& input) {
      return input.source != kT && seeded_[input.index] ? field(input.index) : kNone;
    });
    const Ids after = of(kApplyEvent);
    for (int i = 0; i < sizes_.parameters; ++i) {
      moves_[i] = slopes[i] != kNone || (!after.empty() && after[i] != g_.parameter(i));
    }
    slopes = where_finite(starts, slopes);
    for (Id& slope : slopes) slope = or_zero(g_, slope);
    const auto without_nudges = [&](Id, const Node& node) {
      return node.is_input(kY) ? g_.constant(0) : kNone;
    };
    add("initialise_tangent", {kT, kX, kZ}, g_.rewrite(slopes, without_nudges));
  }

  void add_hoisted_terms() {
    const Ids terms = of(kPrepare), slopes = along(terms);
    for (std::size_t k = 0; k < terms.size(); ++k) {
      moves_[sizes_.parameters + sizes_.switches + k] = slopes[k] != kNone;
    }
    add("prepare_tangent", {kC, kZ}, where_finite(terms, slopes));
  }

  // The slopes of `roots` by the states and then, from column sizes_.states, by the constants.
  std::vector<model::Entry> slopes_of(const Ids& roots) {
    const int n = sizes_.states;
    const Ids as_states = g_.rewrite(roots, [&](Id, const Node& node) {
      return node.is_input(kC) && moves_[node.index] ? g_.state(n + node.index) : kNone;
    });
    std::vector<model::Entry> entries = sparse_jacobian(g_, as_states);
    Ids values;
    for (const model::Entry& entry : entries) values.push_back(entry.value);
    values = g_.rewrite(values, [&](Id, const Node& node) {
      return node.is_input(kY) && node.index >= n ? g_.parameter(node.index - n) : kNone;
    });
    for (std::size_t k = 0; k < entries.size(); ++k) entries[k].value = values[k];
    return entries;
  }

  // Adds the product of the slopes with (s, dc) to `sums`, and returns the distinct slopes, which
  // the sums read as arguments. They are found once for all directions.
  Ids multiply_out(const std::vector<model::Entry>& entries, Ids& sums) {
    Ids distinct;
    std::map<Id, Id> arguments;
    for (const auto& [row, column, value] : entries) {
      const bool negative = g_[value].op == Op::negate;
      Id slope = negative ? g_[value].operands[0] : value;
      if (!g_.is_constant(slope)) {
        const auto [known, is_new] = arguments.try_emplace(slope, g_.input(kX, distinct.size()));
        if (is_new) distinct.push_back(slope);
        slope = known->second;
      }
      const Id tangent =
          column < sizes_.states ? g_.state(column) : g_.parameter(column - sizes_.states);
      sums[row] =
          g_.make(negative ? Op::subtract : Op::add, sums[row], g_.multiply(slope, tangent));
    }
    sizes_.work_space = std::max(sizes_.work_space, static_cast<int>(distinct.size()));
    return distinct;
  }

  bool has_functions(const Ids& roots) const {
    const Ids nodes = g_.schedule(roots);
    return std::any_of(nodes.begin(), nodes.end(), [&](Id id) { return is_lanewise(g_[id].op); });
  }

  void add_rates() {
    Ids rates = of(kRates), sums(sizes_.states, g_.constant(0));
    rates.resize(sizes_.states - sizes_.probes);
    add("rate_slopes", {kT, kY, kC}, multiply_out(slopes_of(rates), sums), true);
    add("tangent_rates", {kY, kC, kX}, sums, true);

    if (of(kJacobian).empty()) rates.clear();
    Ids product = directional_derivative(g_, rates, [&](const Node& input) {
      return input.source == kY ? g_.input(kX, input.index) : kNone;
    });
    for (Id& id : product) id = or_zero(g_, id);
    for (int i = 0; i < sizes_.states; ++i) sums[i] = field(i);
    const Ids curvatures = multiply_out(slopes_of(product), sums);
    // As in the Jacobian, any finite value will do where a root or a power has no slope.
    add("curvatures", {kT, kY, kC, kX},
        has_functions(rates) ? where_finite(curvatures, curvatures) : curvatures, true);
    add("add_curvature", {kY, kC, kX, kZ}, sums, true);
  }

  void add_switch_lag() {
    const Ids readings = of(kReadSwitches);
    const Ids margins(readings.begin() + sizes_.switches, readings.end());
    const Ids speeds = directional_derivative(g_, margins, [&](const Node& input) {
      if (input.source == kT) return g_.constant(1);
      return input.source == kY ? g_.input(kX, input.index) : kNone;
    });
    const Ids offsets = along(margins);
    Id lag = crossing_lag(g_, margins, speeds, offsets);
    // Population fits, which have extra routines, often start from round values that coincide.
    if (sizes_.tangent_routines == kStandardRoutines && margins.size() > 1) {
      constexpr double kSameLag = 1e-6;  // lags that depend on the states carry the solver's error
      const Id conflict = lags_conflict(g_, lag, margins, speeds, offsets, kSameLag);
      lag = g_.select(conflict, g_.constant(NAN), lag);
    }
    add("switch_lag", {kT, kY, kC, kX, kZ}, {lag});
  }

  void add_events() {
    const Ids records = of(kDescribeEvents);
    Ids saved;
    for (int e = 0; e < sizes_.events; ++e) {
      const auto record = records.begin() + e * (kEventFields + sizes_.trigger_values);
      saved.push_back(g_.add(g_.time(), record[kDelay]));
      saved.insert(saved.end(), record + kEventFields,
                   record + kEventFields + sizes_.trigger_values);
    }
    add("describe_events_tangent", {kT, kY, kC, kZ}, along(saved, true));
    const Ids after = of(kApplyEvent);
    add("apply_event_tangent", {kT, kY, kC, kX, kZ}, where_finite(after, along(after, true)));
  }

  Graph& g_;
  System& system_;
  Sizes& sizes_;
  std::vector<bool> seeded_;  // by input
  std::vector<bool> moves_;   // by constant: whether it can have a tangent
};

}  // namespace

void add_tangent_routines(Graph& graph, System& system, const std::vector<int>& inputs) {
  TangentBuilder(graph, system, inputs).run();
}

std::vector<bool> influential_inputs(const Model& model, const Ids& roots) {
  const Graph& g = model.graph;
  const int parameters = static_cast<int>(model.parameters.size());
  const auto input_of = [&](const Node& node) {
    return node.is_input(kC) ? node.index : node.is_input(kY) ? parameters + node.index : -1;
  };
  std::vector<Ids> causes(model.inputs());
  for (int i = 0; i < model.inputs(); ++i) {
    causes[i].push_back(model.input_start(i));
    if (i >= parameters) causes[i].push_back(model.states[i - parameters].rate);
  }
  for (const model::Event& event : model.events) {
    for (const auto& [target, value] : event.assignments) {
      Ids& list = causes[input_of(g[target])];
      list.insert(list.end(), event.trigger_values.begin(), event.trigger_values.end());
      for (const Id id : {value, event.trigger, event.delay, event.priority}) {
        if (id != kNone) list.push_back(id);
      }
    }
  }
  std::vector<bool> reached(model.inputs());
  for (Ids open = roots; !open.empty();) {
    for (const Id id : g.schedule(std::exchange(open, {}))) {
      const int input = input_of(g[id]);
      if (input < 0 || reached[input]) continue;
      reached[input] = true;
      open.insert(open.end(), causes[input].begin(), causes[input].end());
    }
  }
  return reached;
}

}  // namespace warpbio::ode
