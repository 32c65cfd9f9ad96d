#define WARPBIO_VECTOR_BYTES 32
#include "ode/lane_target.h"

#include "ode/interpreter.h"

#if WARPBIO_X86
WARPBIO_BEGIN_LANES
#include "ode/lane_kernels.h"
WARPBIO_END_LANES

namespace warpbio::ode {

void interpret_avx2(bool single, const Tapes& tapes, const Job& job, Calls& calls) {
  (single ? run_kernel<FloatLanes> : run_kernel<DoubleLanes>)(tapes, job, calls);
}

}  // namespace warpbio::ode
#endif
