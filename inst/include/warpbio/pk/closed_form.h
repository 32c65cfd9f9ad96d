// Stands in for ode::Integrator where the system's routine `propagate` solves it exactly.
#pragma once

#include <warpbio/ode/step.h>

namespace warpbio::pk {

template <class System>
class ClosedForm {
 public:
  using Real = typename System::Real;
  using Mask = MaskOf<Real>;
  using Count = CountOf<Real>;

  WARPBIO_INLINE ClosedForm(const System& system, const ode::Control& control)
      : y(system.states), c(system.constants), system_(system), control_(control) {}

  Real t;
  ode::StateArray<System> y;
  ode::Array<Real, decltype(System::constants)> c;
  Count status;

  WARPBIO_INLINE Mask ok() const { return status == 0; }

  WARPBIO_INLINE void start(Real time, const Real* given, Mask lanes) {
    WARPBIO_EACH(i, system_.parameters) c[i] = given[i];
    WARPBIO_EACH(i, system_.states) y[i] = Real{};
    t = time;
    status = lanes ? Count{} : splat<Count>(ode::kMissingInput);
    restart(lanes);
  }

  WARPBIO_INLINE void restart(Mask) { system_.prepare(c, c + system_.parameters); }

  WARPBIO_INLINE void advance(Real stop, Mask lanes) {
    const Mask moving = lanes && ok() && t < stop;
    if (!any(moving)) return;
    if ((++calls_ & 4095) == 0 && control_.watch.interrupted()) fail(ok(), ode::kInterrupted);
    auto later = ode::make_array<Real>(system_.states);
    system_.propagate(stop - t, y, c, later);
    WARPBIO_EACH(i, system_.states) {
      y[i] = moving ? later[i] : y[i];
      fail(!lanes::finite(y[i]), ode::kNotFinite);
    }
    t = moving ? stop : t;
  }

  WARPBIO_INLINE void forget_steps() {}

  WARPBIO_INLINE void fail(Mask lanes, ode::Status reason) {
    status = lanes && ok() ? splat<Count>(reason) : status;
  }

 private:
  const System& system_;
  const ode::Control& control_;
  unsigned calls_ = 0;
};

}  // namespace warpbio::pk
