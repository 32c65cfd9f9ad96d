// The engine that needs no compiler. It runs the kernels of warpbio/ode/ on a system whose routines
// are tapes over SIMD lanes, and gives the same bits as the compiled kernel for that SIMD level.
#pragma once

#include <warpbio/ode/job.h>

#include "core/simd.h"
#include "model/lane_tape.h"
#include "ode/cost.h"

namespace warpbio::ode {

// A system's routines, which all threads share. The system must outlive them.
struct Tapes {
  explicit Tapes(const System& system);

  const System& system;
  std::vector<model::LaneTape> routines;
  std::vector<double> constants;
  int registers = 0;
};

// Does the work of the compiled kernel, and adds the routines that it called to `calls`.
void interpret(Simd simd, bool single, const Tapes& tapes, const Job& job, Calls& calls);

// Each is lane_kernels.h, compiled for one SIMD level.
void interpret_portable(bool single, const Tapes& tapes, const Job& job, Calls& calls);
void interpret_avx2(bool single, const Tapes& tapes, const Job& job, Calls& calls);
void interpret_avx512(bool single, const Tapes& tapes, const Job& job, Calls& calls);

}  // namespace warpbio::ode
