// Discontinuities. Each comparison or rounding that can change with time is a switch: its value is
// held among the constants during a step, so the method sees a smooth problem, and the step is then
// cut at the first instant at which any switch would have a different value.
#pragma once

#include <warpbio/ode/events.h>
#include <warpbio/ode/step.h>

namespace warpbio::ode {

// An equality holds for one instant as its two sides pass each other, though they may never be
// equal in floating point. `read_switches` is told how to treat that.
enum Touch { kExact, kStayEqual, kPassThroughEqual };

// For each switch its present value, then for each a margin that falls to 0 as it nears a change.
template <class System>
class SwitchReading {
 public:
  using Real = typename System::Real;
  using Mask = MaskOf<Real>;

  WARPBIO_INLINE explicit SwitchReading(const System& system)
      : system_(system), values_(2 * system.switches) {}

  // Returns the lanes in which a switch differs from its held value.
  WARPBIO_INLINE Mask read(Real t, const Real* y, const Real* c, Real touch = Real{}) {
    system_.read_switches(t, y, c, &touch, values_);
    Mask changed{};
    for (int k = 0; k < system_.switches; ++k) {
      const Real now = values_[k], held = c[system_.parameters + k];
      changed = changed || (now != held && (now == now || held == held));
    }
    return changed;
  }

  WARPBIO_INLINE Real value(int k) const { return values_[k]; }
  WARPBIO_INLINE Real margin(int k) const { return values_[system_.switches + k]; }

 private:
  const System& system_;
  Array<Real, decltype(Fixed<2>{} * System::switches)> values_;
};

// Brings the switches and the derived constants of `lanes` up to date. A switch may read those
// before it, so this repeats until none changes.
template <class System, class Real>
WARPBIO_INLINE void refresh_switches(const System& system, MaskOf<Real> lanes, Real touch, Real t,
                                     const Real* y, Real* c) {
  SwitchReading<System> reading(system);
  for (int pass = 0;; ++pass) {
    system.prepare(c, c + system.parameters + system.switches);
    if (pass > system.switches || system.switches == 0) return;
    if (!any(lanes && reading.read(t, y, c, touch))) return;
    for (int k = 0; k < system.switches; ++k) {
      c[system.parameters + k] = lanes ? reading.value(k) : c[system.parameters + k];
    }
    touch = lanes::smaller(touch, splat<Real>(kStayEqual));
  }
}

// Updates the switches of `lanes` and executes every event that is due, until nothing more happens
// at this instant. `crossed` marks the lanes that have just been stopped at a switch.
template <class System, class Real>
WARPBIO_INLINE void settle(const System& system, EventQueues<System>& queues, MaskOf<Real> lanes,
                           MaskOf<Real> crossed, Real t, Real* y, Real* c, CountOf<Real>& status) {
  const auto move_tangents = [&](EventCode code) {
    if (system.exponents == 0 || !any(crossed)) return;
    auto chosen = make_array<Real>(Fixed<1>{} + system.held);
    for (int j = 0; j <= system.held; ++j) {
      chosen[j] = crossed ? splat<Real>(code) : splat<Real>(kNoEvent);
    }
    EventQueues<System>::apply(system, chosen, t, y, c);
  };
  move_tangents(kEnterJump);
  Real touch = crossed ? splat<Real>(kPassThroughEqual) : splat<Real>(kExact);
  for (int round = 0; any(lanes); ++round) {
    refresh_switches(system, lanes, touch, t, y, c);
    const MaskOf<Real> fired =
        system.events > 0 ? queues.execute_next(lanes, t, y, c, status) : MaskOf<Real>{};
    if (round >= kCascadeLimit) status = fired ? splat<CountOf<Real>>(kEventCascade) : status;
    lanes = (fired || touch > 0) && status == 0;
    touch = Real{};
  }
  move_tangents(kLeaveJump);
}

// Where in (0, 1) a margin may dip through zero and back between the three readings of a step: the
// first low point of the parabolas through them. 1 if there is none.
template <class System, class Reading>
WARPBIO_INLINE auto first_dip(const System& system, const Reading& start, const Reading& middle,
                              const Reading& end) {
  using Real = typename System::Real;
  Real first = splat<Real>(1);
  for (int k = 0; k < system.switches; ++k) {
    const Real a = start.margin(k), b = middle.margin(k), c = end.margin(k);
    const Real bend = 2 * (a - 2 * b + c), slope = 4 * b - 3 * a - c;
    const Real where = -slope / (2 * bend), low = a + slope * where / 2;
    const auto suspect = bend > 0 && where > 0 && where < first && 8 * low < bend;
    first = suspect ? where : first;
  }
  return first;
}

// Looks for a change in a step that has been densified. In the lanes that it returns, `end` and
// `s.y1` have been moved back to the first floating-point time after the change.
template <class System, class Method, class Real>
WARPBIO_INLINE MaskOf<Real> locate_switch(const Method& method, Step<System>& s, MaskOf<Real> lanes,
                                          Real& end) {
  using Mask = MaskOf<Real>;
  SwitchReading<System> first(s.system), inner(s.system), last(s.system);
  auto y = make_array<Real>(s.system.states);
  first.read(s.t, s.y0, s.c);
  Mask found = lanes && last.read(end, s.y1, s.c);
  const Real span = end - s.t;
  Real before = s.t;

  // Probe 0 is the middle and probe 1 the dip; the rest bisect. The limit is met only next to t =
  // 0.
  for (int probe = 0; probe < 110; ++probe) {
    Real time = before + (end - before) / 2;
    Mask asked = probe == 0 ? lanes : found;
    if (probe == 1) {
      const Real dip = first_dip(s.system, first, inner, last);
      time = s.t + span * dip;
      asked = lanes && dip < 1;
    }
    asked = asked && time > before && time < end;
    if (probe > 0 && !any(asked)) {
      if (probe == 1) continue;
      break;
    }
    method.interpolate(s, lanes::smaller((time - s.t) / s.h, splat<Real>(1)), y);
    const Mask changed = inner.read(time, y, s.c) && asked;
    WARPBIO_EACH(i, s.system.states) s.y1[i] = changed ? y[i] : s.y1[i];
    end = changed ? time : end;
    found = found || changed;
    if (probe > 1) before = asked && !changed ? time : before;
  }
  return found;
}

}  // namespace warpbio::ode
