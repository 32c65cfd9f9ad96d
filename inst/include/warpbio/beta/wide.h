// Double-double arithmetic: a number as the unevaluated sum of two doubles, good to about 1e-32 of
// the operands. It relies on IEEE rounding, so it must not be compiled with -ffast-math.
#pragma once

#include "scalar.h"

#ifdef __FAST_MATH__
#error "warpbio's beta functions give wrong results under -ffast-math"
#endif

namespace warpbio::beta_math {

template <class V>
struct Wide {
  V high, low;
};

template <class V>
WARPBIO_INLINE Wide<V> widen(const V& x) {
  return {x, V(0.0)};
}

template <class V>
WARPBIO_INLINE Wide<V> exact_sum(const V& a, const V& b) {
  const V sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// The same in half the time, if |large| >= |small|.
template <class V>
WARPBIO_INLINE Wide<V> ordered_sum(const V& large, const V& small) {
  const V sum = large + small;
  return {sum, small - (sum - large)};
}

template <class V>
WARPBIO_INLINE Wide<V> exact_product(const V& a, const V& b) {
  const V product = rounded_product(a, b);
  return {product, product_error(a, b, product)};
}

template <class V>
WARPBIO_INLINE Wide<V> choose(const Mask<V>& mask, const Wide<V>& yes, const Wide<V>& no) {
  return {choose(mask, yes.high, no.high), choose(mask, yes.low, no.low)};
}

template <class V>
WARPBIO_INLINE Wide<V> operator-(const Wide<V>& a) {
  return {-a.high, -a.low};
}

template <class V>
WARPBIO_INLINE Wide<V> operator+(const Wide<V>& a, const Wide<V>& b) {
  const Wide<V> sum = exact_sum(a.high, b.high);
  return ordered_sum(sum.high, sum.low + (a.low + b.low));
}

template <class V>
WARPBIO_INLINE Wide<V> operator+(const Wide<V>& a, const V& b) {
  const Wide<V> sum = exact_sum(a.high, b);
  return ordered_sum(sum.high, sum.low + a.low);
}

template <class V>
WARPBIO_INLINE Wide<V> operator-(const Wide<V>& a, const Wide<V>& b) {
  return a + -b;
}

// Products are not renormalised: the low part may reach a few units in the high part's last place.
template <class V>
WARPBIO_INLINE Wide<V> operator*(const Wide<V>& a, const V& b) {
  const Wide<V> product = exact_product(a.high, b);
  return {product.high, product.low + a.low * b};
}

template <class V>
WARPBIO_INLINE Wide<V> operator*(const Wide<V>& a, const Wide<V>& b) {
  const Wide<V> product = exact_product(a.high, b.high);
  return {product.high, product.low + a.low * b.high + a.high * b.low};
}

// `inverse` is 1 / b.high.
template <class V>
WARPBIO_INLINE Wide<V> divide(const Wide<V>& a, const Wide<V>& b, const V& inverse) {
  const V quotient = rounded_product(a.high, inverse);
  const Wide<V> back = b * quotient;
  return {quotient, ((a.high - back.high) + (a.low - back.low)) * inverse};
}

template <class V>
WARPBIO_INLINE Wide<V> operator/(const Wide<V>& a, const Wide<V>& b) {
  return divide(a, b, 1.0 / b.high);
}

}  // namespace warpbio::beta_math
