// The quantile, as the root of log(smaller tail) - log(target) in t = logit(x). That function is
// concave for all shapes, and tends to a line or an exponential in the tails.
#pragma once

#include "tail.h"

namespace warpbio::beta_math {

// The doubles next to 0 and 1.
constexpr double kFirstInside = 0x1p-1074, kLastInside = 1 - 0x1p-53;

// With a shape of 1e-8, an error of 1e-16 in p moves x by 1e-8, hence the double-doubles.
template <class V>
struct Target {
  Mask<V> upper;  // whether the smaller tail is the upper one
  DoubleDouble<V> log_small, log_large;
};

template <class V>
WARPBIO_HD inline Target<V> make_target(const V& p, bool lower_tail, bool logged) {
  DoubleDouble<V> log_given = to_double_double(p), other = fast_two_sum(V(1.0), -p);
  if (logged) {
    const Expanded<V> rough = precise_exp(log_given);
    const Mask<V> small = rough.value < 0.5;
    const DoubleDouble<V> given =
        choose(small, to_double_double(at_least(rough.value, V(kFirstInside))),
               fast_two_sum(V(1.0), -rough.complement));
    other = choose(small, fast_two_sum(V(1.0), -rough.value), to_double_double(rough.complement)) +
            rough.value * (precise_log(given) - log_given).high;
  } else {
    log_given = precise_log(to_double_double(p));
  }
  const DoubleDouble<V> log_other = precise_log(other);
  const Mask<V> given_is_small = log_given.high < log_other.high;
  return {lower_tail ? !given_is_small : given_is_small,
          choose(given_is_small, log_given, log_other),
          choose(given_is_small, log_other, log_given)};
}

// The number whose logit is logit(x) + step.
template <class V>
WARPBIO_HD inline V shift_logit(const V& x, const V& step) {
  const V y = 1.0 - x, growth = -precise_exp(to_double_double(step)).complement;
  const Binary<V> parts = to_binary(x);
  const Scaled<V> grown = {parts.significand, times_log_two(parts.power) + step};
  const V weight = at_most(expand(grown).value, V(1e300));
  const V nearer_end = at_most(weight, y) / (weight + y);
  return choose(magnitude(step) < 0.5, x + x * (y * growth / (1.0 + x * growth)),
                choose(weight < y, nearer_end, 1.0 - nearer_end));
}

// A Cornish-Fisher estimate of logit(x), kept between the bounds that the tails' asymptotes give.
template <class V>
WARPBIO_HD inline V first_guess(const Target<V>& target, const Shapes<V>& shapes) {
  const V a = shapes.a.value, b = shapes.b.value;
  const V log_beta = -precise_log(shapes.constant).high -
                     a * precise_log1p(shapes.a.inverse * b).high -
                     b * precise_log1p(shapes.b.inverse * a).high;
  const V log_lower = choose(target.upper, target.log_large.high, target.log_small.high);
  const V log_upper = choose(target.upper, target.log_small.high, target.log_large.high);
  const V lowest = (log_lower + plain_log(a) + log_beta) / a;
  const V highest = -(log_upper + plain_log(b) + log_beta) / b;

  // The normal quantile to 3e-3 (Abramowitz and Stegun 26.2.22).
  const V s = root(-2.0 * at_least(target.log_small.high, V(-1e300)));
  const V distance = s - polynomial(s, 2.30753, 0.27061) / polynomial(s, 1.0, 0.99229, 0.04481);
  const V z = choose(target.upper, distance, -distance);
  const V a_part = 1.0 / at_least(a - 0.5, V(0.5)), b_part = 1.0 / at_least(b - 0.5, V(0.5));
  const V deviation = root(a_part + b_part), most_skew = 0.5 * deviation * (distance + 1.0);
  const V skew = clamp_to((b_part - a_part) * (z * z - 1.0) * (1.0 / 6), -most_skew, most_skew);
  const V centre = plain_log(b_part / a_part);
  const V guess = choose(a < 1.0 && lowest < centre, lowest,
                         choose(b < 1.0 && highest > centre, highest,
                                clamp_to(centre + z * deviation + skew, lowest, highest)));
  return shift_logit(V(0.5), clamp_to(guess, V(-800.0), V(40.0)));
}

// log(tail / target) for the target's smaller tail, and its derivatives in the direction in which
// it grows.
template <class V>
struct Residual {
  V value;
  Derivatives<V> derivatives;
};

template <class V>
WARPBIO_HD inline Residual<V> residual_at(const V& x, const Target<V>& target,
                                          const Shapes<V>& shapes, const Mask<V>& wanted) {
  const Tail<V> tail = direct_tail(x, shapes, wanted);
  const DoubleDouble<V> log_tail = precise_log(tail.probability);
  const Residual<V> direct = {(log_tail - target.log_small).high, tail.derivatives};
  const Mask<V> opposite = wanted && tail.upper != target.upper;
  if (!any(opposite)) return direct;

  // Close to the root, the difference of the larger tails has more digits than their complements.
  const Expanded<V> p = expand(tail.probability);
  const V rough = log_complement(p) - target.log_small.high;
  const V excess = precise_exp(log_tail - target.log_large).complement *
                   precise_exp(target.log_large - target.log_small).value;
  const Mask<V> close = magnitude(rough) < 0.1 && magnitude(excess) < 0.2;
  const V value = choose(close, precise_log1p(to_double_double(excess)).high, rough);
  const V slope = tail.derivatives.slope * p.value / p.complement;
  const Derivatives<V> derivatives = {
      slope, -(tail.derivatives.curvature + tail.derivatives.slope) - slope};
  return {choose(opposite, value, direct.value), choose(opposite, derivatives, direct.derivatives)};
}

// The step to the root of the exponential with this value, slope and curvature. It converges
// cubically, like Halley's, but does not creep where the function is itself an exponential.
template <class V>
WARPBIO_INLINE V exponential_step(const Residual<V>& residual) {
  const V newton = -residual.value / residual.derivatives.slope;
  const V w = clamp_to(residual.derivatives.curvature * newton, V(-0.999), V(1e300));
  return newton *
         choose(magnitude(w) < 1e-100, V(1.0), precise_log1p(to_double_double(w)).high / w);
}

template <class V>
WARPBIO_INLINE V logit_midpoint(const V& low, const V& high) {
  const V from = at_least(low, V(kFirstInside)), to = at_most(high, V(kLastInside));
  const V x = root(from) * root(to), y = root((1.0 - from) * (1.0 - to));
  return choose(to < 2.0 * from && 1.0 - from < 2.0 * (1.0 - to), 0.5 * (from + to), x / (x + y));
}

// For a probability strictly between 0 and 1.
template <class V>
WARPBIO_HD inline V quantile(const V& p, const Shapes<V>& shapes, bool lower_tail, bool logged) {
  // Three or four steps are usual. After kTrustedSteps, every other one halves the bracket, which
  // 70 halvings close.
  constexpr int kTrustedSteps = 16, kMostSteps = kTrustedSteps + 2 * 70;
  const Target<V> target = make_target(p, lower_tail, logged);
  V result = first_guess(target, shapes), low = 0.0, high = 1.0;
  V x = clamp_to(result, V(kFirstInside), V(kLastInside));
  Mask<V> active = x > 0.0;
  for (int count = 0; count < kMostSteps && any(active); ++count) {
    const Residual<V> residual = residual_at(x, target, shapes, active);
    const Mask<V> below = (residual.value < 0.0) != target.upper;
    low = choose(below, x, low);
    high = choose(below, high, x);

    const V step = exponential_step(residual), size = magnitude(step);
    const Mask<V> usable = size < infinity();
    const V next = shift_logit(x, clamp_to(choose(target.upper, -step, step), V(-800.0), V(800.0)));
    result = choose(active, choose(usable, clamp_to(next, low, high), x), result);

    // The error after a step is about its cube times the third derivative over the first.
    const V curvature = magnitude(residual.derivatives.curvature);
    const V third = 1.0 + curvature * (curvature + residual.derivatives.slope) +
                    (shapes.a.value + shapes.b.value) * x * (1.0 - x);
    V probe = clamp_to(next, V(kFirstInside), V(kLastInside));
    active = active && !(usable && (size * size * (size * third) < 1e-17 || probe == x));
    const Mask<V> trusted = usable && probe > low && probe < high;
    const bool forced = count >= kTrustedSteps && count % 2 == 0;
    if (forced || any(active && !trusted)) {
      const V middle = logit_midpoint(low, high);
      probe = forced ? middle : choose(trusted, probe, middle);
    }
    active = active && probe > low && probe < high;
    x = choose(active, probe, x);
  }
  return result;
}

}  // namespace warpbio::beta_math
