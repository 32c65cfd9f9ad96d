#include "pk/interpreted.h"

#include <warpbio/pk/solve.h>

namespace warpbio::pk {

void interpret(const InterpretedProgram& program, const Job& job, int begin, int end) {
  if (program.closed_form) {
    solve_job<ClosedForm>(program, job, begin, end);
  } else {
    solve_job<Stepper>(program, job, begin, end);
  }
}

}  // namespace warpbio::pk
