// The solves that need no compiler.
#pragma once

#include <warpbio/pk/job.h>

#include "core/context.h"
#include "ode/interpreted.h"
#include "pk/program.h"

namespace warpbio::pk {

// A program with the same members as a generated one. Each thread needs its own copy.
struct InterpretedProgram : ode::InterpretedSystem, Shape {
  explicit InterpretedProgram(const Program& program)
      : InterpretedSystem(program.system), Shape(program.shape), closed_form(program.closed_form) {}

  void initial(double t, In y, In c, double* out) const { extra(kInitial, t, y, c, out); }
  void dosing(double t, In y, In c, double* out) const { extra(kDosing, t, y, c, out); }
  void measure(double t, In y, In c, double* out) const { extra(kMeasure, t, y, c, out); }
  void propagate(double t, In y, In c, double* out) const { extra(kPropagate, t, y, c, out); }

  bool closed_form;
};

// Each does the work of the compiled kernel, for samples `begin` to `end`.
void interpret(const InterpretedProgram& program, const Job& job, int begin, int end);
void solve_reference(const Context& context, const Program& program, const Job& job, int begin,
                     int end);

}  // namespace warpbio::pk
