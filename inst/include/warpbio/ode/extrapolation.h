// Semi-implicit Bulirsch-Stoer extrapolation: Bader and Deuflhard, Numer. Math. 41, 373 (1983).
// With m substeps of size h and M = I - h J, the linearly implicit midpoint rule is
//   M d_0 = h f(y_0) + h^2 df/dt,   d_k = d_(k-1) + 2 M^-1 (h f(y_k) - d_(k-1)),
//   y_(k+1) = y_k + d_k,
// and the smoothed end value (y_(m-1) + y_(m+1)) / 2 has an error expansion in h^2.
#pragma once

#include <warpbio/ode/rosenbrock.h>

namespace warpbio::ode {

// The tolerance fixes the number of columns, and so the order, 2 columns - 1. Choosing it step by
// step would make the lanes of a vector or a warp wait for the highest.
template <class System>
class BulirschStoer : public MethodBase<System> {
 public:
  using Real = typename System::Real;
  using Scalar = ScalarOf<Real>;

  WARPBIO_INLINE explicit BulirschStoer(const Control& control)
      : MethodBase<System>(control),
        columns_(3 + (control.rtol < 1e-4) + (control.rtol < 1e-8) + (control.rtol < 1e-11)) {}

  WARPBIO_INLINE int error_order() const { return 2 * columns_ - 2; }

  WARPBIO_INLINE void attempt(Step<System>& s) const {
    extrapolate(s, s.h, columns_);
    WARPBIO_ASSIGN(i, s.system.states, s.y1[i], s.y0[i] + s.k(columns_ - 1)[i]);
    WARPBIO_ASSIGN(i, s.system.states, s.error[i], s.k(columns_ - 1)[i] - s.k(columns_ - 2)[i]);
    s.system.rates(s.t + s.h, s.y1, s.c, s.slope1);
  }

  WARPBIO_INLINE void prepare_interpolant(Step<System>&) const {}

  // No polynomial through the substeps keeps the order on stiff problems, so this takes a shorter
  // step from the same start.
  WARPBIO_INLINE void interpolate(Step<System>& s, Real theta, Real* y) const {
    const auto moves = theta > static_cast<Scalar>(1e-20);
    extrapolate(s, moves ? theta * s.h : s.h, columns_);
    WARPBIO_ASSIGN(i, s.system.states, y[i], moves ? s.y0[i] + s.k(columns_ - 1)[i] : s.y0[i]);
  }

 private:
  // 2, 6, 10, 14, 22, 34: all of the form 4 k + 2, which damps stiff components.
  static WARPBIO_INLINE int substeps(int row) { return row < 4 ? 4 * row + 2 : 12 * row - 26; }

  // Leaves the last row of the Aitken-Neville table of y(t + span) - y0 in the first stages.
  static WARPBIO_OUTLINE void extrapolate(Step<System>& s, Real span, int columns) {
    Linearisation<System> linear(s);
    auto increment = make_array<Real>(s.system.states);
    for (int row = 0; row < columns; ++row) {
      midpoint_rule(s, linear, span, substeps(row), increment);
      for (int column = 0; column < row; ++column) {
        const Scalar ratio = static_cast<Scalar>(substeps(row)) / substeps(row - column - 1);
        const Scalar gain = 1 / (ratio * ratio - 1);
        WARPBIO_EACH(i, s.system.states) {
          const Real above = s.k(column)[i];
          s.k(column)[i] = increment[i];
          increment[i] += gain * (increment[i] - above);
        }
      }
      WARPBIO_ASSIGN(i, s.system.states, s.k(row)[i], increment[i]);
    }
  }

  // The system solves with M / h, so each right-hand side is divided by h.
  static WARPBIO_INLINE void midpoint_rule(Step<System>& s, Linearisation<System>& linear,
                                           Real span, int count, Real* increment) {
    const Real h = span / static_cast<Scalar>(count), per_h = 1 / h;
    Real* d = s.k(6);
    Real* correction = s.k(7);
    Real* right_side = s.error;
    s.system.factor(per_h, linear.jacobian, linear.factors);
    WARPBIO_ASSIGN(i, s.system.states, right_side[i],
                   s.system.timed ? s.slope0[i] + h * linear.time_slope[i] : s.slope0[i]);
    s.system.solve(linear.factors, right_side, d);
    WARPBIO_ASSIGN(i, s.system.states, increment[i], d[i]);
    for (int k = 1; k <= count; ++k) {
      WARPBIO_ASSIGN(i, s.system.states, s.argument[i], s.y0[i] + increment[i]);
      s.system.rates(s.t + static_cast<Scalar>(k) * h, s.argument, s.c, right_side);
      WARPBIO_ASSIGN(i, s.system.states, right_side[i],
                     subtract_product(per_h, d[i], right_side[i]));
      s.system.solve(linear.factors, right_side, correction);
      WARPBIO_ASSIGN(i, s.system.states, d[i], d[i] + 2 * correction[i]);
      WARPBIO_ASSIGN(i, s.system.states, increment[i],
                     increment[i] + (k < count ? d[i] : correction[i]));
    }
  }

  int columns_;
};

}  // namespace warpbio::ode
