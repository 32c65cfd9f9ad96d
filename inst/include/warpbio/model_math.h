// The functions of a model that the C library lacks, for one value. They agree with R's.
#pragma once

#include <warpbio/lanes.h>

namespace warpbio::scalar {

inline constexpr double kPi = 3.141592653589793;

// sin(pi x) and cos(pi x), exact at the multiples of 1/2.
static WARPBIO_OUTLINE inline double sinpi(double x) {
  const double reduced = x - 2 * ::rint(x / 2), size = ::fabs(reduced);  // in [-1, 1]
  return ::copysign(::sin(kPi * (size > 0.5 ? 1 - size : size)), reduced) + 0.0;
}

static WARPBIO_OUTLINE inline double cospi(double x) {
  return ::sin(kPi * (0.5 - ::fabs(x - 2 * ::rint(x / 2))));
}

// The derivative of order n + 1 of log gamma at x > 0, or at a moderate negative x: the recurrence
// up to x = 20, then the asymptotic series (Abramowitz and Stegun 6.4.6 and 6.4.11).
static WARPBIO_OUTLINE inline double polygamma_by_series(int n, double x) {
  if (!(x > -1e5)) return not_a_number<double>();
  const double factorial = ::tgamma(n + 1.0);
  double sum = 0;
  for (; x < 20; x += 1) sum += factorial * ::pow(x, -1.0 - n);
  sum += n == 0 ? -::log(x) : factorial / n * ::pow(x, -1.0 * n);
  double term = factorial / 2 * ::pow(x, -1.0 - n);
  sum += term;
  term *= (n + 1) / x;
  const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730};
  for (int k = 1; k <= 6; ++k) {
    sum += bernoulli[k - 1] * term;
    term *= (2.0 * k + n) * (2 * k + n + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return n % 2 == 0 ? -sum : sum;
}

// Digamma and trigamma are reflected from a negative x (Abramowitz and Stegun 6.3.7 and 6.4.7).
static WARPBIO_OUTLINE inline double polygamma(double x, double order) {
  const int n = static_cast<int>(order);
  if (n > 1 || x > 0) return polygamma_by_series(n, x);
  const double sine = sinpi(x), mirrored = polygamma_by_series(n, 1 - x);
  if (n == 1) return kPi * kPi / (sine * sine) - mirrored;
  return sine == 0 ? not_a_number<double>() : mirrored - kPi * cospi(x) / sine;
}

// log gamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x >= 15 (Abramowitz and Stegun 6.1.41).
static WARPBIO_INLINE double stirling_remainder(double x) {
  const double u = 1 / (x * x);
  return (1. / 12 - u * (1. / 360 - u * (1. / 1260 - u * (1. / 1680 - u * (1. / 1188))))) / x;
}

// log B(a, b). With a large argument, the leading terms of the log gammas cancel in Stirling's
// form.
static WARPBIO_OUTLINE inline double lbeta(double a, double b) {
  if (!(a >= 0 && b >= 0)) return not_a_number<double>();
  const double p = a < b ? a : b, q = a < b ? b : a;
  if (p == 0) return infinity<double>();
  if (q == infinity<double>()) return -q;
  if (q < 15) return ::lgamma(p) + ::lgamma(q) - ::lgamma(p + q);
  const double remainders = stirling_remainder(q) - stirling_remainder(p + q);
  return ::lgamma(p) + remainders + p - p * ::log(p + q) - (q - 0.5) * ::log1p(p / q);
}

// log |n (n - 1) ... (n - k + 1) / k!| for any real n and a whole k.
static WARPBIO_OUTLINE inline double lchoose(double n, double k) {
  if (n != n || k != k) return n + k;
  if (k <= 0) return k < 0 ? -infinity<double>() : 0;
  if (n < 0) n = k - n - 1;
  if (n == k) return 0;
  if (n > k - 1) return -::log1p(n) - lbeta(n - k + 1, k + 1);
  return lbeta(n + 1, k - n) + ::log(::fabs(sinpi(n)) / kPi);  // gamma(n - k + 1), reflected
}

// A binomial coefficient of at most this many factors is multiplied out.
inline constexpr int kMostChooseFactors = 30;

static WARPBIO_OUTLINE inline double choose(double n, double k) {
  if (n != n || k != k) return n + k;
  const bool whole = n == ::rint(n);
  if (whole && n >= 0 && n - k < k) k = n - k;
  if (k < 0) return 0;
  double value = 1;
  if (k <= kMostChooseFactors) {
    for (int j = 1; j <= k; ++j) value *= (n - j + 1) / j;
  } else {
    const double negative_factors = n < 0 ? k : ::fmax(0.0, k - 1 - ::floor(n));
    value = (::fmod(negative_factors, 2.0) == 0 ? 1 : -1) * ::exp(lchoose(n, k));
  }
  return whole ? ::rint(value) : value;
}

}  // namespace warpbio::scalar
