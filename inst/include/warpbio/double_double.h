// Double-double arithmetic (Dekker 1971): a number as the unevaluated sum of two doubles, good to
// about 1e-32 of the operands. It relies on IEEE rounding. Stands alone under a host compiler, nvcc
// and NVRTC.
//
// V is double, or a SIMD type that has rounded_product() and product_error() of its own.
#pragma once

#include "portable.h"

#ifdef __FAST_MATH__
#error "warpbio's double-double arithmetic gives wrong results under -ffast-math"
#endif

#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)
#define WARPBIO_HAS_FMA 1
#else
#define WARPBIO_HAS_FMA 0
#endif

namespace warpbio {

// a * b, rounded: the compiler may not fuse it into a later sum.
WARPBIO_INLINE double rounded_product(double a, double b) {
#ifdef __CUDA_ARCH__
  return __dmul_rn(a, b);
#else
  return a * b;
#endif
}

// The bits of a double rounded to half its digits. Unlike Veltkamp's split, this cannot overflow.
template <class Bits>
WARPBIO_INLINE Bits upper_half(Bits bits) {
  return (bits + (1ULL << 26)) >> 27 << 27;
}

// Dekker's product, for processors without a fused multiply-add.
template <class T>
WARPBIO_INLINE T split_product_error(T a, T a_high, T b, T b_high, T product) {
  const T a_low = a - a_high, b_low = b - b_high;
  return (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low;
}

// a * b - product, exactly.
WARPBIO_INLINE double product_error(double a, double b, double product) {
#if WARPBIO_HAS_FMA
  return fma(a, b, -product);
#else
  return split_product_error(a, bit_cast<double>(upper_half(bit_cast<u64>(a))), b,
                             bit_cast<double>(upper_half(bit_cast<u64>(b))), product);
#endif
}

template <class V>
struct DoubleDouble {
  V high, low;
};

template <class V>
WARPBIO_INLINE DoubleDouble<V> to_double_double(const V& x) {
  return {x, V(0.0)};
}

// Knuth's TwoSum: a + b, exactly.
template <class V>
WARPBIO_INLINE DoubleDouble<V> two_sum(const V& a, const V& b) {
  const V sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// Dekker's Fast2Sum: the same in half the time, if |large| >= |small|.
template <class V>
WARPBIO_INLINE DoubleDouble<V> fast_two_sum(const V& large, const V& small) {
  const V sum = large + small;
  return {sum, small - (sum - large)};
}

// a * b, exactly.
template <class V>
WARPBIO_INLINE DoubleDouble<V> two_product(const V& a, const V& b) {
  const V product = rounded_product(a, b);
  return {product, product_error(a, b, product)};
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator-(const DoubleDouble<V>& a) {
  return {-a.high, -a.low};
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator+(const DoubleDouble<V>& a, const DoubleDouble<V>& b) {
  const DoubleDouble<V> sum = two_sum(a.high, b.high);
  return fast_two_sum(sum.high, sum.low + (a.low + b.low));
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator+(const DoubleDouble<V>& a, const V& b) {
  const DoubleDouble<V> sum = two_sum(a.high, b);
  return fast_two_sum(sum.high, sum.low + a.low);
}

template <class V>
WARPBIO_INLINE DoubleDouble<V>& operator+=(DoubleDouble<V>& a, const DoubleDouble<V>& b) {
  return a = a + b;
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator-(const DoubleDouble<V>& a, const DoubleDouble<V>& b) {
  return a + -b;
}

// Products are not renormalised: the low part may reach a few units in the high part's last place.
template <class V>
WARPBIO_INLINE DoubleDouble<V> operator*(const DoubleDouble<V>& a, const V& b) {
  const DoubleDouble<V> product = two_product(a.high, b);
  return {product.high, product.low + a.low * b};
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator*(const DoubleDouble<V>& a, const DoubleDouble<V>& b) {
  const DoubleDouble<V> product = two_product(a.high, b.high);
  return {product.high, product.low + a.low * b.high + a.high * b.low};
}

// a / b, where `inverse` is 1 / b.high.
template <class V>
WARPBIO_INLINE DoubleDouble<V> divide(const DoubleDouble<V>& a, const DoubleDouble<V>& b,
                                      const V& inverse) {
  const V quotient = rounded_product(a.high, inverse);
  const DoubleDouble<V> back = b * quotient;
  return {quotient, ((a.high - back.high) + (a.low - back.low)) * inverse};
}

template <class V>
WARPBIO_INLINE DoubleDouble<V> operator/(const DoubleDouble<V>& a, const DoubleDouble<V>& b) {
  return divide(a, b, 1.0 / b.high);
}

}  // namespace warpbio
