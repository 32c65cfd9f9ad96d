#include "ode/system.h"

#include <warpbio/ode/events.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "model/fuse.h"
#include "model/hoist.h"
#include "ode/delays.h"
#include "ode/sensitivity.h"
#include "ode/tangent.h"
#include "ode/used_up.h"

namespace warpbio::ode {
namespace {

// Places in the event queue, beyond two for each event, if any event has a delay.
constexpr int kDelayedFirings = 128;

template <class T>
int count(const std::vector<T>& items) {
  return static_cast<int>(items.size());
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

std::vector<model::Routine> empty_routines() {
  constexpr Source t = Source::time, y = Source::state, c = Source::parameter, x = Source::argument;
  const std::pair<const char*, std::vector<Source>> signatures[kStandardRoutines] = {
      {"initialise", {t, x}},
      {"tolerance_scales", {t, y, c}},
      {"prepare", {c}},
      {"rates", {t, y, c}},
      {"observe", {t, y, c}},
      {"jacobian", {t, y, c}},
      {"time_derivative", {t, y, c}},
      {"read_switches", {t, y, c, x}},
      {"describe_events", {t, y, c}},
      {"apply_event", {t, y, c, x}}};
  std::vector<model::Routine> routines;
  for (const auto& [name, arguments] : signatures) routines.push_back({name, arguments, {}, {}});
  for (const int smooth : {kRates, kJacobian, kTimeDerivative}) routines[smooth].approximate = true;
  return routines;
}

// Outputs that are not asked for must not bring in their delays.
Delays delays_in_use(Model& model, const Lowering& lowering) {
  if (!model.graph.has(Op::recall)) return {};
  std::vector<bool> chosen(model.outputs.size());
  for (const int index : lowering.outputs) chosen[index] = true;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (!chosen[i]) model.outputs[i].value = kNone;
  }
  return extract_delays(model);
}

void refuse_unless_plain_solve(const Model& model, const Delays& delays, const Lowering& lowering) {
  const char* feature = model.algebraic > 0     ? "implicit algebraic equations"
                        : model.fast > 0        ? "fast reactions"
                        : !delays.times.empty() ? "delays"
                                                : nullptr;
  const char* task = lowering.exponents > 0      ? "Lyapunov exponents"
                     : lowering.sensitive_inputs ? "Sensitivities, steady states and fits"
                     : !lowering.extras.empty()  ? "Population models"
                                                 : nullptr;
  if (feature != nullptr && task != nullptr) {
    fail("unsupported", task, " are not supported for a model with ", feature, ".");
  }
}

class Lowerer {
 public:
  Lowerer(Model& model, Delays delays, const Lowering& lowering)
      : model_(model),
        delays_(std::move(delays)),
        lowering_(lowering),
        g_(model.graph),
        tangents_(model, lowering.exponents),
        finder_(g_, count(model.parameters) + tangents_.parameters()),
        sizes_(system_.sizes) {}

  System run() {
    system_.routines = empty_routines();
    sizes_.inputs = model_.inputs();
    sizes_.parameters = count(model_.parameters) + tangents_.parameters();
    sizes_.exponents = lowering_.exponents;
    if (sizes_.exponents > 0) sizes_.task = Task::exponents;
    sizes_.dimension = tangents_.dimension();
    sizes_.algebraic = model_.algebraic;
    sizes_.constrained = model_.algebraic + model_.fast;
    sizes_.delays = count(delays_.times);
    sizes_.delay_depth = delays_.depth;
    add_rates();
    add_start();
    add_outputs();
    if (lowering_.jacobian) add_linear_algebra();
    add_switches();
    add_event_records();
    add_event_actions();
    if (sizes_.extended()) add_delays();
    hoist();
    add_sensitivities();
    fuse();
    add_names();
    system_.graph = std::move(g_);
    return std::move(system_);
  }

 private:
  Ids& results(int routine) { return system_.routines[routine].results; }
  Id or_else(Id id, double otherwise) { return id != kNone ? id : g_.constant(otherwise); }

  void add_rates() {
    for (const model::State& state : model_.states) model_rates_.push_back(state.rate);
    for (const model::Event& event : model_.events) triggers_.push_back(event.trigger);
    model_rates_ = allow_slightly_negative_bases(g_, finder_.freeze(model_rates_));
    // Neither tangent vectors nor constraints have a rule for sliding.
    if (lowering_.exponents + sizes_.constrained == 0) {
      model_rates_ = add_sliding_modes(g_, model_rates_, finder_.switches(), sizes_.parameters);
    }
    model_rates_ = gather_coefficients(g_, model_rates_);
    triggers_ = finder_.freeze(triggers_);
    for (Ids* each : {&delays_.times, &delays_.values, &delays_.within})
      *each = finder_.freeze(*each);
    const Ids probes = finder_.probe_rates();
    Ids& rates = results(kRates) = model_rates_;
    append(rates, tangents_.rates(model_rates_));
    append(rates, probes);
    sizes_.states = count(rates);
    sizes_.probes = count(probes);
    sizes_.switches = count(finder_.switches());
    sizes_.timed =
        std::any_of(rates.begin(), rates.end(), [&](Id id) { return g_.reads(id, Source::time); });
  }

