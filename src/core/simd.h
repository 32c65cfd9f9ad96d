// SIMD levels, chosen at run time because R packages may not be built with -march.
#pragma once

#include <string>
#include <type_traits>

#if defined(__x86_64__) && defined(__GNUC__)
#define WARPBIO_X86 1
#define WARPBIO_AVX2_FEATURES "avx2,fma,bmi,bmi2,popcnt"
#define WARPBIO_AVX512_FEATURES WARPBIO_AVX2_FEATURES ",avx512f,avx512dq,avx512bw,avx512vl"
#define WARPBIO_TARGET_AVX2 __attribute__((target(WARPBIO_AVX2_FEATURES)))
#define WARPBIO_TARGET_AVX512 __attribute__((target(WARPBIO_AVX512_FEATURES)))
#else
#define WARPBIO_X86 0
#endif

namespace warpbio {

// Each level includes those before it.
enum class Simd { portable, avx2, avx512, avx512_popcnt };

// The best level that this processor and operating system offer.
Simd detect_simd();
Simd parse_simd(const std::string& name);
const char* simd_name(Simd level);

// The width of a vector register in bytes, as a type.
template <int Bytes>
using VectorBytes = std::integral_constant<int, Bytes>;

namespace simd_detail {
#if WARPBIO_X86
template <class Body>
WARPBIO_TARGET_AVX512 __attribute__((flatten)) void run_avx512(Body& body) {
  body(VectorBytes<64>{});
}
template <class Body>
WARPBIO_TARGET_AVX2 __attribute__((flatten)) void run_avx2(Body& body) {
  body(VectorBytes<32>{});
}
#endif
}  // namespace simd_detail

// Compiles `body(VectorBytes<N>)`, with all that it calls inlined, once for each vector width, and
// runs the version for `level`. Use it inside a parallel loop, not around one.
template <class Body>
void with_simd([[maybe_unused]] Simd level, Body&& body) {
#if WARPBIO_X86
  if (level >= Simd::avx512) return simd_detail::run_avx512(body);
  if (level == Simd::avx2) return simd_detail::run_avx2(body);
#endif
  body(VectorBytes<16>{});
}

}  // namespace warpbio
