// Results for the arguments that the numerical kernels leave out, with R's NA told apart from NaN.
#pragma once

#include <warpbio/beta/edges.h>

#include "beta/request.h"

namespace warpbio::beta {

// R's NA is a NaN with this number in its low word.
constexpr u32 kMissingPayload = 1954;

WARPBIO_INLINE double missing_value() {
  return beta_math::from_bits(beta_math::to_bits(beta_math::infinity()) | kMissingPayload);
}

WARPBIO_INLINE bool is_missing(double x) {
  return x != x && static_cast<u32>(beta_math::to_bits(x)) == kMissingPayload;
}

// Whether R would warn "NaNs produced".
WARPBIO_INLINE bool produced_nan(double result, double x, double a, double b) {
  return result != result && x == x && a == a && b == b;
}

WARPBIO_HD inline double special_value(Request request, double x, double a, double b) {
  if (is_missing(x) || is_missing(a) || is_missing(b)) return missing_value();
  if (request.positive_shapes && !(a > 0 && b > 0)) return beta_math::not_a_number();
  if (request.positive_shapes && request.function == Function::cdf && x >= 1) a = b = 1;
  switch (request.function) {
    case Function::density:
      return beta_math::limiting_density(x, a, b, request.logged);
    case Function::cdf:
      return beta_math::limiting_probability(x, a, b, request.lower_tail, request.logged);
    default:
      return beta_math::limiting_quantile(x, a, b, request.lower_tail, request.logged);
  }
}

}  // namespace warpbio::beta