  void add_start() {
    Ids& values = results(kInitialise) = resolve_starts(model_);
    values.insert(values.begin() + count(model_.parameters), tangents_.parameters(),
                  g_.constant(0));
    append(values, tangents_.starts());
    values.resize(sizes_.parameters + sizes_.states, g_.constant(0));
    for (const model::State& state : model_.states) {
      results(kToleranceScales).push_back(g_.make(Op::fabs, or_else(state.tolerance_scale, 1)));
    }
    results(kToleranceScales).resize(sizes_.states, g_.constant(1));
  }

  void add_outputs() {
    for (const int index : lowering_.outputs) {
      results(kObserve).push_back(model_.outputs[index].value);
      system_.routines[kObserve].labels.push_back(model_.outputs[index].name);
    }
    sizes_.outputs = count(lowering_.outputs);
    for (const Extra& extra : lowering_.extras) {
      system_.routines.push_back(
          {extra.name, system_.routines[kObserve].arguments, extra.results, {}});
    }
  }

  void add_linear_algebra() {
    system_.jacobian = sparse_jacobian(g_, results(kRates));
    Ids entries;
    for (const model::Entry& entry : system_.jacobian) entries.push_back(entry.value);
    entries = gather_coefficients(g_, entries);
    entries.push_back(spectral_radius_squared(entries));
    results(kJacobian) = entries;
    for (const Id slope : partial_derivative(g_, results(kRates), g_.time())) {
      results(kTimeDerivative).push_back(or_else(slope, 0));
    }
    system_.lu = plan_lu(sizes_.states, system_.jacobian);
    system_.lu.algebraic = sizes_.algebraic;
    for (const model::Entry& entry : system_.jacobian) {
      sizes_.constraint_nonzeros += entry.row < sizes_.constrained;
    }
    sizes_.nonzeros = count(system_.jacobian);
    sizes_.factors = count(system_.lu.column);
  }

  // An estimate. The trace of J^2 is the sum of the squared eigenvalues, whatever the states'
  // units. Its terms are taken without their signs, so that they cannot cancel.
  Id spectral_radius_squared(const Ids& values) {
    std::map<std::pair<int, int>, Id> seen;
    Id sum = g_.constant(0);
    for (int k = 0; k < count(values); ++k) {
      const auto [row, column, unused] = system_.jacobian[k];
      if (row >= count(model_.states)) break;
      seen[{row, column}] = values[k];
      const auto mirror = seen.find({column, row});
      if (mirror == seen.end()) continue;
      const Id product = g_.multiply(values[k], mirror->second);
      sum = g_.add(sum, row == column ? product : g_.make(Op::fabs, g_.add(product, product)));
    }
    return sum;
  }

  void add_switches() {
    for (const Switch& each : finder_.switches()) results(kReadSwitches).push_back(each.value);
    for (const Switch& each : finder_.switches()) results(kReadSwitches).push_back(each.margin);
    system_.routines[kReadSwitches].outline = sizes_.switches > 0;
  }

  void add_event_records() {
    sizes_.events = count(model_.events);
    bool delayed = false;
    for (const model::Event& event : model_.events) {
      sizes_.trigger_values = std::max(sizes_.trigger_values, count(event.trigger_values));
      delayed = delayed || event.delay != kNone;
    }
    sizes_.queue = 2 * sizes_.events + (delayed ? kDelayedFirings : 0);
    Ids& records = results(kDescribeEvents);
    for (int e = 0; e < sizes_.events; ++e) {
      const model::Event& event = model_.events[e];
      append(records, {triggers_[e], or_else(event.delay, 0), or_else(event.priority, NAN),
                       g_.constant(event.persistent), g_.constant(event.true_before_start)});
      append(records, event.trigger_values);
      records.resize((e + 1) * (kEventFields + sizes_.trigger_values), g_.constant(0));
    }
  }

