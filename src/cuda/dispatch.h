// Chooses the back end for one job.
#pragma once

#include "build_config.h"
#include "core/context.h"

namespace warpbio {

// Rough estimates in seconds, with transfers but without CUDA's start-up, which is added here.
struct Cost {
  double cpu;
  double cuda;
};

// Resolves "auto", and starts the GPU if the job is to use it. An explicit request for a GPU that
// is not usable is an error with the reason. A job too small to gain never touches CUDA.
//
// CUDA functions exist only in CUDA builds, so call them as
//   if constexpr (build::kCuda) { if (backend == Backend::cuda) return work_cuda(context); }
Backend choose_backend(const Context& context, Cost cost);

}  // namespace warpbio
