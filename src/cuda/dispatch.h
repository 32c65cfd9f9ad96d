// Chooses the back end for one job, by one cost model for all families.
//
// "auto" takes the card if the job is faster there. Costs that are paid once (starting CUDA,
// loading cuBLAS, building a model) are paid when this call and the earlier ones that ran on the
// CPU would together have saved that much. If the estimates are right, a script then takes at most
// twice as long as with the best choice made beforehand (the ski-rental rule). No clock is read, so
// a script makes the same choices on every run.
#pragma once

#include <cstdint>
#include <functional>

#include "build_config.h"
#include "cuda/machine.h"

namespace warpbio {

// Rough estimates in seconds. The card's time is the sum of `cuda`, `doubles` and `singles`, after
// the last two have been scaled to the card in use.
struct Cost {
  double cpu;          // on all threads of processor()
  double cuda;         // what is the same on any card: transfers, launches, the host's share
  double doubles = 0;  // kernels in double precision, on an H100
  double singles = 0;  // kernels in single precision or integers, on an H100
  // What the first job with this key pays besides CUDA's start, such as a build.
  double setup = 0;
  std::uint64_t setup_key = 0;
};

// The threads and SIMD level to estimate with: the context's, unless a machine is assumed.
Processor processor(const Context& context);

// The time of a job's kernels, without `cuda` and `setup`.
double kernel_seconds(const Cost& cost, const Card& card);

// Resolves "auto", and starts the GPU if the job is to use it. An explicit request for a GPU that
// is not usable is an error with the reason. A job too small to gain never touches CUDA. Ask once
// for each job, since every question counts towards starting the card.
//
// CUDA functions exist only in CUDA builds, so call them as
//   if constexpr (build::kCuda) {
//     if (backend == Backend::cuda && try_cuda(context, [&] { work_cuda(context); })) return;
//   }
//   work_cpu(context);
Backend choose_backend(const Context& context, const Cost& cost);

// Runs `work` and returns true. Under "auto", a failure of the card, of its memory or of a build
// for it gives false and a notice with the reason; the caller then uses the CPU.
bool try_cuda(const Context& context, const std::function<void()>& work);

// How many of a job's `items` one launch should take at most. `cost` is that of all of them,
// without transfers, so that its `cuda` is the time of one alone. On a card with a time limit a
// launch lasts about half a second; if one item takes longer than the limit, that is a "backend"
// error under "auto", and otherwise left to be tried.
std::size_t items_per_launch(const Context& context, const Cost& cost, std::size_t items);

// For tests: estimates with `machine`, or with the real one again, and forgets the earlier calls.
void assume_machine(const std::optional<Machine>& machine);

// For tests: what "auto" last preferred, whether or not the card could then be used.
Backend last_preference();

}  // namespace warpbio
