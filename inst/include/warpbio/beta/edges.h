// The cases that need no numerical method: NaN, invalid arguments, the ends of the support, and the
// point masses that zero and infinite shapes stand for. The conventions are those of R 4.2.
#pragma once

#include "scalar.h"

namespace warpbio::beta_math {

// Beyond this, a shape times a logarithm could overflow; the distribution counts as a point mass.
constexpr double kLargestShape = 1e300;

template <class V>
WARPBIO_INLINE Mask<V> regular_shapes(const V& a, const V& b) {
  return a > 0.0 && a <= kLargestShape && b > 0.0 && b <= kLargestShape;
}

// Whether x, or exp(x) if `logged`, lies strictly between 0 and 1.
template <class V>
WARPBIO_INLINE Mask<V> inside(const V& x, bool logged = false) {
  return x > (logged ? -infinity() : 0.0) && x < (logged ? 0.0 : 1.0);
}

WARPBIO_INLINE bool invalid(double x, double a, double b) { return !(x == x && a >= 0 && b >= 0); }

// Where the mass lies for irregular shapes, unless both are zero: then half lies at each end.
WARPBIO_INLINE double point_mass(double a, double b) { return a == b ? 0.5 : 1 / (1 + b / a); }

WARPBIO_HD inline double limiting_density(double x, double a, double b, bool logged) {
  if (invalid(x, a, b)) return not_a_number();
  double value = 0;
  if (!regular_shapes(a, b)) {
    if (a + b == 0 ? x == 0 || x == 1 : x == point_mass(a, b)) value = infinity();
  } else if (x == 0 || x == 1) {
    const double near = x == 0 ? a : b, far = x == 0 ? b : a;
    if (near <= 1) value = near < 1 ? infinity() : far;
  }
  return logged ? log(value) : value;
}

WARPBIO_HD inline double limiting_probability(double x, double a, double b, bool lower_tail,
                                              bool logged) {
  if (invalid(x, a, b)) return not_a_number();
  double lower = x >= 1 ? 1 : 0;
  if (inside(x)) lower = x >= point_mass(a, b) ? 1 : 0;
  // R 4.2 does not count a mass at 1, even for x >= 1.
  if (x > 0 && (b == 0 || (a == infinity() && b < a))) lower = a == 0 ? 0.5 : 0;
  const double value = lower_tail ? lower : 1 - lower;
  return logged ? log(value) : value;
}

WARPBIO_HD inline double limiting_quantile(double p, double a, double b, bool lower_tail,
                                           bool logged) {
  const double never = logged ? -infinity() : 0, always = logged ? 0 : 1;
  if (invalid(p, a, b) || p < never || p > always) return not_a_number();
  if (p == never || p == always) return (p == always) == lower_tail ? 1 : 0;
  if (a + b > 0) return point_mass(a, b);
  // R does not look at the tail here.
  const double half = logged ? -0.6931471805599453 : 0.5;
  return p < half ? 0 : p > half ? 1 : 0.5;
}

}  // namespace warpbio::beta_math
