// Runs a sweep, or finds Lyapunov exponents, for many parameter sets.
#pragma once

#include <warpbio/ode/job.h>

#include "jit/host.h"
#include "ode/sets.h"
#include "ode/system.h"

namespace warpbio::ode {

struct Ensemble {
  System system;
  Method method = Method::automatic;
  bool single = false;
  bool compile = true;  // on the CPU; otherwise the interpreter runs
  Sets sets;
  std::vector<double> times;
  std::vector<double> atol;                   // for each state of the system
  std::function<jit::Toolchain()> toolchain;  // finding it takes longer than a small solve
  Job job;  // but for its pointers and its batch, which a back end fills in

  double* values = nullptr;
  int* status = nullptr;

  std::size_t values_per_set() const;
  // `job` for `count` sets from number `first`, reading and writing host memory.
  Job host_job(std::size_t first, std::size_t count, const double* columns) const;
};

Backend choose_backend(const Context& context, const Ensemble& ensemble);

// Returns the back end that ran.
Backend run_ensemble(const Context& context, const Ensemble& ensemble);

void run_reference(const Context& context, const Ensemble& ensemble);
void run_cpu(const Context& context, const Ensemble& ensemble);
void run_cuda(const Context& context, const Ensemble& ensemble);

class InterpretedSystem;
void interpret(const InterpretedSystem& system, Method method, const Job& job);

}  // namespace warpbio::ode
