// What the stand-alone maths headers need in order to compile under a host compiler, nvcc and
// NVRTC alike. NVRTC has no standard library, so call maths functions unqualified (exp, log).
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#ifdef __CUDACC__
#define WARPBIO_HD __host__ __device__
#define WARPBIO_INLINE __host__ __device__ __forceinline__
#else
#define WARPBIO_HD
#define WARPBIO_INLINE inline __attribute__((always_inline))
#endif

namespace warpbio {

using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;

template <class To, class From>
WARPBIO_INLINE To bit_cast(From x) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
#ifdef __CUDACC__
  memcpy(&result, &x, sizeof(To));
#else
  __builtin_memcpy(&result, &x, sizeof(To));
#endif
  return result;
}

}  // namespace warpbio
