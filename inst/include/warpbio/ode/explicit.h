// Explicit Runge-Kutta methods.
#pragma once

#include <warpbio/ode/step.h>

namespace warpbio::ode {

// Stage number sizeof...(weights), at t + node h.
template <class System, class... Weights>
WARPBIO_INLINE void explicit_stage(Step<System>& s, double node, Weights... weights) {
  using Scalar = typename Step<System>::Scalar;
  WARPBIO_ASSIGN(i, s.system.states, s.argument[i],
                 multiply_add(s.h, s.combine(i, weights...), s.y0[i]));
  s.system.rates(s.t + static_cast<Scalar>(node) * s.h, s.argument, s.c, s.k(sizeof...(weights)));
}

template <class System>
struct Euler : MethodBase<System> {
  using Real = typename System::Real;
  using MethodBase<System>::MethodBase;
  static constexpr bool kAdaptive = false, kCanMove = true;

  static WARPBIO_INLINE void move(Step<System>& s) {
    WARPBIO_ASSIGN(i, s.system.states, s.y1[i], multiply_add(s.h, s.slope0[i], s.y0[i]));
  }

  static WARPBIO_INLINE void attempt(Step<System>& s) {
    move(s);
    s.system.rates(s.t + s.h, s.y1, s.c, s.slope1);
  }

  static WARPBIO_INLINE void prepare_interpolant(Step<System>& s) {
    WARPBIO_EACH(i, s.system.states) s.set_quartic(i, s.h * s.slope0[i], Real{}, Real{}, Real{});
  }
};

template <class System>
struct Rk4 : MethodBase<System> {
  using Real = typename System::Real;
  using MethodBase<System>::MethodBase;
  static constexpr bool kAdaptive = false, kCanMove = true;

  static WARPBIO_INLINE void move(Step<System>& s) {
    WARPBIO_ASSIGN(i, s.system.states, s.k(0)[i], s.slope0[i]);
    stage(s, 1, s.h / 2);
    stage(s, 2, s.h / 2);
    stage(s, 3, s.h);
    const Real sixth = s.h * static_cast<ScalarOf<Real>>(1.0 / 6);
    WARPBIO_ASSIGN(i, s.system.states, s.y1[i],
                   multiply_add(sixth, s.combine(i, 1, 2, 2, 1), s.y0[i]));
  }

  static WARPBIO_INLINE void attempt(Step<System>& s) {
    move(s);
    s.system.rates(s.t + s.h, s.y1, s.c, s.slope1);
  }

  // Hermite's cubic, whose error is of order h^4 like the method's.
  static WARPBIO_INLINE void prepare_interpolant(Step<System>& s) {
    WARPBIO_EACH(i, s.system.states) {
      const Real increment = s.y1[i] - s.y0[i], left = s.h * s.slope0[i], right = s.h * s.slope1[i];
      s.set_quartic(i, left, 3 * increment - 2 * left - right, left + right - 2 * increment,
                    Real{});
    }
  }

 private:
  static WARPBIO_INLINE void stage(Step<System>& s, int j, Real offset) {
    WARPBIO_ASSIGN(i, s.system.states, s.argument[i], multiply_add(offset, s.k(j - 1)[i], s.y0[i]));
    s.system.rates(s.t + offset, s.argument, s.c, s.k(j));
  }
};

// The 5(4) pair and its free interpolant: Tsitouras, Comput. Math. Appl. 62, 770 (2011).
template <class System>
struct Tsit5 : MethodBase<System> {
  using MethodBase<System>::MethodBase;

  static WARPBIO_INLINE void attempt(Step<System>& s) {
    WARPBIO_ASSIGN(i, s.system.states, s.k(0)[i], s.slope0[i]);
    explicit_stage(s, 0.161, 0.161);
    explicit_stage(s, 0.327, -0.008480655492356989, 0.335480655492357);
    explicit_stage(s, 0.9, 2.8971530571054935, -6.359448489975075, 4.3622954328695815);
    explicit_stage(s, 0.9800255409045097, 5.325864828439257, -11.748883564062828,
                   7.4955393428898365, -0.09249506636175525);
    explicit_stage(s, 1, 5.86145544294642, -12.92096931784711, 8.159367898576159,
                   -0.071584973281401, -0.028269050394068383);
    WARPBIO_ASSIGN(i, s.system.states, s.y1[i],
                   multiply_add(s.h,
                                s.combine(i, 0.09646076681806523, 0.01, 0.4798896504144996,
                                          1.379008574103742, -3.290069515436081, 2.324710524099774),
                                s.y0[i]));
    s.system.rates(s.t + s.h, s.y1, s.c, s.slope1);
    WARPBIO_ASSIGN(i, s.system.states, s.k(6)[i], s.slope1[i]);
    WARPBIO_ASSIGN(
        i, s.system.states, s.error[i],
        s.h * s.combine(i, -0.001780011052225777, -0.0008164344596567469, 0.007880878010261995,
                        -0.1447110071732629, 0.5823571654525552, -0.45808210592918697, 1.0 / 66));
  }

  static WARPBIO_INLINE void prepare_interpolant(Step<System>& s) {
    WARPBIO_EACH(i, s.system.states) {
      s.set_quartic(
          i, s.h * s.k(0)[i],
          s.h * s.combine(i, -2.763706197274826, 0.1317, 3.9302962368947516, -12.411077166933676,
                          37.50931341651104, -27.896526289197286, 1.5),
          s.h * s.combine(i, 2.9132554618219126, -0.2234, -5.941033872131505, 30.33818863028232,
                          -88.1789048947664, 65.09189467479366, -4),
          s.h * s.combine(i, -1.0530884977290216, 0.1017, 2.490627285651253, -16.548102889244902,
                          47.37952196281928, -34.87065786149661, 2.5));
    }
  }
};

}  // namespace warpbio::ode
