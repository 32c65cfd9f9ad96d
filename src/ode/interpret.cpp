// The kernels, instantiated for the interpreter.
#include <warpbio/ode/lyapunov.h>

#include "ode/ensemble.h"
#include "ode/interpreted.h"

namespace warpbio::ode {
namespace {

template <template <class> class Stepper>
void interpret_with(const InterpretedSystem& system, const Job& job) {
  for (i64 set = 0; set < job.sets; ++set) {
    if (system.exponents > 0) {
      lyapunov<Stepper>(system, job, set);
    } else {
      sweep<Stepper>(system, job, set);
    }
  }
}

}  // namespace

void interpret(const InterpretedSystem& system, Method method, const Job& job) {
  switch (method) {
    case Method::automatic:
      return interpret_with<Automatic>(system, job);
    case Method::tsit5:
      return interpret_with<Tsit5>(system, job);
    case Method::rosenbrock:
      return interpret_with<Rosenbrock>(system, job);
    case Method::bulirsch_stoer:
      return interpret_with<BulirschStoer>(system, job);
    case Method::rk4:
      return interpret_with<Rk4>(system, job);
    case Method::euler:
      return interpret_with<Euler>(system, job);
  }
}

Linearised linearise(const System& lowered, double t, const double* given) {
  const InterpretedSystem system(lowered);
  std::vector<double> start(system.parameters + system.states);
  system.initialise(t, given, start.data());
  const double* y = start.data() + system.parameters;
  std::vector<double> c(start.begin(), start.begin() + system.parameters);
  c.resize(system.constants);
  refresh_switches(system, true, double{kExact}, t, y, c.data());
  Linearised result{std::vector<double>(system.states), std::vector<double>(system.nonzeros + 1)};
  system.rates(t, y, c.data(), result.rates.data());
  system.jacobian(t, y, c.data(), result.entries.data());
  return result;
}

}  // namespace warpbio::ode
