// One thread for each value, with the same maths as the scalar functions. There is no table
// here: the card computes several times faster than the host can feed it.
#include <warpbio/beta/quantile.h>

#include "beta/device.h"
#include "beta/special.h"
#include "cuda/runtime.h"

namespace warpbio::beta {
namespace {

constexpr int kThreads = 128;

template <Function kFunction>
__device__ inline double evaluate_value(Request request, double x, double a, double b) {
  using namespace beta_math;
  if (!regular_shapes(a, b) || !inside(x, kFunction == Function::quantile && request.logged)) {
    return special_value(request, x, a, b);
  }
  const Shapes<double> shapes = make_shapes(a, b);
  if constexpr (kFunction == Function::density) {
    return density(x, shapes, request.logged);
  } else if constexpr (kFunction == Function::cdf) {
    return probability(x, shapes, request.lower_tail, request.logged);
  } else {
    return quantile(x, shapes, request.lower_tail, request.logged);
  }
}

template <Function kFunction>
__global__ void __launch_bounds__(kThreads)
    evaluate_values(Request request, double* values, DeviceShape shape1, DeviceShape shape2,
                    std::size_t count, double* produced) {
  const std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i >= count) return;
  const double x = values[i];
  const double a = shape1.values != nullptr ? shape1.values[i] : shape1.constant;
  const double b = shape2.values != nullptr ? shape2.values[i] : shape2.constant;
  const double result = evaluate_value<kFunction>(request, x, a, b);
  if (produced_nan(result, x, a, b)) *produced = 1;
  values[i] = result;
}

template <Function kFunction>
__global__ void __launch_bounds__(kThreads)
    evaluate_strided(ResidentJob job, std::size_t first, std::size_t count) {
  std::size_t rest = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (rest >= count) return;
  rest += first;
  const Strided* arrays[] = {&job.x,        &job.shape1, &job.shape2,
                             &job.location, &job.scale,  &job.result};
  std::int64_t offsets[6] = {};
#pragma unroll
  for (int axis = kMostAxes - 1; axis >= 0; --axis) {
    if (axis >= job.axes) continue;
    const std::int64_t index = axis == 0 ? rest : rest % job.lengths[axis];
    if (axis > 0) rest /= job.lengths[axis];
#pragma unroll
    for (int k = 0; k < 6; ++k) offsets[k] += index * arrays[k]->strides[axis];
  }
  const auto at = [&](int k) {
    return arrays[k]->values != nullptr ? arrays[k]->values[offsets[k]] : arrays[k]->constant;
  };
  const double location = at(3), scale = at(4) > 0 ? at(4) : beta_math::not_a_number();
  const double x = kFunction == Function::quantile ? at(0) : (at(0) - location) / scale;
  double value = evaluate_value<kFunction>(job.request, x, at(1), at(2));
  if (kFunction == Function::quantile) value = value * scale + location;
  if (kFunction == Function::density)
    value = job.request.logged ? value - log(scale) : value / scale;
  job.result.values[offsets[5]] = value;
}

}  // namespace

void launch(const ResidentJob& job, std::size_t first, std::size_t count, cudaStream_t stream) {
  const Function function = job.request.function;
  const auto kernel = function == Function::density ? evaluate_strided<Function::density>
                      : function == Function::cdf   ? evaluate_strided<Function::cdf>
                                                    : evaluate_strided<Function::quantile>;
  kernel<<<divide_up(count, kThreads), kThreads, 0, stream>>>(job, first, count);
  cuda::check_launch("starting the beta kernel");
}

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
