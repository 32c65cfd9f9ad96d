// The functions that generated code calls, for every `Real` of lanes.h. A lane's result never
// depends on its neighbours.
#pragma once

#include <warpbio/model_math.h>

namespace warpbio::lanes {

#define WARPBIO_LANEWISE(name)                                                 \
  template <class Real>                                                        \
  WARPBIO_INLINE Real name(Real x) {                                           \
    for (int i = 0; i < kLanes<Real>; ++i) set_lane(x, i, ::name(lane(x, i))); \
    return x;                                                                  \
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
#undef WARPBIO_LANEWISE

template <class Real>
WARPBIO_INLINE Real pow(Real x, Real y) {
  for (int i = 0; i < kLanes<Real>; ++i) set_lane(x, i, ::pow(lane(x, i), lane(y, i)));
  return x;
}

template <class Real>
WARPBIO_INLINE Real atan2(Real y, Real x) {
  for (int i = 0; i < kLanes<Real>; ++i) set_lane(y, i, ::atan2(lane(y, i), lane(x, i)));
  return y;
}

#ifdef WARPBIO_VECTOR_BYTES
template <class Real>
WARPBIO_INLINE Real without_sign(Real x) {
  return bit_cast<Real>(bit_cast<CountOf<Real>>(x) & ~bit_cast<CountOf<Real>>(splat<Real>(-0.0)));
}
WARPBIO_INLINE DoubleLanes fabs(DoubleLanes x) { return without_sign(x); }
WARPBIO_INLINE FloatLanes fabs(FloatLanes x) { return without_sign(x); }

// glibc's vector maths library (within 4 ulp), under the names of the x86-64 vector ABI.
#if defined(__GLIBC__) && defined(__x86_64__) && WARPBIO_VECTOR_BYTES >= 32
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
  const Bits bits = bit_cast<Bits>(convert<Rough>(x));
  const Rough fraction = convert<Rough>(bits & 0x7fffff) * 0x1p-23f;
  return convert<Rough>(bits - 0x3f800000) * 0x1p-23f + 0.346f * fraction * (1 - fraction);
}

template <class Real, class Rough>
WARPBIO_INLINE Real rough_exp2(Rough x) {
  using Bits = typename LaneTraits<Real>::RoughBits;
  const Bits bits = convert<Bits>(x * 0x1p23f) + 0x3f800000;
  const Rough fraction = convert<Rough>(bits & 0x7fffff) * 0x1p-23f;
  const Bits correction = convert<Bits>(0.34f * 0x1p23f * fraction * (1 - fraction));
  return convert<Real>(bit_cast<Rough>(bits - correction));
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
