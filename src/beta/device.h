// The kernels of the CUDA back end.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "beta/resident.h"

namespace warpbio::beta {

// A shape on the card: one for each value, or `constant` if `values` is null.
struct DeviceShape {
  const double* values;
  double constant;
};

// Queues the replacement of x[0, count) by its results. Sets *produced if R would warn of NaNs.
void launch(Request request, double* x, DeviceShape a, DeviceShape b, std::size_t count,
            double* produced, cudaStream_t stream);

// Queues `count` of the job's results, from number `first` in row-major order.
void launch(const ResidentJob& job, std::size_t first, std::size_t count, cudaStream_t stream);

}  // namespace warpbio::beta
