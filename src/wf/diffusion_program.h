// A problem as plain tables and a list of operations, which the CPU and the GPU carry out alike.
#pragma once

#include <vector>

#include "wf/diffusion_passes.h"
#include "wf/diffusion_segments.h"

namespace warpbio::wf {

struct Program {
  // The workspace starts with `guard` numbers, and each array is followed by as many.
  std::size_t workspace_size() const {
    return guard + (kFirstDerivative + most_axes) * array_stride();
  }
  std::size_t array_stride() const { return round_up(largest, 16) + guard; }
  double work_of(const Operation& operation) const;  // coefficients times passes over them
  // The result in the order of the problem's last segment, from the workspace's first array.
  std::vector<double> unpack(const double* state) const;

  std::vector<Layout> layouts;
  std::vector<Operation> operations;
  std::vector<double> tables;
  std::size_t largest = 0;  // coefficients at a time, padding included
  std::size_t guard = 16;
  int most_axes = 0;
  double work = 0;
  std::vector<int> last_places;  // where the last layout has each axis of its segment
};

// The segments with one population that come first are solved here, on the host. `lanes` is how
// many coefficients the passes take at once.
Program compile_program(const Context& context, const Problem& problem, int lanes);

// Each returns the programs' unpacked results.
using Coefficients = std::vector<std::vector<double>>;
Coefficients run_programs_cpu(const Context& context, const std::vector<Program>& programs);
Coefficients run_programs_cuda(const Context& context, const std::vector<Program>& programs);

int cpu_lanes(const Context& context);

// The spectrum by collocation, with GSL's integrator. It shares only the segments with the above.
std::vector<double> solve_reference(const Context& context, const Problem& problem);

}  // namespace warpbio::wf
