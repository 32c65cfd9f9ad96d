// The sweep kernel for sets that take their steps together, in a vector or in a GPU's block.
#pragma once

#include <warpbio/ode/feeder.h>
#ifdef WARPBIO_VECTOR_BYTES
#include <warpbio/ode/parking.h>
#endif

namespace warpbio::ode {

template <class System, template <class> class Method>
WARPBIO_INLINE auto feeder_for(const System& system, const Job& job,
                               [[maybe_unused]] Integrator<System, Method>& solver) {
#ifdef WARPBIO_VECTOR_BYTES
  if constexpr (Method<System>::kSwitches) {
    return ParkingFeeder<System, Integrator<System, Method>>(system, job, solver);
  } else
#endif
    return Feeder<System>(system, job);
}

// Solves sets of the job until none is left. The system has no events or switches. Every set comes
// in by the same code, so that its rounding does not depend on its place in the queue.
template <template <class> class Method, class System>
WARPBIO_INLINE void stream(const System& system, const Job& job) {
  using Real = typename System::Real;
  Integrator<System, Method> solver(system, job.control);
  start_sets(system, job, job.sets, solver);  // with every lane spare
  auto feeder = feeder_for(system, job, solver);
  const Real stop = splat<Real>(job.times[job.time_count - 1]);
  do {
    feeder.refill(solver, stop);
    solver.advance(stop, all_lanes<Real>(), feeder);
  } while (feeder.has_more_sets());
  feeder.finish(solver.status);
}

}  // namespace warpbio::ode
