// Single-precision functions for samplers, good to a few parts in 1e7 and without special cases. On
// the device they are hardware instructions. On the host they have no branch and call no library,
// so that a loop over them vectorises.
#pragma once

#include <warpbio/portable.h>

namespace warpbio::fast {

template <class T>
WARPBIO_INLINE T polynomial(T, T constant) {
  return constant;
}

// Coefficients in rising powers of x.
template <class T, class... Rest>
WARPBIO_INLINE T polynomial(T x, T constant, Rest... rest) {
  return polynomial<T>(x, rest...) * x + constant;
}

#ifdef __CUDA_ARCH__

WARPBIO_INLINE u32 bits_of(float x) { return __float_as_uint(x); }
WARPBIO_INLINE u64 bits_of(double x) { return __double_as_longlong(x); }

template <class T>
WARPBIO_INLINE T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

// The intrinsics would add instructions for subnormal numbers, which never occur here.
#define WARPBIO_APPROXIMATE(name, instruction)                     \
  WARPBIO_INLINE float name(float x) {                             \
    asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x)); \
    return x;                                                      \
  }
WARPBIO_APPROXIMATE(reciprocal, "rcp")
WARPBIO_APPROXIMATE(inverse_sqrt, "rsqrt")
WARPBIO_APPROXIMATE(log2, "lg2")
WARPBIO_APPROXIMATE(exp2, "ex2")
#undef WARPBIO_APPROXIMATE

#else

WARPBIO_INLINE u32 bits_of(float x) { return bit_cast<u32>(x); }
WARPBIO_INLINE u64 bits_of(double x) { return bit_cast<u64>(x); }

// GCC turns `?:` on floating-point results into a branch, lest they trap.
template <class T>
WARPBIO_INLINE T select(bool condition, T yes, T no) {
  const auto mask = -static_cast<decltype(bits_of(yes))>(condition);
  return bit_cast<T>((bits_of(yes) & mask) | (bits_of(no) & ~mask));
}

WARPBIO_INLINE float reciprocal(float x) { return 1 / x; }

// Three Newton steps from a guess that halves and negates the exponent.
WARPBIO_INLINE float inverse_sqrt(float x) {
  const float half = 0.5f * x;
  float y = bit_cast<float>(0x5F376000u - (bits_of(x) >> 1));
  y *= 1.5f - half * y * y;
  y *= 1.5f - half * y * y;
  return y + y * (0.5f - half * y * y);
}

// The series of atanh, on a mantissa between sqrt(1/2) and sqrt(2).
WARPBIO_INLINE float log2(float x) {
  const i32 exponent = i32(bits_of(x) - 0x3F3504F3u) >> 23;
  const float mantissa = bit_cast<float>(bits_of(x) - (u32(exponent) << 23));
  const float z = (mantissa - 1) / (mantissa + 1);
  return exponent + 2.88539008f * z * polynomial(z * z, 1.f, 1.f / 3, 1.f / 5, 1.f / 7, 1.f / 9);
}

// For |x| < 126.
WARPBIO_INLINE float exp2(float x) {
  const float shifted = x + 0x1.8p23f;  // the nearest integer, in the low bits
  const float r = 0.693147181f * (x - (shifted - 0x1.8p23f));
  const float power =
      polynomial(r, 1.f, 1.f, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
  return bit_cast<float>(bits_of(power) + (bits_of(shifted) << 23));
}

#endif

// value() if the condition holds. The device branches, and so skips it if no lane of a warp needs
// it.
template <class Value>
WARPBIO_INLINE float if_else_zero(bool condition, const Value& value) {
#ifdef __CUDA_ARCH__
  return condition ? value() : 0.f;
#else
  return select(condition, value(), 0.f);
#endif
}

// The stages of normal_quantile(), apart so that SIMD code can run each over many lanes. With
// u = (bits + 1/2) / 2^32 and depth = -log(4u(1 - u)), the quantile is 2u - 1 times a smooth
// function of the depth, fitted by least squares: to 3e-7 within 3.2 standard deviations, to 2e-6
// beyond.
namespace normal {

inline constexpr float kOuterDepth = 6;

// 2 min(u, 1 - u), taken from the integer so that both tails keep their precision.
WARPBIO_INLINE float tails(u32 bits) {
  return float(i32(bits ^ u32(i32(bits) >> 31))) * 0x1p-31f + 0x1p-32f;
}

WARPBIO_INLINE float centred(u32 bits) {
  return select(i32(bits) < 0, 1 - tails(bits), tails(bits) - 1);
}

WARPBIO_INLINE float depth(u32 bits) {
  return -0.693147181f * log2(tails(bits) * (2 - tails(bits)));
}

WARPBIO_INLINE float inner_ratio(float depth) {
  return polynomial(depth - 3, 2.29603521f, 0.341716723f, -8.1154918e-3f, -1.18214303e-3f,
                    2.76397325e-4f, -1.8138548e-5f, -2.65776669e-6f, 6.58767277e-7f, -6.6014706e-9f,
                    -8.95854906e-9f);
}

WARPBIO_INLINE float outer_ratio(float depth) {
  return polynomial(depth * inverse_sqrt(depth) - 3.5f, 4.71708828f, 1.42463419f, 4.65865375e-3f,
                    -2.90500201e-3f, 1.43462169e-3f, -1.00573324e-3f, 7.86695919e-4f,
                    -2.80923212e-4f);
}

}  // namespace normal

WARPBIO_INLINE float normal_quantile(u32 bits) {
  const float depth = normal::depth(bits);
  float ratio = normal::inner_ratio(depth);
  if (depth > normal::kOuterDepth) ratio = normal::outer_ratio(depth);
  return ratio * normal::centred(bits);
}

}  // namespace warpbio::fast
