// Whether this build's code loads on the current card. Only trying it can tell: the driver may be
// too old for the PTX.
#pragma once

#include <cuda_runtime_api.h>

namespace warpbio::cuda {

cudaError_t load_empty_kernel();

}  // namespace warpbio::cuda
