// Rough speeds of dense algebra, for choosing a back end. They need only be right within a factor
// of two or so, since near the crossing point the choice matters little.
#pragma once

#include "cuda/dispatch.h"
#include "cuda/status.h"

namespace warpbio::linalg {

inline double cpu_double_seconds(const Context& context, double flops) {
  return flops / (context.threads * (context.simd >= Simd::avx512 ? 40e9 : 25e9));
}

// The cost of a job that takes `cpu` seconds here, or else moves `bytes` to and from the card and
// does `flops` in double and `int8_ops` there.
inline Cost estimate_with_cuda(const Context& context, double cpu, double bytes, double flops,
                               double int8_ops) {
  // Loading cuBLAS and its kernels comes on top of starting the card.
  const double fixed = (cuda::started() ? 0.005 : 0.5) + bytes / 10e9;
  if (context.backend != Backend::automatic || cpu <= fixed) return {cpu, fixed};
  const auto& devices = cuda::status().devices;
  if (context.device >= static_cast<int>(devices.size())) return {cpu, fixed};
  const cuda::Device& card = devices[context.device];
  // Only the data-centre chips, whose capability is x.0, have full-speed doubles.
  const bool data_centre = card.capability % 10 == 0 && card.capability <= 100;
  const double double_rate = card.multiprocessors * (data_centre ? 2e11 : 7e9);
  return {cpu, fixed + flops / double_rate + int8_ops / (card.multiprocessors * 3e12)};
}

}  // namespace warpbio::linalg
