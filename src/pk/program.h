// A PK model lowered to an ODE system with the further routines that warpbio/pk/history.h calls.
#pragma once

#include "ode/source.h"

namespace warpbio::pk {

using model::Id;
using model::Ids;

// Nodes of the model's graph, and what the data ask of the kernel.
struct Parts {
  int effects = 0;  // thetas and etas
  Ids initial;
  Ids dosing;                  // by DoseTerm and then compartment
  Ids measures;                // by Measure and then endpoint
  Ids propagate;               // the amounts a time t later, or empty if there is no closed form
  std::vector<int> residuals;  // the parameters that only the SDs read
  bool delayed = false;        // some dose is lagged or infused
  bool steady = false;
  bool gated = false;  // some compartment is switched off
};

// The members that the kernel needs beside ode::Sizes.
struct Shape {
  int effects, compartments, covariates, endpoints, residuals;
  int terms;  // the log-likelihood and its derivatives
  int slots;  // doses that may be under way at once
  int steady, gated;
};

enum ExtraIndex { kInitial, kDosing, kMeasure, kPropagate };

struct Program {
  ode::System system;
  Shape shape;
  bool closed_form;
  u64 key;  // of its kernel; see ode::fingerprint()
};

[[noreturn]] void fail_damaged_model();

Program lower(model::Model model, const Parts& parts);

// The kernel takes a Job and, on the CPU, a range of samples.
std::string kernel_source(const Program& program, ode::Target target);

// For each row of `inputs` (a column for each parameter) and each of `roots`: the value, then the
// derivatives by the parameters `by`, then the whole matrix of second derivatives. Rows go fastest.
std::vector<double> evaluate(model::Model model, const Ids& roots, const std::vector<int>& by,
                             const double* inputs, std::size_t rows);

}  // namespace warpbio::pk
