// Logarithms beyond double precision, and the exponential of one. Without them a result of size
// exp(-700) would inherit 700 times the rounding error of its exponent.
#pragma once

#include "scalar.h"

namespace warpbio::beta_math {

// c0 + c1 x + c2 x^2 + ...
template <class V>
WARPBIO_INLINE V polynomial(const V&, double c0) {
  return V(c0);
}

template <class V, class... Rest>
WARPBIO_INLINE V polynomial(const V& x, double c0, Rest... rest) {
  return polynomial(x, rest...) * x + c0;
}

template <class V>
WARPBIO_INLINE V clamp_to(const V& x, const V& low, const V& high) {
  return at_most(at_least(x, low), high);
}

// k log(2) for a whole number k. The high part has 32 bits, so its product is exact, and the low
// part is not small enough for anything but a sum.
template <class V>
WARPBIO_INLINE DoubleDouble<V> times_log_two(const V& k) {
  return {k * 0x1.62e42feep-1, k * 0x1.a39ef35793c76p-33};
}

// (atanh(s) - s - s^3 / 3) / s^5 as a function of z = s^2, for |s| < 0.172.
template <class V>
WARPBIO_INLINE V atanh_remainder(const V& z) {
  return polynomial(z, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19,
                    1.0 / 21, 1.0 / 23, 1.0 / 25);
}

// log(2^k (1 + u)) for 1 + u within a factor of sqrt(2) from 1, as 2 atanh(u / (2 + u)). The error
// is about 1e-20 at the ends of that range and falls with u^5.
template <class V>
WARPBIO_HD inline DoubleDouble<V> log_reduced(const V& k, const DoubleDouble<V>& u) {
  const DoubleDouble<V> two_plus = fast_two_sum(V(2.0), u.high);
  const DoubleDouble<V> s = u / DoubleDouble<V>{two_plus.high, two_plus.low + u.low};
  const DoubleDouble<V> z = two_product(s.high, s.high);
  const DoubleDouble<V> series = fast_two_sum(V(1.0 / 3), z.high * atanh_remainder(z.high));
  const DoubleDouble<V> cubic =
      z * s.high * DoubleDouble<V>{series.high, series.low + 0x1.5555555555555p-56};
  const DoubleDouble<V> half = fast_two_sum(s.high, cubic.high);
  const V half_low = half.low + cubic.low + s.low * polynomial(z.high, 1.0, 1.0, 1.0);
  return times_log_two(k) + DoubleDouble<V>{2.0 * half.high, 2.0 * half_low};
}

// log(x 2^shift) for x > 0. `excess` is x 2^shift - 1 and is used when that is small, where the
// caller can know it to more digits than x holds.
template <class V>
WARPBIO_INLINE DoubleDouble<V> precise_log(const DoubleDouble<V>& x, const DoubleDouble<V>& excess,
                                           const V& shift = V(0.0)) {
  const V k = binary_exponent(x.high * 1.4142135623730951);
  const DoubleDouble<V> u =
      fast_two_sum(times_power_of_two(x.high, -k) - 1.0, times_power_of_two(x.low, -k));
  return log_reduced(k + shift, choose(k + shift == 0.0, excess, u));
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> precise_log(const DoubleDouble<V>& x) {
  return precise_log(x, fast_two_sum(x.high - 1.0, x.low));
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> precise_log1p(const DoubleDouble<V>& u) {
  return precise_log(u + V(1.0), u);
}

template <class V>
WARPBIO_INLINE V plain_log(const V& x) {
  return precise_log(to_double_double(x)).high;
}

// A positive number as significand * 2^power.
template <class V>
struct Binary {
  V significand, power;
};

template <class V>
WARPBIO_INLINE Binary<V> to_binary(const V& x) {
  const V power = binary_exponent(x);
  return {times_power_of_two(x, -power), power};
}

// exp(x) as 2^power (1 + excess).
template <class V>
struct Exponential {
  V power, excess;
};

// For |x| <= 1400.
template <class V>
WARPBIO_INLINE Exponential<V> split_exp(const DoubleDouble<V>& x) {
  constexpr double kRounder = 0x1.8p52;
  const V k = (x.high * 1.4426950408889634 + kRounder) - kRounder;
  const DoubleDouble<V> whole = times_log_two(k);
  const V r = (x.high - whole.high) + (x.low - whole.low), r2 = r * r;
  const V even =
      polynomial(r2, 1.0 / 2, 1.0 / 24, 1.0 / 720, 1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600);
  const V odd = polynomial(r2, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800,
                           1.0 / 6227020800);
  return {k, r + r2 * (even + r * odd)};
}

// factor * exp(exponent), which neither underflows nor overflows until it is expanded.
template <class V>
struct Scaled {
  V factor;
  DoubleDouble<V> exponent;
};

template <class V>
struct Expanded {
  V value;
  V complement;  // 1 - value; to full relative precision if the factor was 1
};

template <class V>
WARPBIO_HD inline Expanded<V> expand(const Scaled<V>& x) {
  const V bounded = clamp_to(x.exponent.high, V(-1400.0), V(1400.0));
  const Exponential<V> e = split_exp(
      DoubleDouble<V>{bounded, choose(bounded == x.exponent.high, x.exponent.low, V(0.0))});
  const V lead = times_power_of_two(x.factor, e.power);
  return {times_power_of_two(x.factor + x.factor * e.excess, e.power),
          (1.0 - lead) - lead * e.excess};
}

template <class V>
WARPBIO_INLINE Expanded<V> precise_exp(const DoubleDouble<V>& x) {
  return expand(Scaled<V>{V(1.0), x});
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> precise_log(const Scaled<V>& x) {
  return x.exponent + precise_log(to_double_double(x.factor));
}

}  // namespace warpbio::beta_math
