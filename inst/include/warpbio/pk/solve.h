// The PK kernel: predictions and likelihood for the samples of one vector, or of one GPU thread.
#pragma once

#include <warpbio/ode/integrator.h>
#include <warpbio/pk/closed_form.h>
#include <warpbio/pk/history.h>
#include <warpbio/pk/likelihood.h>

namespace warpbio::pk {

template <class System>
using Stepper = ode::Integrator<System, ode::Automatic>;

// Spare lanes repeat the last value.
template <class Real>
WARPBIO_INLINE Real load(const double* from, int count) {
  Real value{};
  for (int l = 0; l < kLanes<Real>; ++l) set_lane(value, l, from[l < count ? l : count - 1]);
  return value;
}

template <class Real>
WARPBIO_INLINE void store(double* to, Real value, int count) {
  for (int l = 0; l < kLanes<Real> && l < count; ++l) to[l] = lane(value, l);
}

template <template <class> class Solver, class System>
WARPBIO_INLINE void solve(const System& system, const Job& job, int subject, int variant,
                          int sample) {
  using Real = typename System::Real;
  const int count = job.samples - sample;
  const i64 stride = job.samples;
  double* block = job.blocks + i64{subject} * job.rows * stride + sample;

  auto given = ode::make_array<Real>(system.inputs);
  WARPBIO_EACH(i, system.inputs) given[i] = Real{};
  WARPBIO_EACH(i, system.effects) {
    given[i] = job.source[i] >= 0 ? load<Real>(block + job.source[i] * stride, count)
                                  : splat<Real>(job.fixed[variant * system.effects + i]);
  }
  const int first = job.first_record[subject], last = job.first_record[subject + 1];
  Solver<System> solver(system, job.control);
  solver.start(splat<Real>(job.records[first].time), given, first_lanes<Real>(count));

  const auto width = system.terms + ode::Fixed<kLogSd>{};
  auto terms = ode::make_array<Real>(system.terms);
  WARPBIO_EACH(i, system.terms) terms[i] = Real{};
  const auto observe = [&](const Record& record) __attribute__((always_inline)) {
    auto all = ode::make_array<Real>(system.endpoints * width);
    system.measure(solver.t, solver.y, solver.c, all);
    Real* measure = all;
    WARPBIO_EACH(e, system.endpoints) {
      if (e == 0 || e != record.target) continue;
      WARPBIO_EACH(i, width) measure[i] = all[e * width + i];
    }
    solver.fail(measure[kPrediction] != measure[kPrediction], ode::kNotFinite);
    if (record.weight != 0) add_observation(record, measure, system.residuals, &terms[0]);
    if (job.predictions != nullptr && record.slot >= 0) {
      double* cell = job.predictions + 2 * stride * (record.slot - job.first_slot) + sample;
      store(cell, solver.ok() ? measure[kPrediction] : not_a_number<Real>(), count);
      store(cell + stride, measure[kSd], count);
    }
  };
  const CountOf<Real> reached =
      History<System, Solver<System>>(system, job, solver).run(first, last, observe);

  terms[0] = terms[0] < infinity<Real>() ? terms[0] : -infinity<Real>();  // NaN: an SD of 0
  terms[0] = solver.ok() ? terms[0] : not_a_number<Real>();
  double* results = block + (job.first_term + variant * system.terms) * stride;
  WARPBIO_EACH(i, system.terms) store(results + i * stride, terms[i], count);
  for (int l = 0; job.outcomes != nullptr && l < kLanes<Real> && l < count; ++l) {
    job.outcomes[subject * stride + sample + l] = {static_cast<int>(lane(solver.status, l)),
                                                   static_cast<int>(lane(reached, l))};
  }
}

#ifdef __CUDACC__
// Neighbouring threads take one subject's samples, so a block shares a dosing history.
template <template <class> class Solver, class System>
__device__ __forceinline__ void solve_job(const System& system, const Job& job) {
  const i64 item = blockIdx.x * i64{blockDim.x} + threadIdx.x, run = item / job.samples;
  if (run >= i64{job.subjects} * job.variants) return;
  solve<Solver>(system, job, run / job.variants, run % job.variants, item % job.samples);
}
#else
// Samples `begin` to `end` of every subject. `begin` is a whole number of vectors.
template <template <class> class Solver, class System>
WARPBIO_INLINE void solve_job(const System& system, const Job& job, int begin, int end) {
  for (int run = 0; run < job.subjects * job.variants; ++run) {
    for (int sample = begin; sample < end; sample += kLanes<typename System::Real>) {
      solve<Solver>(system, job, run / job.variants, run % job.variants, sample);
    }
  }
}
#endif

}  // namespace warpbio::pk
