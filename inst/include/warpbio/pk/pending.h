// Doses that have been given but have not wholly arrived: lagged ones and running infusions. The
// lanes share a dosing history and so the slots, but each has its own times and amounts.
#pragma once

#include <warpbio/lane_math.h>
#include <warpbio/ode/array.h>
#include <warpbio/pk/job.h>

namespace warpbio::pk {

template <class Real>
struct Delivery {
  Real start, end;  // each becomes infinite once it has passed
  Real bolus, rate;
  int compartment;
};

template <class System>
class Pending {
 public:
  using Real = typename System::Real;
  using Mask = MaskOf<Real>;

  WARPBIO_INLINE explicit Pending(const System& system) : system_(system), slots_(system.slots) {}

  WARPBIO_INLINE bool full() const { return count_ == system_.slots; }
  WARPBIO_INLINE void push(const Delivery<Real>& delivery) { slots_[count_++] = delivery; }
  WARPBIO_INLINE void clear() { count_ = first_; }

  // Hides the present doses while a steady state is found beside them, and brings them back.
  WARPBIO_INLINE void suspend() { first_ = count_; }
  WARPBIO_INLINE void resume() { first_ = 0; }

  WARPBIO_INLINE void shift(double by) {
    for (int k = first_; k < count_; ++k) {
      slots_[k].start += by;
      slots_[k].end += by;
    }
  }

  WARPBIO_INLINE Real next(Real limit) const {
    for (int k = first_; k < count_; ++k) {
      limit = lanes::smaller(lanes::smaller(slots_[k].start, slots_[k].end), limit);
    }
    return limit;
  }

  // Starts and ends whatever is due at `t`, and returns whether anything was. The doses of lanes
  // that are not `live` are dropped.
  WARPBIO_INLINE bool deliver(Real t, Mask live, Real* y) {
    const Real now = t + kSameTime * lanes::fabs(t), never = infinity<Real>();
    Mask changed{};
    int kept = first_;
    for (int k = first_; k < count_; ++k) {
      Delivery<Real> dose = slots_[k];
      const Mask starts = live && dose.start <= now, ends = live && dose.end <= now;
      WARPBIO_EACH(i, system_.compartments) {
        if (i == dose.compartment) y[i] += starts ? dose.bolus : Real{};
      }
      dose.start = starts || !live ? never : dose.start;
      dose.end = ends || !live ? never : dose.end;
      changed = changed || starts || ends;
      if (any(dose.end < never)) slots_[kept++] = dose;
    }
    count_ = kept;
    return any(changed);
  }

  // Summed afresh, so that no rounding error stays behind when an infusion ends.
  WARPBIO_INLINE void write_rates(Real* rates) const {
    WARPBIO_EACH(i, system_.compartments) rates[i] = Real{};
    for (int k = first_; k < count_; ++k) {
      const Delivery<Real>& dose = slots_[k];
      const Mask running = dose.start == infinity<Real>() && dose.end < infinity<Real>();
      WARPBIO_EACH(i, system_.compartments) {
        if (i == dose.compartment) rates[i] += running ? dose.rate : Real{};
      }
    }
  }

 private:
  const System& system_;
  ode::Array<Delivery<Real>, decltype(System::slots)> slots_;
  int first_ = 0, count_ = 0;
};

}  // namespace warpbio::pk
