// The PK kernel on a LaneSystem. See ode/lane_target.h for how to include it.
#pragma once

#include <warpbio/pk/solve.h>

#include "ode/lane_system.h"
#include "pk/interpreter.h"

namespace warpbio::pk {

// A program with the same members as a generated one.
template <class Real>
struct LaneProgram : ode::LaneSystem<Real>, Shape {
  using In = const Real*;

  LaneProgram(const Program& program, const ode::Tapes& tapes, ode::Calls& calls)
      : ode::LaneSystem<Real>(tapes, calls), Shape(program.shape) {}

  void initial(Real t, In y, In c, Real* out) const { this->extra(kInitial, t, y, c, out); }
  void dosing(Real t, In y, In c, Real* out) const { this->extra(kDosing, t, y, c, out); }
  void measure(Real t, In y, In c, Real* out) const { this->extra(kMeasure, t, y, c, out); }
  void propagate(Real t, In y, In c, Real* out) const { this->extra(kPropagate, t, y, c, out); }
};

// As the entry point that kernel_source() writes.
template <class Real>
void run_kernel(const Piece& piece) {
  [[maybe_unused]] const FlushSubnormals flush;
  const LaneProgram<Real> system(piece.program, piece.tapes, piece.calls);
  if (piece.program.closed_form) {
    solve_job<ClosedForm>(system, piece.job, piece.begin, piece.end);
  } else {
    solve_job<Stepper>(system, piece.job, piece.begin, piece.end);
  }
}

}  // namespace warpbio::pk
