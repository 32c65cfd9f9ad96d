// The operations in which the beta maths is written, for plain doubles.
//
// The maths is templated on a number type V and never branches on a value, only on any(mask), so
// that a SIMD type which offers these same operations runs the same source.
#pragma once

#include "../double_double.h"

namespace warpbio::beta_math {

// What comparing two V gives.
template <class V>
using Mask = decltype(V() < V());

WARPBIO_INLINE u64 to_bits(double x) { return bit_cast<u64>(x); }
WARPBIO_INLINE double from_bits(u64 bits) { return bit_cast<double>(bits); }

WARPBIO_INLINE double infinity() { return from_bits(0x7ff0000000000000); }
WARPBIO_INLINE double not_a_number() { return from_bits(0x7ff8000000000000); }

WARPBIO_INLINE bool any(bool mask) { return mask; }
WARPBIO_INLINE double choose(bool mask, double yes, double no) { return mask ? yes : no; }
WARPBIO_INLINE double magnitude(double x) { return fabs(x); }
WARPBIO_INLINE double root(double x) { return sqrt(x); }

// Both give `bound` if x is NaN.
WARPBIO_INLINE double at_most(double x, double bound) { return x < bound ? x : bound; }
WARPBIO_INLINE double at_least(double x, double bound) { return x > bound ? x : bound; }

template <class V>
WARPBIO_INLINE DoubleDouble<V> choose(const Mask<V>& mask, const DoubleDouble<V>& yes,
                                      const DoubleDouble<V>& no) {
  return {choose(mask, yes.high, no.high), choose(mask, yes.low, no.low)};
}

// floor(log2(x)) for x > 0, subnormal numbers included.
WARPBIO_INLINE double binary_exponent(double x) {
  const bool small = x < 0x1p-1000;
  return static_cast<int>(to_bits(small ? x * 0x1p100 : x) >> 52) - (small ? 1123 : 1023);
}

// x * 2^k for a whole number k with |k| <= 2040.
WARPBIO_INLINE double times_power_of_two(double x, double k) {
  const int whole = static_cast<int>(at_least(k, -2040.0)), half = whole / 2;
  return x * from_bits(static_cast<u64>(half + 1023) << 52) *
         from_bits(static_cast<u64>(whole - half + 1023) << 52);
}

}  // namespace warpbio::beta_math
