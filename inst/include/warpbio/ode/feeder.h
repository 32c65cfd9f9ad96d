// Keeps the lanes of a vector or of a GPU's block supplied. Sets differ severalfold in their steps,
// so a lane that is done takes the job's next set and does not wait for the others.
//
// A step's code is too long for a multiprocessor's instruction cache. Counting the lanes before
// each step keeps a block's warps at the same instruction, so that one fetch serves them all.
#pragma once

#include <warpbio/ode/sweep.h>

namespace warpbio::ode {

template <class System>
class Feeder : public Recorder<System> {
 public:
  using Real = typename System::Real;

  WARPBIO_INLINE Feeder(const System& system, const Job& job)
      : Recorder<System>(system, job, job.sets) {}

  WARPBIO_INLINE bool has_more_sets() const { return more_; }

  WARPBIO_INLINE bool continues(MaskOf<Real> active) {
    if (!more_) return any(active);
    idle_ += count_together<Real>(!active);
    return idle_ <= most_idle_steps();
  }

  // Closes the sets that have reached `stop` or failed, and starts others in their lanes.
  template <class Solver>
  WARPBIO_INLINE void refill(Solver& solver, Real stop) {
    const auto done = !solver.ok() || solver.t >= stop;
    if (any(solver.status == splat<CountOf<Real>>(kInterrupted))) more_ = false;
    Real fresh{};
    for (int l = 0; l < kLanes<Real> && more_; ++l) {
      if (!lane(done, l)) continue;
      const i64 set = claim();
      more_ = set + 1 < this->job_.sets;
      if (set >= this->job_.sets) break;
      this->finish_lane(l, static_cast<int>(lane(solver.status, l)));
      this->assign(l, set);
      set_lane(fresh, l, 1);
    }
    more_ = count_together<double>(!more_) == 0;
    idle_ = 0;
    start(solver, fresh != 0);
  }

 protected:
  // Starts the sets that have just been assigned to `lanes`.
  template <class Solver>
  WARPBIO_INLINE void start(Solver& solver, MaskOf<Real> lanes) {
    if (!any(lanes)) return;
    auto given = make_array<Real>(this->system_.inputs);
    const auto set_of = [&](int l) { return this->set_[l]; };
    const auto usable = read_inputs(this->system_, this->job_, set_of, &given[0]);
    solver.refill(splat<Real>(this->job_.start), given, lanes);
    solver.fail(lanes && !usable, kMissingInput);
  }

 private:
#ifdef __CUDA_ARCH__
  // The whole block waits for a refill, so that is put off until idling has cost it two steps.
  static WARPBIO_INLINE int most_idle_steps() { return 2 * blockDim.x; }
  WARPBIO_INLINE i64 claim() { return atomicAdd(this->job_.claimed, 1); }
#else
  static WARPBIO_INLINE int most_idle_steps() { return 0; }
  WARPBIO_INLINE i64 claim() { return claimed_++; }
  i64 claimed_ = 0;
#endif

  bool more_ = true;
  int idle_ = 0;
};

}  // namespace warpbio::ode
