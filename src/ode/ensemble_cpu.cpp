#include <algorithm>
#include <optional>

#include "core/parallel.h"
#include "ode/ensemble.h"
#include "ode/interpreted.h"
#include "ode/source.h"
#include "ode/watch.h"

namespace warpbio::ode {
namespace {

// Small enough to even out sets of different difficulty, and a whole number of vectors. Lanes that
// are refilled idle only as a batch ends, so they get longer ones.
std::size_t batch_size(const Context& context, const Ensemble& ensemble, std::size_t lanes) {
  const bool refilled =
      lanes > 1 && refills_lanes(ensemble.system.sizes, ensemble.method, Target::cpu);
  const std::size_t batches = refilled ? 16 * context.threads - 15 : 64 * context.threads;
  return round_up(std::clamp<std::size_t>(ensemble.sets.count / batches, 1, 256), lanes);
}

}  // namespace

void run_cpu(const Context& context, const Ensemble& ensemble) {
  using Kernel = void (*)(Job);
  Kernel kernel = nullptr;
  std::size_t lanes = 1;
  if (ensemble.compile != jit::Compile::never) {
    const std::string source =
        kernel_source(ensemble.system, ensemble.method, Target::cpu, ensemble.single);
    kernel = reinterpret_cast<Kernel>(
        host_kernel(context, ensemble.toolchain(), source, ensemble.compile));
    if (kernel != nullptr) lanes = jit::vector_bytes(context.simd) / (ensemble.single ? 4 : 8);
  }
  const Sets& sets = ensemble.sets;
  std::vector<std::optional<InterpretedSystem>> interpreters(context.threads);
  const auto run_batch = [&](std::size_t begin, std::size_t end, int worker) {
    std::vector<double> columns(sets.columns.size() * (end - begin));
    sets.fill(begin, end - begin, columns.data());
    Job job = ensemble.host_job(begin, end - begin, columns.data());
    HostWatch watch(context);
    job.control.watch = watch.watch();
    if (kernel != nullptr) {
      kernel(job);
    } else {
      if (!interpreters[worker]) interpreters[worker].emplace(ensemble.system);
      interpret(*interpreters[worker], ensemble.method, job);
    }
    watch.rethrow();
    context.monitor->advance(end - begin);
  };
  context.monitor->begin("Solving", sets.count);
  parallel_ranges(context, sets.count, batch_size(context, ensemble, lanes), run_batch);
}

}  // namespace warpbio::ode
