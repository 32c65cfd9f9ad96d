// The power term x^a y^b / B(a, b), y = 1 - x, on which the density and both tails rest.
//
// With A = a + 1, B = b + 1, C = a + b + 1 and Stirling's error d, it equals
//   (a b / (a + b)) sqrt(C / (A B)) (x C / A)^a (y C / B)^b exp(d(1) + d(C) - d(A) - d(B)).
// This one form serves all shapes: the shift by 1 keeps d small and smooth for tiny shapes, and for
// large ones the powers are centred on the mean, so that their logarithms do not cancel.
#pragma once

#include "coefficients.h"

namespace warpbio::beta_math {

template <class V>
struct Shape {
  V value;                  // a
  DoubleDouble<V> inverse;  // 1 / A
  DoubleDouble<V> scale;    // C / A
};

template <class V>
WARPBIO_INLINE Shape<V> choose(const Mask<V>& mask, const Shape<V>& yes, const Shape<V>& no) {
  return {choose(mask, yes.value, no.value), choose(mask, yes.inverse, no.inverse),
          choose(mask, yes.scale, no.scale)};
}

// All that depends on the shapes alone.
template <class V>
struct Shapes {
  Shape<V> a, b;
  Scaled<V> constant;  // the power term without its two powers
};

template <class V>
WARPBIO_INLINE Shape<V> make_shape(const V& shape, const V& other) {
  const DoubleDouble<V> inverse = to_double_double(V(1.0)) / two_sum(shape, V(1.0));
  return {shape, inverse, inverse * other + V(1.0)};
}

template <class V>
WARPBIO_HD inline Shapes<V> make_shapes(const V& a, const V& b) {
  constexpr double kStirlingErrorOfOne = 0.08106146679532726;
  const V sum = a + b, small = at_most(a, b), large = at_least(a, b);
  const Binary<V> lead = to_binary(small);
  const Binary<V> factor = to_binary(lead.significand * (large / sum) *
                                     root((1.0 + small / (large + 1.0)) / (small + 1.0)));
  const V errors =
      (kStirlingErrorOfOne - stirling_error(small)) + (stirling_error(sum) - stirling_error(large));
  return {make_shape(a, b),
          make_shape(b, a),
          {factor.significand, times_log_two(lead.power + factor.power) + errors}};
}

template <class V>
struct Point {
  DoubleDouble<V> x, y;    // both exact
  DoubleDouble<V> lambda;  // a - (a + b) x: positive below the mean
};

template <class V>
WARPBIO_INLINE Point<V> make_point(const V& x, const Shapes<V>& shapes) {
  const DoubleDouble<V> sum = two_sum(shapes.a.value, shapes.b.value);
  const DoubleDouble<V> main = two_product(sum.high, x);
  return {to_double_double(x), fast_two_sum(V(1.0), -x),
          two_sum(shapes.a.value, -main.high) + -main.low - two_product(sum.low, x)};
}

// a log(x C / A), given x C - A as `gap`.
template <class V>
WARPBIO_INLINE DoubleDouble<V> log_power(const Shape<V>& a, const DoubleDouble<V>& x,
                                         const DoubleDouble<V>& gap) {
  // A product near the underflow threshold would lose its low part.
  const Mask<V> tiny = x.high < 0x1p-900;
  const DoubleDouble<V> rescaled = {x.high * choose(tiny, V(0x1p200), V(1.0)), x.low};
  return precise_log(rescaled * a.scale, gap * a.inverse, choose(tiny, V(-200.0), V(0.0))) *
         a.value;
}

template <class V>
WARPBIO_HD inline Scaled<V> power_term(const Point<V>& point, const Shapes<V>& shapes) {
  return {shapes.constant.factor, log_power(shapes.a, point.x, -point.lambda - point.y) +
                                      log_power(shapes.b, point.y, point.lambda - point.x) +
                                      shapes.constant.exponent};
}

// For 0 < x < 1.
template <class V>
WARPBIO_HD inline V density(const V& x, const Shapes<V>& shapes, bool logged) {
  const Scaled<V> term = power_term(make_point(x, shapes), shapes);
  const Binary<V> divisor = to_binary(x);
  const Scaled<V> result = {term.factor / (divisor.significand * (1.0 - x)),
                            term.exponent - times_log_two(divisor.power)};
  return logged ? precise_log(result).high : expand(result).value;
}

}  // namespace warpbio::beta_math
