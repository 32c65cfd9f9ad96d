// The settings of an integrator, and the ways in which it can end. Plain data: it travels to
// kernels.
#pragma once

#include <warpbio/portable.h>

namespace warpbio::ode {

enum class Method : int { automatic, tsit5, rosenbrock, bulirsch_stoer, rk4, euler };

WARPBIO_INLINE constexpr bool is_fixed_step(Method method) { return method >= Method::rk4; }
WARPBIO_INLINE constexpr bool needs_jacobian(Method method) {
  return method != Method::tsit5 && !is_fixed_step(method);
}

// Checkpoints store these numbers, so new ones go before kInterrupted.
enum Status : int {
  kOk = 0,
  kMissingInput,
  kNotFinite,
  kStepTooSmall,
  kStepLimit,
  kEventCascade,
  kEventQueueFull,
  kTangentLost,
  kChattering,
  kNoSteadyState,
  kNoLikelihood,
  kNoConsistentState,
  kHistoryTooShort,
  kSimultaneousJumps,
  kInterrupted,
};

// The status of a run for Lyapunov exponents that has met two jumps at one instant. Treating them
// as one can make the tangent vectors parallel, which is the cause of the two failures named here.
// A run that did not fail keeps its exponents, and R warns of them.
WARPBIO_INLINE constexpr int after_simultaneous_jumps(int status) {
  const bool explained = status == kOk || status == kStepTooSmall || status == kTangentLost;
  return explained ? kSimultaneousJumps : status;
}

// Lets a running kernel notice that the user has interrupted. All null for never.
struct Watch {
  bool (*ask)(void* data) = nullptr;  // on the host
  void* data = nullptr;
  const volatile int* flag = nullptr;  // on the device

  WARPBIO_INLINE bool interrupted() const {
#ifdef __CUDA_ARCH__
    return flag != nullptr && *flag != 0;
#else
    return ask != nullptr && ask(data);
#endif
  }
};

struct Control {
  Method method = Method::automatic;  // for the interpreter; a compiled kernel has only one
  double rtol = 1e-6;
  double atol = 1e-9;
  const double* atol_by_state = nullptr;  // replaces `atol` if not null
  int scaled_states = 0;  // how many states, from the first, scale_tolerances() applies to
  double step = 0;        // if positive, the size of every step: no error control
  double max_step = 1e30;
  int max_steps = 1000000;  // attempts since start()
  u64 seed = 0;             // orders simultaneous events of equal priority
  int history_length = 0;   // the steps that a delay can look back over; a power of 2
  Watch watch;
};

}  // namespace warpbio::ode
