// The parts of an E step that do not depend on the model. All pointers are the device's.
#pragma once

#include <cuda_runtime_api.h>

#include "pk/importance.h"

namespace warpbio::pk {

// `blocks` and `summaries` begin at subject `first`.
void launch_draw(const Importance& plan, int first, int subjects, double* blocks,
                 cudaStream_t stream);
void launch_summarise(const Importance& plan, int subjects, double* blocks, double* summaries,
                      cudaStream_t stream);

}  // namespace warpbio::pk
