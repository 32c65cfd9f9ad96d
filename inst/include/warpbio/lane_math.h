// The functions that generated code calls, for every `Real` of lanes.h. A lane's result never
// depends on its neighbours.
#pragma once

#include <warpbio/model_math.h>

namespace warpbio::lanes {

// C's functions by their own names, since a model is built without the C++ library's overloads.
#define WARPBIO_LANEWISE(name)                                   \
  template <class Real, class... More>                           \
  WARPBIO_INLINE Real name(Real x, More... more) {               \
    for (int i = 0; i < kLanes<Real>; ++i) {                     \
      if constexpr (kSingle<Real>) {                             \
        set_lane(x, i, ::name##f(lane(x, i), lane(more, i)...)); \
      } else {                                                   \
        set_lane(x, i, ::name(lane(x, i), lane(more, i)...));    \
      }                                                          \
    }                                                            \
    return x;                                                    \
  }
WARPBIO_LANEWISE(exp)
WARPBIO_LANEWISE(expm1)
WARPBIO_LANEWISE(log)
WARPBIO_LANEWISE(log1p)
WARPBIO_LANEWISE(log2)
WARPBIO_LANEWISE(log10)
WARPBIO_LANEWISE(sqrt)
WARPBIO_LANEWISE(sin)
WARPBIO_LANEWISE(cos)
WARPBIO_LANEWISE(tan)
WARPBIO_LANEWISE(asin)
WARPBIO_LANEWISE(acos)
WARPBIO_LANEWISE(atan)
WARPBIO_LANEWISE(sinh)
WARPBIO_LANEWISE(cosh)
WARPBIO_LANEWISE(tanh)
WARPBIO_LANEWISE(asinh)
WARPBIO_LANEWISE(acosh)
WARPBIO_LANEWISE(atanh)
WARPBIO_LANEWISE(erf)
WARPBIO_LANEWISE(erfc)
WARPBIO_LANEWISE(tgamma)
WARPBIO_LANEWISE(lgamma)
WARPBIO_LANEWISE(floor)
WARPBIO_LANEWISE(rint)
WARPBIO_LANEWISE(fabs)
WARPBIO_LANEWISE(pow)
WARPBIO_LANEWISE(atan2)
#undef WARPBIO_LANEWISE

// a b + c. A vector is rounded once if the processor can do that. Code for vectors is built with no
// other fusing, so its bits do not depend on how it was inlined. A scalar is left to the compiler.
template <class Real>
WARPBIO_INLINE Real multiply_add(Real a, Real b, Real c) {
  if constexpr (sizeof(Real) <= 8) {
    return a * b + c;
  } else {
#if WARPBIO_VECTOR_BYTES >= 32 && defined(__clang__) && __clang_major__ >= 17
    return __builtin_elementwise_fma(a, b, c);
#elif WARPBIO_VECTOR_BYTES >= 32
    [[maybe_unused]] constexpr int kCurrentRounding = 4;
    constexpr bool kFloats = sizeof(a[0]) == 4;
    if constexpr (sizeof(Real) == 16) {
      return __builtin_ia32_vfmaddps(a, b, c);
    } else if constexpr (sizeof(Real) == 32 && kFloats) {
      return __builtin_ia32_vfmaddps256(a, b, c);
    } else if constexpr (sizeof(Real) == 32) {
      return __builtin_ia32_vfmaddpd256(a, b, c);
    } else if constexpr (kFloats) {
      return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, kCurrentRounding);
    } else {
      return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, kCurrentRounding);
    }
#elif defined(__aarch64__)
    for (int i = 0; i < kLanes<Real>; ++i) {
      a[i] = kSingle<Real> ? __builtin_fmaf(a[i], b[i], c[i]) : __builtin_fma(a[i], b[i], c[i]);
    }
    return a;
#else
    return a * b + c;
#endif
  }
}
template <class Real>
WARPBIO_INLINE Real multiply_subtract(Real a, Real b, Real c) {
  return multiply_add(a, b, -c);
}
// c - a b.
template <class Real>
WARPBIO_INLINE Real subtract_product(Real a, Real b, Real c) {
  return multiply_add(-a, b, c);
}

#ifdef WARPBIO_VECTOR_BYTES
template <class Real>
WARPBIO_INLINE Real without_sign(Real x) {
  return reinterpret<Real>(reinterpret<CountOf<Real>>(x) &
                           ~reinterpret<CountOf<Real>>(splat<Real>(-0.0)));
}
WARPBIO_INLINE DoubleLanes fabs(DoubleLanes x) { return without_sign(x); }
WARPBIO_INLINE FloatLanes fabs(FloatLanes x) { return without_sign(x); }

