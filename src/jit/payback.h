// When a build for the CPU repays its time. The interpreter gives the same result, so only speed is
// at stake. The rule is that of cuda/dispatch.h: build once this call and the earlier ones on the
// same model would together have saved the build's time.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "jit/host.h"

namespace warpbio::jit {

// Estimated seconds for one job.
struct HostCost {
  std::uint64_t key;  // the same for all jobs that one build serves
  double interpreted, compiled, build;
};

// What the job will take under `policy`, with any build that it will start.
double host_seconds(const HostCost& cost, Compile policy);

// Whether only an estimate can say how a job with this key runs.
bool needs_estimate(std::uint64_t key, Compile policy);

// The compiled kernel, or null if the job is to be interpreted. The two functions are slow, and are
// called only if there may be a build.
void* kernel_if_repaid(const Context& context, const HostCost& cost, Compile policy,
                       const std::function<Toolchain()>& toolchain,
                       const std::function<std::string()>& source);

// Counts a job that was interpreted towards the build.
void note_interpreted(const HostCost& cost);

}  // namespace warpbio::jit
