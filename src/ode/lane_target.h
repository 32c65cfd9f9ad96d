// The first include of a file that compiles the interpreter for one SIMD level. Such a file
//   1. defines WARPBIO_VECTOR_BYTES, and includes this and its own interface;
//   2. says WARPBIO_BEGIN_LANES, includes the kernels, and ends with WARPBIO_END_LANES.
// The linker may keep any one copy of an inline function. So what comes after step 1 must be static
// or always inlined, or have a vector in its type; and every other header must come before.
#pragma once

// Products are fused with sums only where the code says so, as in the compiled kernels.
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include <warpbio/ode/array.h>
#include <warpbio/ode/job.h>

#include "core/simd.h"

#define WARPBIO_LANES_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define WARPBIO_LANES_TARGET(features) \
  WARPBIO_LANES_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#else
#define WARPBIO_LANES_TARGET(features) WARPBIO_LANES_PRAGMA(GCC target(features))
#endif

#if WARPBIO_VECTOR_BYTES == 64
#define WARPBIO_BEGIN_LANES WARPBIO_LANES_TARGET(WARPBIO_AVX512_FEATURES)
#elif WARPBIO_VECTOR_BYTES == 32
#define WARPBIO_BEGIN_LANES WARPBIO_LANES_TARGET(WARPBIO_AVX2_FEATURES)
#else
#define WARPBIO_BEGIN_LANES
#endif

#if defined(__clang__) && WARPBIO_VECTOR_BYTES >= 32
#define WARPBIO_END_LANES WARPBIO_LANES_PRAGMA(clang attribute pop)
#else
#define WARPBIO_END_LANES
#endif