// glibc's vector maths library (within 4 ulp), under the names of the x86-64 vector ABI.
#if __GLIBC__ * 100 + __GLIBC_MINOR__ >= 222 && defined(__x86_64__) && WARPBIO_VECTOR_BYTES >= 32
#if WARPBIO_VECTOR_BYTES == 64
#define WARPBIO_DOUBLE_ABI "_ZGVeN8"
#define WARPBIO_FLOAT_ABI "_ZGVeN16"
#else
#define WARPBIO_DOUBLE_ABI "_ZGVdN4"
#define WARPBIO_FLOAT_ABI "_ZGVdN8"
#endif
#define WARPBIO_FROM_LIBMVEC(name)                                                         \
  __attribute__((const)) DoubleLanes name(DoubleLanes) asm(WARPBIO_DOUBLE_ABI "v_" #name); \
  __attribute__((const)) FloatLanes name(FloatLanes) asm(WARPBIO_FLOAT_ABI "v_" #name "f");
WARPBIO_FROM_LIBMVEC(exp)
WARPBIO_FROM_LIBMVEC(log)
WARPBIO_FROM_LIBMVEC(sin)
WARPBIO_FROM_LIBMVEC(cos)
#undef WARPBIO_FROM_LIBMVEC
__attribute__((const)) DoubleLanes pow(DoubleLanes, DoubleLanes) asm(WARPBIO_DOUBLE_ABI "vv_pow");
__attribute__((const)) FloatLanes pow(FloatLanes, FloatLanes) asm(WARPBIO_FLOAT_ABI "vv_powf");
#endif
#endif

// These two return `b` if either is NaN.
template <class Real>
WARPBIO_INLINE Real smaller(Real a, Real b) {
  return a < b ? a : b;
}
template <class Real>
WARPBIO_INLINE Real larger(Real a, Real b) {
  return a > b ? a : b;
}

template <class Real>
WARPBIO_INLINE MaskOf<Real> finite(Real x) {
  return fabs(x) < infinity<Real>();
}

// In a model, truth values are the numbers 0 and 1, and any number but 0 is true.
template <class Real>
WARPBIO_INLINE Real truth(MaskOf<Real> mask) {
  return mask ? splat<Real>(1) : Real{};
}
template <class Real>
WARPBIO_INLINE Real less(Real a, Real b) {
  return truth<Real>(a < b);
}
template <class Real>
WARPBIO_INLINE Real less_equal(Real a, Real b) {
  return truth<Real>(a <= b);
}
template <class Real>
WARPBIO_INLINE Real equal(Real a, Real b) {
  return truth<Real>(a == b);
}
template <class Real>
WARPBIO_INLINE Real is_finite(Real x) {
  return truth<Real>(finite(x));
}
template <class Real>
WARPBIO_INLINE Real is_nan(Real x) {
  return truth<Real>(x != x);
}
template <class Real>
WARPBIO_INLINE Real select(Real condition, Real yes, Real no) {
  return condition != Real{} ? yes : no;
}

// These three pass NaN on.
template <class Real>
WARPBIO_INLINE Real minimum(Real a, Real b) {
  return a != a ? a : smaller(a, b);
}
template <class Real>
WARPBIO_INLINE Real maximum(Real a, Real b) {
  return a != a ? a : larger(a, b);
}
template <class Real>
WARPBIO_INLINE Real sign(Real x) {
  return x > Real{} ? splat<Real>(1) : x < Real{} ? splat<Real>(-1) : x;
}

// The functions of model_math.h, which computes in double precision.
#define WARPBIO_LANEWISE_IN_DOUBLE(name)                               \
  template <class Real, class... More>                                 \
  WARPBIO_INLINE Real name(Real x, More... more) {                     \
    for (int i = 0; i < kLanes<Real>; ++i) {                           \
      const double value = scalar::name(lane(x, i), lane(more, i)...); \
      set_lane(x, i, static_cast<ScalarOf<Real>>(value));              \
    }                                                                  \
    return x;                                                          \
  }
WARPBIO_LANEWISE_IN_DOUBLE(sinpi)
WARPBIO_LANEWISE_IN_DOUBLE(cospi)
WARPBIO_LANEWISE_IN_DOUBLE(polygamma)
WARPBIO_LANEWISE_IN_DOUBLE(lbeta)
WARPBIO_LANEWISE_IN_DOUBLE(lchoose)
WARPBIO_LANEWISE_IN_DOUBLE(choose)
#undef WARPBIO_LANEWISE_IN_DOUBLE

// For step-size control, which needs two digits: a float's bits are nearly its logarithm, and a
// parabola corrects the rest. `x` must lie within 2^-126 and 2^127.
template <class Real>
WARPBIO_INLINE auto rough_log2(Real x) {
  using Rough = typename LaneTraits<Real>::Rough;
  using Bits = typename LaneTraits<Real>::RoughBits;
  const Bits bits = reinterpret<Bits>(convert<Rough>(x));
  const Rough fraction = convert<Rough>(bits & 0x7fffff) * 0x1p-23f;
  return multiply_add(0.346f * fraction, 1 - fraction,
                      convert<Rough>(bits - 0x3f800000) * 0x1p-23f);
}

template <class Real, class Rough>
WARPBIO_INLINE Real rough_exp2(Rough x) {
  using Bits = typename LaneTraits<Real>::RoughBits;
  const Bits bits = convert<Bits>(x * 0x1p23f) + 0x3f800000;
  const Rough fraction = convert<Rough>(bits & 0x7fffff) * 0x1p-23f;
  const Bits correction = convert<Bits>(0.34f * 0x1p23f * fraction * (1 - fraction));
  return convert<Real>(reinterpret<Rough>(bits - correction));
}

// 1 / x to four digits or better, where the hardware makes that much cheaper than a division.
template <class Real>
WARPBIO_INLINE Real rough_reciprocal(Real x) {
  return 1 / x;
}
#if defined(__CUDA_ARCH__)
WARPBIO_INLINE double rough_reciprocal(double x) {
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
}
WARPBIO_INLINE float rough_reciprocal(float x) { return __fdividef(1, x); }
#elif defined(WARPBIO_VECTOR_BYTES) && WARPBIO_VECTOR_BYTES == 64
WARPBIO_INLINE DoubleLanes rough_reciprocal(DoubleLanes x) {
  return __builtin_ia32_rcp14pd512_mask(x, x, 0xff);
}
#endif

}  // namespace warpbio::lanes
