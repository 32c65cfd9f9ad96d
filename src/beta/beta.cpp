// Chooses the back end.
#include "beta/beta.h"

#include <algorithm>

#include "beta/repeats.h"
#include "beta/table.h"
#include "core/error.h"
#include "cuda/dispatch.h"

namespace warpbio::beta {
namespace {

// Nanoseconds a value for the density, the CDF and the quantile on one core with AVX-512.
constexpr double kDirectNanoseconds[] = {40, 120, 800};
constexpr double kTableNanoseconds = 3;
constexpr double kShareComputed = 0.15;  // of that time, if the arguments repeat

// Beyond these shapes the body of a distribution is too narrow for the cells of a table.
constexpr double kLargestTableShape = 2000;

// Copying one double through a pinned buffer on one core, and at best.
constexpr double kCopyNanoseconds = 2, kFastestCopyNanoseconds = 0.45;
constexpr double kCardCallSeconds = 1e-3;

// An H100 computes as fast as this many cores with AVX-512.
constexpr double kCoresPerCard = 1500;

Cost estimate_cost(const Context& context, const Job& job) {
  const int function = static_cast<int>(job.request.function);
  const bool tabled =
      suits_table(job) && (job.request.function == Function::quantile ||
                           std::min(job.shape1[0], job.shape2[0]) <= kLargestTableShape);
  const auto [threads, simd] = processor(context);
  const double narrowness = simd >= Simd::avx512 ? 1 : simd == Simd::avx2 ? 2 : 5;
  const double direct = kDirectNanoseconds[function] * (has_repeats(job) ? kShareComputed : 1);
  const double cpu = (tabled ? kTableNanoseconds : direct) * narrowness;
  const int copies = 2 + (job.shape1.size() > 1) + (job.shape2.size() > 1);
  const double copy = std::max(kCopyNanoseconds / threads, kFastestCopyNanoseconds);
  const double seconds = 1e-9 * static_cast<double>(job.size);
  return {seconds * cpu / threads, kCardCallSeconds + seconds * copies * copy,
          seconds * kDirectNanoseconds[function] / kCoresPerCard};
}

}  // namespace

Function parse_function(std::string_view name) {
  if (name == "density") return Function::density;
  if (name == "cdf") return Function::cdf;
  if (name == "quantile") return Function::quantile;
  fail("internal", "There is no beta function called \"", name, "\".");
}

bool evaluate(const Context& context, const Job& job) {
  const Backend backend = choose_backend(context, estimate_cost(context, job));
  context.monitor->begin("Beta distribution", job.size);
  if constexpr (build::kCuda) {
    bool flagged = false;
    const auto on_card = [&] { flagged = evaluate_cuda(context, job); };
    if (backend == Backend::cuda && try_cuda(context, on_card)) return flagged;
    if (backend == Backend::hybrid) return evaluate_hybrid(context, job);
  }
  return backend == Backend::reference ? evaluate_reference(context, job)
                                       : evaluate_cpu(context, job);
}

}  // namespace warpbio::beta
