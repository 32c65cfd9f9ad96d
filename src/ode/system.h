// A model lowered to the routines that the integrator calls; see docs/model-compiler.md.
#pragma once

#include <string>
#include <vector>

#include "model/derivative.h"
#include "model/model.h"
#include "model/routine.h"
#include "ode/sparse_lu.h"

namespace warpbio::ode {

using model::Graph;
using model::Id;
using model::Ids;
using model::kNone;
using model::Model;
using model::Op;
using model::Source;

enum class Method { automatic, tsit5, rosenbrock, bulirsch_stoer, rk4, euler };

Method parse_method(const std::string& name);
const char* method_template(Method method);  // its name in warpbio/ode/integrator.h
constexpr bool is_fixed_step(Method method) { return method >= Method::rk4; }
constexpr bool needs_jacobian(Method method) {
  return method != Method::tsit5 && !is_fixed_step(method);
}

struct Sizes {
  int inputs = 0;      // the model's parameters and then its states
  int states = 0;      // the model's, then the tangent vectors, then the probes
  int probes = 0;      // states that make the steps resolve the switches' own variation
  int parameters = 0;  // the first constants: the model's, then any for the tangent vectors
  int switches = 0;    // the next constants
  int constants = 0;   // those, and then the hoisted terms
  int outputs = 0;
  int nonzeros = 0;  // of the Jacobian
  int factors = 0;   // of its LU factorisation
  int timed = 0;     // whether the rates read the time other than through switches
  int events = 0;
  int held = 0;       // the most values that one event holds
  int queue = 0;      // firings that may wait
  int exponents = 0;  // tangent vectors
  int dimension = 0;  // the length of each
};

enum RoutineIndex {
  kInitialise,
  kToleranceScales,
  kPrepare,
  kRates,
  kObserve,
  kJacobian,
  kTimeDerivative,
  kReadSwitches,
  kDescribeEvents,
  kApplyEvent,
  kStandardRoutines,
};

struct System {
  Graph graph;
  Sizes sizes;
  std::vector<model::Routine> routines;  // by RoutineIndex, then the extra ones
  std::vector<model::Entry> jacobian;    // the rows and columns of what kJacobian writes
  SparseLu lu;
  model::InputNames names;
};

// A further routine name(t, y, c, out) on the model's graph, for a kernel of one's own.
struct Extra {
  std::string name;  // a C++ identifier that the caller chooses, never a user
  Ids results;
};

struct Lowering {
  std::vector<int> outputs;  // which of the model's
  bool jacobian = true;
  int exponents = 0;
  std::vector<Extra> extras;
};

System lower(Model model, const Lowering& lowering);

// The arithmetic operations in one attempted step, roughly.
double operations_per_step(const System& system, Method method);

}  // namespace warpbio::ode