  // Argument 0 says which event each lane executes, and the trigger values follow it.
  void add_event_actions() {
    if (sizes_.events == 0 && (sizes_.exponents == 0 || sizes_.switches == 0)) return;
    Ids& after = results(kApplyEvent);
    for (int i = 0; i < sizes_.parameters; ++i) after.push_back(g_.parameter(i));
    for (int i = 0; i < sizes_.states; ++i) after.push_back(g_.state(i));
    const auto add_action = [&](int code, const std::vector<model::Assignment>& assignments) {
      const Id which = g_.input(Source::argument);
      const Id chosen = g_.make(Op::equal, which, g_.constant(code));
      Ids values;
      for (const model::Assignment& assignment : assignments) values.push_back(assignment.value);
      values = g_.rewrite(values, [&](Id, const model::Node& node) {
        return node.is_input(Source::argument) ? g_.input(Source::argument, node.index + 1) : kNone;
      });
      for (int i = 0; i < count(values); ++i) {
        const model::Node target = g_[assignments[i].target];
        Id& cell = after[target.index + (target.source == Source::state ? sizes_.parameters : 0)];
        cell = g_.select(chosen, values[i], cell);
      }
    };
    for (int e = 0; e < sizes_.events; ++e) {
      add_action(e, model_.events[e].assignments);
      add_action(e, tangents_.through(model_.events[e]));
    }
    add_action(kEnterJump, tangents_.enter(model_rates_, finder_.switches()));
    add_action(kLeaveJump, tangents_.leave(model_rates_));
  }

  // The fields of the delays follow the states, in the same array.
  void add_delays() {
    const std::vector<Source> arguments = system_.routines[kObserve].arguments;
    system_.routines.push_back({"delay_times", arguments, delays_.times, {}});
    system_.routines.push_back({"delay_values", arguments, delays_.values, {}});
    for (model::Routine& routine : system_.routines) {
      routine.results = g_.rewrite(routine.results, [&](Id, const model::Node& node) {
        return node.is_input(Source::factor) ? g_.state(sizes_.states + node.index) : kNone;
      });
    }
    const Ids tolerances = delay_tolerances(g_, results(kDelayValues), sizes_.states);
    system_.routines.push_back(
        {"delay_tolerances", system_.routines[kReadSwitches].arguments, tolerances, {}});
  }

  void hoist() {
    model::Hoister hoister(g_, sizes_.parameters + sizes_.switches);
    std::vector<int> per_step = {kRates, kJacobian, kTimeDerivative, kObserve, kReadSwitches};
    for (int i = kStandardRoutines; i < count(system_.routines); ++i) per_step.push_back(i);
    for (const int routine : per_step) results(routine) = hoister.hoist(results(routine));
    results(kPrepare) = hoister.terms();
    sizes_.constants = sizes_.parameters + sizes_.switches + count(hoister.terms());
  }

  void add_sensitivities() {
    if (!lowering_.sensitive_inputs) return;
    sizes_.task = Task::sensitivities;
    add_tangent_routines(g_, system_, *lowering_.sensitive_inputs);
  }

  // Switches and events are not fused: a threshold is then met just as its formula says.
  void fuse() {
    for (int i = 0; i < count(system_.routines); ++i) {
      if (system_.routines[i].approximate || i >= kStandardRoutines) {
        results(i) = fuse_products(g_, results(i));
      }
    }
  }

  void add_names() {
    for (const model::Parameter& parameter : model_.parameters) {
      system_.names[static_cast<int>(Source::parameter)].push_back(parameter.name);
    }
    for (const model::State& state : model_.states) {
      system_.names[static_cast<int>(Source::state)].push_back(state.name);
      system_.routines[kRates].labels.push_back("rate of " + state.name);
    }
  }

  Model& model_;
  Delays delays_;
  const Lowering& lowering_;
  Graph& g_;
  Tangents tangents_;
  SwitchFinder finder_;
  System system_;
  Sizes& sizes_;
  Ids model_rates_, triggers_;  // reading the switches
};

}  // namespace

System lower(Model model, const Lowering& lowering) {
  Delays delays = delays_in_use(model, lowering);
  refuse_unless_plain_solve(model, delays, lowering);
  return Lowerer(model, std::move(delays), lowering).run();
}

double default_max_step(const System& system, double span) {
  constexpr double kLeastTimedSteps = 100;
  return system.sizes.timed && span > 0 ? span / kLeastTimedSteps : Control{}.max_step;
}

double probe_tolerance(double rtol) {
  constexpr double kLoosest = 1e-6;
  return std::min(rtol, kLoosest);
}

bool reads_time(const Model& model) {
  Ids roots;
  for (const model::State& state : model.states) roots.push_back(state.rate);
  for (const model::Event& event : model.events) roots.push_back(event.trigger);
  return std::any_of(roots.begin(), roots.end(),
                     [&](Id id) { return model.graph.reads(id, Source::time); });
}

}  // namespace warpbio::ode
