#include "core/simd.h"

#include <iterator>

#include "core/error.h"

namespace warpbio {
namespace {

constexpr const char* kSimdNames[] = {"portable", "avx2", "avx512", "avx512_popcnt"};

Simd probe_simd() {
#if WARPBIO_X86
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return Simd::portable;
  }
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return Simd::avx2;
  }
  return __builtin_cpu_supports("avx512vpopcntdq") ? Simd::avx512_popcnt : Simd::avx512;
#else
  return Simd::portable;
#endif
}

}  // namespace

Simd detect_simd() {
  static const Simd level = probe_simd();
  return level;
}

Simd parse_simd(const std::string& name) {
  for (std::size_t i = 0; i < std::size(kSimdNames); ++i) {
    if (name == kSimdNames[i]) return static_cast<Simd>(i);
  }
  fail("input", "There is no SIMD level called \"", name, "\".");
}

const char* simd_name(Simd level) { return kSimdNames[static_cast<int>(level)]; }

}  // namespace warpbio
