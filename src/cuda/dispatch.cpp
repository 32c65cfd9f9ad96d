#include "cuda/dispatch.h"

#include "core/error.h"
#include "cuda/status.h"

namespace warpbio {
namespace {

// Making a context and the pinned buffers, as measured on an H100.
constexpr double kCudaStartSeconds = 0.5;

}  // namespace

Backend choose_backend(const Context& context, Cost cost) {
  if (context.backend == Backend::cpu || context.backend == Backend::reference) {
    return context.backend;
  }
  if (context.backend != Backend::automatic) {
    cuda::activate(context.device);
    return context.backend;
  }
  const double start = cuda::started() ? 0 : kCudaStartSeconds;
  if (cost.cuda + start >= cost.cpu || !cuda::status().usable) return Backend::cpu;
  try {
    cuda::activate(context.device);
    if (cuda::nearly_full()) return Backend::cpu;
  } catch (const Error&) {
    return Backend::cpu;  // the card is there, but full or reserved by another process
  }
  return Backend::cuda;
}

}  // namespace warpbio
