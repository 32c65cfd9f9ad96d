#include "core/simd.h"

#include <iterator>

#include "core/error.h"

#if WARPBIO_X86 && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace warpbio {
namespace {

constexpr const char* kSimdNames[] = {"portable", "avx2", "avx512", "avx512_vnni", "amx"};

#if WARPBIO_X86
bool amx_usable() {
#ifdef __linux__
  unsigned a = 0, b = 0, c = 0, d = 0;
  constexpr unsigned kTileAndInt8 = 3u << 24;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (d & kTileAndInt8) != kTileAndInt8) return false;
  // Linux lends the tile registers only to a process that asks for them.
  constexpr long kRequestPermission = 0x1023, kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}
#endif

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
  if (!__builtin_cpu_supports("avx512vnni")) return Simd::avx512;
  return amx_usable() ? Simd::amx : Simd::avx512_vnni;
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
