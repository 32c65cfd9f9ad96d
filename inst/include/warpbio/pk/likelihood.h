// The log-probability of one observation, and its derivatives by the logarithm of the residual SD.
#pragma once

#include <warpbio/lane_math.h>
#include <warpbio/ode/array.h>
#include <warpbio/pk/job.h>

namespace warpbio::pk {

template <class Real>
struct Score {
  Real value, first, second;
};

inline constexpr double kHalfLogTwoPi = 0.9189385332046728;

// erfc underflows near z = -38, so the asymptotic series of Mills's ratio takes over before that
// (Abramowitz and Stegun 26.2.12).
WARPBIO_INLINE double log_normal_cdf(double z) {
  if (z > -30) return ::log(0.5 * ::erfc(-0.7071067811865476 * z));
  const double u = 1 / (z * z);
  return -0.5 * z * z - ::log(-z) - kHalfLogTwoPi + ::log1p(u * (u * (3 - 15 * u) - 1));
}

// With P = Phi(high) - Phi(low), both ends proportional to 1 / SD, and [f] = f(high) - f(low):
//   value = log P;  first = -[z phi(z)] / P;  second = [z (1 - z^2) phi(z)] / P - first^2.
static WARPBIO_OUTLINE inline Score<double> interval_score(double low, double high) {
  const bool reflect = low + high > 0;  // into the tail in which the CDF keeps its digits
  const double ends[] = {reflect ? -high : low, reflect ? -low : high};
  const double log_upper = log_normal_cdf(ends[1]);
  Score<double> score = {log_upper + ::log1p(-::exp(log_normal_cdf(ends[0]) - log_upper)), 0, 0};
  for (int side = 0; side < 2; ++side) {
    const double z = ends[side];
    if (!lanes::finite(z)) continue;
    const double term = (2 * side - 1) * z * ::exp(-0.5 * z * z - kHalfLogTwoPi - score.value);
    score.first -= term;
    score.second += term * (1 - z * z);
  }
  score.second -= score.first * score.first;
  return score;
}

// For the standardised residual z, a density gives -z^2 / 2 - log SD, without its constant.
template <class Real>
WARPBIO_INLINE Score<Real> observation_score(const Record& record, const Real* measure) {
  const Real mean = measure[kPrediction], precision = 1 / measure[kSd];
  const Real high = (record.upper - mean) * precision;
  if (record.lower == record.upper) {
    return {-0.5 * high * high - measure[kLogSd], high * high - 1, -2 * high * high};
  }
  // An open end stays open where the mean is infinite too, as the logarithm of 0 is.
  const Real low = (record.lower - mean) * precision;
  Score<Real> score{};
  for (int l = 0; l < kLanes<Real>; ++l) {
    const Score<double> one =
        interval_score(lanes::finite(record.lower) ? lane(low, l) : record.lower,
                       lanes::finite(record.upper) ? lane(high, l) : record.upper);
    set_lane(score.value, l, one.value);
    set_lane(score.first, l, one.first);
    set_lane(score.second, l, one.second);
  }
  return score;
}

// Adds an observation to the log-likelihood and its derivatives by the residual parameters.
template <class Real, class Size>
WARPBIO_INLINE void add_observation(const Record& record, const Real* measure, Size residuals,
                                    Real* terms) {
  const Score<Real> score = observation_score(record, measure);
  const double weight = record.weight;
  const Real* slope = measure + kLogSd + 1;
  // A censored value is certain where the SD is 0, and the SD's derivatives mean nothing there.
  const MaskOf<Real> varies = measure[kSd] > 0;
  terms[0] += weight * score.value;
  WARPBIO_EACH(i, residuals) {
    terms[1 + i] += varies ? weight * score.first * slope[i] : Real{};
    WARPBIO_EACH(j, i + 1) {
      const int at = residuals + i * (i + 1) / 2 + j;
      const Real second_derivative = score.second * slope[i] * slope[j] + score.first * slope[at];
      terms[1 + at] += varies ? weight * second_derivative : Real{};
    }
  }
}

}  // namespace warpbio::pk
