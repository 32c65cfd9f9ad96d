#include "ode/ensemble.h"

#include <algorithm>

#include "cuda/dispatch.h"

namespace warpbio::ode {
namespace {

// An adaptive solve's steps cannot be known beforehand. These are typical.
double guess_steps(const Ensemble& ensemble) {
  const Job& job = ensemble.job;
  const bool lyapunov = ensemble.system.sizes.exponents > 0;
  const double span = lyapunov ? job.transient + job.duration : ensemble.times.back() - job.start;
  if (job.control.step > 0) return span / job.control.step;
  return lyapunov ? std::clamp(10 * span, 1e3, 1e6) : 200.0 + ensemble.times.size() / 4.0;
}

// Both back ends compile for about this long, so it counts only against the interpreter.
constexpr double kCompileSeconds = 2;

Cost estimate(const Context& context, const Ensemble& ensemble) {
  const double sets = static_cast<double>(ensemble.sets.count);
  const double per_set =
      guess_steps(ensemble) * operations_per_step(ensemble.system, ensemble.method);
  const double lanes = jit::vector_bytes(context.simd) / (ensemble.single ? 4.0 : 8.0);
  const double bytes = 8 * sets * (ensemble.values_per_set() + ensemble.sets.columns.size());
  const double cpu = 0.25e-9 * per_set * std::max(1.0, sets / lanes / context.threads);
  const double cuda = per_set * std::max(3e-9, sets / 2e12) + bytes / 1e10 + 1e-3;
  if (ensemble.compile != jit::Compile::never) return {cpu, cuda};
  return {2e-9 * per_set * std::max(1.0, sets / context.threads), cuda + kCompileSeconds};
}

// A tangent vector has length 1, so this times rtol is its absolute tolerance.
constexpr double kTangentTolerance = 0.1;

// A probe's rate lies in [-1, 1]. Its tolerance is rtol, but at most this.
constexpr double kLoosestProbeTolerance = 1e-6;

}  // namespace

System lower(Model model, const Settings& settings) {
  return lower(std::move(model),
               Lowering{settings.outputs, needs_jacobian(settings.method), settings.exponents, {}});
}

Ensemble::Ensemble(Model model, const Settings& settings, double span)
    : system(lower(std::move(model), settings)),
      method(settings.method),
      single(settings.single),
      atol(settings.atol) {
  Control& control = job.control;
  control.rtol = settings.rtol;
  control.step = settings.step;
  control.max_steps = settings.max_steps;
  control.seed = settings.seed;
  control.max_step = settings.max_step > 0 ? std::min(settings.max_step, control.max_step)
                                           : default_max_step(system, span);
  atol.resize(system.sizes.states - system.sizes.probes, kTangentTolerance * control.rtol);
  atol.resize(system.sizes.states, std::min(control.rtol, kLoosestProbeTolerance));
}

std::size_t Ensemble::values_per_set() const {
  const Sizes& sizes = system.sizes;
  return sizes.exponents > 0 ? 2 * sizes.exponents : std::size_t{1} * job.rows() * sizes.outputs;
}

Job Ensemble::host_job(std::size_t first, std::size_t count, const double* columns) const {
  Job batch = job;
  batch.control.atol_by_state = atol.data();
  batch.first_set += static_cast<i64>(first);
  batch.sets = static_cast<i64>(count);
  batch.source = sets.source.data();
  batch.fixed = sets.fixed.data();
  batch.columns = columns;
  batch.times = times.data();
  batch.values = values + first * values_per_set();
  batch.status = status + first;
  return batch;
}

Backend choose_backend(const Context& context, const Ensemble& ensemble) {
  return choose_backend(context, estimate(context, ensemble));
}

Backend run_ensemble(const Context& context, const Ensemble& ensemble) {
  const Backend backend = choose_backend(context, ensemble);
  if (ensemble.sets.count == 0) return backend;
  if constexpr (build::kCuda) {
    if (backend == Backend::cuda) run_cuda(context, ensemble);
  }
  if (backend == Backend::cpu) run_cpu(context, ensemble);
  if (backend == Backend::reference) run_reference(context, ensemble);
  return backend;
}

}  // namespace warpbio::ode
