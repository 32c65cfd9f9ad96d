// The sweep kernel for SIMD lanes. Sets differ severalfold in their steps, so a lane that is done
// takes the job's next set and does not wait for the others.
#pragma once

#include <warpbio/ode/sweep.h>

namespace warpbio::ode {

template <class System>
class Feeder : public Recorder<System> {
 public:
  using Real = typename System::Real;

  WARPBIO_INLINE Feeder(const System& system, const Job& job) : Recorder<System>(system, job, 0) {}

  WARPBIO_INLINE bool has_more_sets() const { return waiting_ < this->job_.sets; }

  // Closes the sets that have reached `stop` or failed, and starts others in their lanes.
  template <class Solver>
  WARPBIO_INLINE void refill(Solver& solver, Real stop) {
    const auto done = !solver.ok() || solver.t >= stop;
    Real fresh{};
    for (int l = 0; l < kLanes<Real> && has_more_sets(); ++l) {
      if (!lane(done, l)) continue;
      this->finish_lane(l, static_cast<int>(lane(solver.status, l)));
      this->assign(l, waiting_++);
      set_lane(fresh, l, 1);
    }
    auto given = make_array<Real>(this->system_.inputs);
    const auto set_of = [&](int l) { return this->set_[l]; };
    const auto usable = read_inputs(this->system_, this->job_, set_of, &given[0]);
    solver.refill(splat<Real>(this->job_.start), given, fresh != 0);
    solver.fail(fresh != 0 && !usable, kMissingInput);
  }

 private:
  i64 waiting_ = kLanes<Real>;
};

// Solves every set of the job. The system has no events or switches.
template <template <class> class Method, class System>
WARPBIO_INLINE void stream(const System& system, const Job& job) {
  using Real = typename System::Real;
  Integrator<System, Method> solver(system, job.control);
  start_sets(system, job, 0, solver);
  Feeder<System> feeder(system, job);
  const Real stop = splat<Real>(job.times[job.time_count - 1]);
  for (;;) {
    solver.advance(stop, all_lanes<Real>(), feeder);
    if (!feeder.has_more_sets()) break;
    feeder.refill(solver, stop);
  }
  feeder.finish(solver.status);
}

}  // namespace warpbio::ode
