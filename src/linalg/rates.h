// Rough speeds of dense algebra, for choosing a back end. They need only be right within a factor
// of two or so, since near the crossing point the choice matters little.
#pragma once

#include "cuda/dispatch.h"

namespace warpbio::linalg {

inline double cpu_double_seconds(const Context& context, double flops) {
  const Processor cpu = processor(context);
  const double rate = cpu.simd >= Simd::avx512 ? 35e9 : cpu.simd == Simd::avx2 ? 25e9 : 8e9;
  return flops / (cpu.threads * rate);
}

// The cost of a job that takes `cpu` seconds here, or else moves `bytes` to and from the card and
// does `flops` in double and `int8_ops` there with cuBLAS.
inline Cost estimate_with_cuda(const Context&, double cpu, double bytes, double flops,
                               double int8_ops) {
  constexpr double kCublasLoadSeconds = 0.2;
  constexpr std::uint64_t kCublasKey = 1;
  return {cpu,       0.005 + bytes / 10e9, flops / 35e12, int8_ops / 5e14, kCublasLoadSeconds,
          kCublasKey};
}

}  // namespace warpbio::linalg
