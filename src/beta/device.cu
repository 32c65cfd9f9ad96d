// One thread for each value, with the scalar functions that other packages get. There is no table
// here: the card computes several times faster than the host can feed it.
#include <warpbio/beta.h>

#include "beta/device.h"
#include "beta/special.h"
#include "cuda/runtime.h"

namespace warpbio::beta {
namespace {

constexpr int kThreads = 128;

template <Function kFunction>
__global__ void __launch_bounds__(kThreads)
    evaluate_values(Request request, double* values, DeviceShape shape1, DeviceShape shape2,
                    std::size_t count, double* produced) {
  const std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i >= count) return;
  const double x = values[i];
  const double a = shape1.values != nullptr ? shape1.values[i] : shape1.constant;
  const double b = shape2.values != nullptr ? shape2.values[i] : shape2.constant;
  double result;
  if (is_missing(x) || is_missing(a) || is_missing(b)) {
    result = missing_value();
  } else if constexpr (kFunction == Function::density) {
    result = beta_pdf(x, a, b, request.logged);
  } else if constexpr (kFunction == Function::cdf) {
    result = beta_cdf(x, a, b, request.lower_tail, request.logged);
  } else {
    result = beta_quantile(x, a, b, request.lower_tail, request.logged);
  }
  if (produced_nan(result, x, a, b)) *produced = 1;
  values[i] = result;
}

}  // namespace

void launch(Request request, double* x, DeviceShape a, DeviceShape b, std::size_t count,
            double* produced, cudaStream_t stream) {
  const auto kernel = request.function == Function::density ? evaluate_values<Function::density>
                      : request.function == Function::cdf   ? evaluate_values<Function::cdf>
                                                            : evaluate_values<Function::quantile>;
  const auto blocks = static_cast<unsigned>(divide_up(count, kThreads));
  kernel<<<blocks, kThreads, 0, stream>>>(request, x, a, b, count, produced);
  cuda::check_launch("starting the beta kernel");
}

}  // namespace warpbio::beta
