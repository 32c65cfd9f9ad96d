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
  if (ensemble.compile) return {cpu, cuda};
  return {2e-9 * per_set * std::max(1.0, sets / context.threads), cuda + kCompileSeconds};
}

}  // namespace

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
