// The solves that need no compiler.
#pragma once

#include <warpbio/pk/job.h>

#include "core/context.h"
#include "ode/interpreter.h"
#include "pk/program.h"

namespace warpbio::pk {

// Samples `begin` to `end` of a job. The routines that they call are added to `calls`.
struct Piece {
  const Program& program;
  const ode::Tapes& tapes;
  const Job& job;
  int begin, end;
  ode::Calls& calls;
};

// Does the work of the compiled kernel, with the same bits.
void interpret(Simd simd, const Piece& piece);

// Each is lane_kernel.h, compiled for one SIMD level.
void interpret_portable(const Piece& piece);
void interpret_avx2(const Piece& piece);
void interpret_avx512(const Piece& piece);

void solve_reference(const Context& context, const Program& program, const Job& job, int begin,
                     int end);

}  // namespace warpbio::pk
