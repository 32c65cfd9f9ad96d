// The tails. One of the two is computed directly, in such a way that the other follows from it
// without loss. The three methods below all give the lower tail; the upper one is the lower tail of
// 1 - x with the shapes exchanged.
#pragma once

#include "density.h"

namespace warpbio::beta_math {

// A series or fraction stops at the first term below this share of its sum. Those that shrink
// slowest leave about five times their last term behind.
constexpr double kLastTerm = 0x1p-55;

// The power term over the tail is also the derivative of log(tail) by logit(x). It and its own
// logarithmic derivative come free, and steer the search for a quantile.
template <class V>
struct Derivatives {
  V slope, curvature;
};

template <class V>
WARPBIO_INLINE Derivatives<V> choose(const Mask<V>& mask, const Derivatives<V>& yes,
                                     const Derivatives<V>& no) {
  return {choose(mask, yes.slope, no.slope), choose(mask, yes.curvature, no.curvature)};
}

// The continued fraction of DiDonato and Morris (1992, ACM TOMS 18), for a >= 1 and x below the
// mean. It takes x through lambda, which is what keeps it from cancelling at large shapes. Summing
// the differences of its convergents keeps the rounding errors of late terms small.
template <class V>
WARPBIO_HD inline Derivatives<V> continued_fraction(const V& x, const V& y, const V& lambda,
                                                    const V& a, const V& b, Mask<V> active) {
  constexpr int kMostTerms = 500;  // about 100 are the most ever needed
  const V first_inverse = 1.0 / (a + 1.0), lambda1 = lambda + 1.0, y1 = y + 1.0, sum = a + b;
  const V head = a * first_inverse * lambda1;
  V inverse = first_inverse, share = a * inverse;  // 1 and a + m - 1, over a + 2m - 1
  V ratio = 0.0, term = -1.0, rest = 0.0;
  for (int step = 1; step <= kMostTerms && any(active); ++step) {
    const double m = step;
    const V common = (b - m) * x * inverse * m;
    const V numerator = share * ((sum + (m - 1)) * x) * common;
    inverse = 1.0 / (a + (2 * m + 1));
    share = (a + m) * inverse;
    const V carried = numerator * ratio;
    ratio = 1.0 / (m + common + share * (lambda1 + m * y1) + carried);
    term = choose(active, step == 1 ? numerator * ratio : -carried * ratio * term, V(0.0));
    rest = rest + term;
    active = magnitude(term) > kLastTerm * (head + rest);
  }
  return {head + rest, -sum * x * first_inverse - rest};
}

// 2 (u - log(1 + u)) / u^2 for small u.
template <class V>
WARPBIO_INLINE V deviance_ratio(const V& u) {
  const V r = 1.0 / (2.0 + u), s = u * r, z = s * s;
  return 2.0 * r * (1.0 - 2.0 * r * s * (1.0 / 3 + z * atanh_remainder(z)));
}

// Near the mean the fraction needs ever more terms as the shapes grow.
constexpr double kUniformShape = 400, kUniformDeviations = 3;

// A uniform asymptotic expansion for that region. In the variable z whose square is the deviance,
// the integrand is exp(-z^2 / 2) f(z), where f = z / w, and w = lambda / sigma solves
// w w' = z (1 + skew w - w^2 / (a + b)). The power series of f is integrated term by term.
template <class V>
WARPBIO_HD inline Derivatives<V> uniform_expansion(const V& lambda, const V& a, const V& b) {
  constexpr int kTerms = 14;
  const V over_a = 1.0 / a, over_b = 1.0 / b, over_sum = 1.0 / (a + b);
  const V sigma = root(a * over_sum * b), skew = sigma * (over_b - over_a);
  const V z = lambda * root(deviance_ratio(-lambda * over_a) * over_a +
                            deviance_ratio(lambda * over_b) * over_b);
  V g[kTerms], f[kTerms];  // the series of w / z and of its reciprocal
  g[0] = f[0] = 1.0;
  V square[2] = {0.0, 1.0};             // the two latest coefficients of g^2
  V moment[2] = {0.0, mills_ratio(z)};  // and tail moments, over exp(-z^2 / 2)
  V power = 1.0, corrections = 0.0;
  const V leading = moment[1];
  for (int n = 1; n < kTerms; ++n) {
    const V next_square = (skew * g[n - 1] - over_sum * square[0]) * (2.0 / (n + 2));
    V cross = 0.0, mixed = 0.0;
    for (int i = 1; i < n; ++i) {
      cross = cross + g[i] * g[n - i];
      mixed = mixed + g[i] * f[n - i];
    }
    g[n] = 0.5 * (next_square - cross);
    f[n] = -(g[n] + mixed);
    const V next_moment = power + (n - 1.0) * moment[0];
    corrections = corrections + f[n] * next_moment;
    power = power * z;
    square[0] = square[1], square[1] = next_square;
    moment[0] = moment[1], moment[1] = next_moment;
  }
  const V slope = sigma / (leading + corrections);
  return {slope, lambda - slope};
}

// The logarithm of the tail from its power series (DLMF 8.17.7), for a < 1 and x max(b, 1) < 1 - x.
// Here the tail can be within 1e-300 of one, so every part has an error proportional to a.
template <class V>
WARPBIO_HD inline DoubleDouble<V> log_tail_series(const DoubleDouble<V>& x,
                                                  const DoubleDouble<V>& gap, const Shape<V>& a,
                                                  const Shape<V>& b, Mask<V> active) {
  constexpr int kMostTerms = 60;  // each term is at most half of the one before
  const V first = (1.0 - b.value) * x.high;
  V power = first, rest = 0.0;
  for (int step = 2; step <= kMostTerms && any(active); ++step) {
    const double n = step;
    power = choose(active, power * ((n - b.value) * x.high * (1 / n)), V(0.0));
    const V term = power / (a.value + n);
    rest = rest + term;
    active = magnitude(term) > 0.25 * kLastTerm;
  }
  const DoubleDouble<V> series = (two_sum(V(1.0), -b.value) * x * a.inverse + rest) * a.value;

  // b / (a + b), scaled so that neither subnormal shapes nor their ratio lose digits.
  const Binary<V> own = to_binary(b.value);
  const V power_of_sum = binary_exponent(a.value + b.value);
  const V a_scaled = times_power_of_two(a.value, -power_of_sum);
  const DoubleDouble<V> sum = two_sum(a_scaled, times_power_of_two(b.value, -power_of_sum));
  const DoubleDouble<V> log_share =
      precise_log(to_double_double(own.significand) / sum, to_double_double(-a_scaled) / sum,
                  own.power - power_of_sum);

  // (b + 1/2) log(1 + a / B), where a / B could underflow.
  const DoubleDouble<V> ratio = b.inverse * a.value, weight = two_sum(b.value, V(0.5));
  const DoubleDouble<V> growth =
      choose(ratio.high < 1e-100, b.inverse * weight * a.value, precise_log1p(ratio) * weight);

  const V errors = stirling_error_change(b.value, a.value) - stirling_error_change(V(0.0), a.value);
  const DoubleDouble<V> total = log_power(a, x, gap) + growth -
                                precise_log1p(to_double_double(a.value)) * V(0.5) + errors +
                                precise_log1p(series) + log_share;
  // A subnormal a leaves the parts so few digits that their sum can have the wrong sign.
  return choose(total.high < 0.0, total, to_double_double(V(-0.0)));
}

template <class V>
struct Tail {
  Mask<V> upper;  // which one it is
  Scaled<V> probability;
  Derivatives<V> derivatives;  // by logit(1 - x) for an upper tail
};

// For 0 < x < 1. Only the lanes in `wanted` are sure to converge.
template <class V>
WARPBIO_HD inline Tail<V> direct_tail(const V& argument, const Shapes<V>& shapes,
                                      const Mask<V>& wanted) {
  const Point<V> point = make_point(argument, shapes);
  // The sides meet at the mean of the shapes raised to at least 1.
  const V a_shortfall = at_least(1.0 - shapes.a.value, V(0.0));
  const V b_shortfall = at_least(1.0 - shapes.b.value, V(0.0));
  const Mask<V> upper = point.lambda.high + a_shortfall * point.y.high < b_shortfall * argument;
  const Shape<V> a = choose(upper, shapes.b, shapes.a), b = choose(upper, shapes.a, shapes.b);
  const DoubleDouble<V> x = choose(upper, point.y, point.x), y = choose(upper, point.x, point.y);
  const DoubleDouble<V> lambda = choose(upper, -point.lambda, point.lambda);

  const Mask<V> by_series = wanted && a.value < 1.0;
  const V deviations = lambda.high * (1 / kUniformDeviations);
  const Mask<V> by_expansion = wanted && at_most(a.value, b.value) >= kUniformShape &&
                               deviations * (deviations / a.value + deviations / b.value) < 1.0;
  const Mask<V> by_fraction = wanted && !by_series && !by_expansion;

  Derivatives<V> derivatives =
      continued_fraction(x.high, y.high, lambda.high, a.value, b.value, by_fraction);
  if (any(by_expansion)) {
    derivatives =
        choose(by_expansion, uniform_expansion(lambda.high, a.value, b.value), derivatives);
  }
  const Scaled<V> term = power_term(point, shapes);
  Scaled<V> tail = {term.factor / derivatives.slope, term.exponent};
  if (any(by_series)) {
    const DoubleDouble<V> exponent = log_tail_series(x, -lambda - y, a, b, by_series);
    const V slope = expand(Scaled<V>{term.factor, term.exponent - exponent}).value;
    derivatives = choose(by_series, Derivatives<V>{slope, lambda.high - slope}, derivatives);
    tail = {choose(by_series, V(1.0), tail.factor), choose(by_series, exponent, tail.exponent)};
  }
  return {upper, tail, derivatives};
}

// log(1 - value).
template <class V>
WARPBIO_INLINE V log_complement(const Expanded<V>& p) {
  return precise_log(to_double_double(at_least(p.complement, V(0x1p-1074))),
                     to_double_double(-p.value))
      .high;
}

// For 0 < x < 1.
template <class V>
WARPBIO_HD inline V probability(const V& x, const Shapes<V>& shapes, bool lower_tail, bool logged) {
  const Tail<V> tail = direct_tail(x, shapes, x > 0.0);
  const Mask<V> direct = lower_tail ? !tail.upper : tail.upper;
  const Expanded<V> p = expand(tail.probability);
  if (!logged) return choose(direct, p.value, p.complement);
  return choose(direct, precise_log(tail.probability).high, log_complement(p));
}

}  // namespace warpbio::beta_math
