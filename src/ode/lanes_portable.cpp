#define WARPBIO_VECTOR_BYTES 16
#include "ode/lane_target.h"

#include "ode/interpreter.h"

WARPBIO_BEGIN_LANES
#include "ode/lane_kernels.h"
WARPBIO_END_LANES

namespace warpbio::ode {

void interpret_portable(bool single, const Tapes& tapes, const Job& job, Calls& calls) {
  (single ? run_kernel<FloatLanes> : run_kernel<DoubleLanes>)(tapes, job, calls);
}

}  // namespace warpbio::ode
