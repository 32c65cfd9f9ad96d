// Takes the samples in the lanes through one subject's records, by NONMEM's rules.
//
// Beyond an ODE system's members, `System` has those that src/pk/program.h lists. Its parameters
// are the thetas and etas, an infusion rate for each compartment, the covariates and, if `gated`,
// a flag for each compartment that is switched on.
#pragma once

#include <warpbio/ode/step.h>
#include <warpbio/pk/pending.h>

namespace warpbio::pk {

template <class System, class Solver>
class History {
 public:
  using Real = typename System::Real;
  using Mask = MaskOf<Real>;

  WARPBIO_INLINE History(const System& system, const Job& job, Solver& solver)
      : system_(system),
        job_(job),
        solver_(solver),
        pending_(system),
        previous_(system.states),
        superposed_(system.states) {}

  // Calls observe(record) at each observation, and returns the record that each lane reached. The
  // search for a steady state goes round this same loop, so that the solver is inlined only once.
  template <class Observe>
  WARPBIO_INLINE CountOf<Real> run(int first, int last, Observe observe) {
    CountOf<Real> reached = splat<CountOf<Real>>(first);
    for (int r = first; r < last && any(solver_.ok());) {
      const Record& record = job_.records[r];
      reached = solver_.ok() ? splat<CountOf<Real>>(r) : reached;
      const bool cycling = system_.steady && cycles_ > 0;
      if (!cycling && record.discards()) {
        pending_.clear();
        solver_.t = splat<Real>(record.time);
      }
      if (!cycling) use_covariates(record.leading);
      run_to(record.time + (cycling ? span(record) : 0));
      if (use_covariates(record.own)) refresh();

      if (record.action == kObserve) {
        observe(record);
      } else if (record.action == kReset) {
        reset();
      } else if (record.action == kSwitchOff || record.action == kSwitchOn) {
        set_gate(record.target, record.action == kSwitchOn);
      } else if (record.action != kWait) {
        if (system_.steady && record.steady()) next_cycle(record);
        if (cycles_ > 0 || !constant_infusion(record)) give_dose(record);
      }
      if (cycles_ == 0) ++r;
    }
    return reached;
  }

 private:
  WARPBIO_INLINE int first_covariate() const { return system_.effects + system_.compartments; }

  WARPBIO_INLINE bool use_covariates(int row) {
    if (system_.covariates == 0 || row == covariate_row_) return false;
    covariate_row_ = row;
    const double* values = job_.covariates + i64{row} * static_cast<int>(system_.covariates);
    WARPBIO_EACH(i, system_.covariates) solver_.c[first_covariate() + i] = splat<Real>(values[i]);
    return changed_ = true;
  }

  WARPBIO_INLINE void refresh() {
    if (system_.slots > 0) pending_.write_rates(&solver_.c[+system_.effects]);
    solver_.restart(all_lanes<Real>());
    changed_ = false;
  }

  WARPBIO_INLINE void run_to(double time) {
    const Real stop = splat<Real>(time);
    solver_.forget_steps();
    do {
      if (changed_) refresh();
      solver_.advance(system_.slots > 0 ? pending_.next(stop) : stop, all_lanes<Real>());
      if (system_.slots > 0) changed_ = pending_.deliver(solver_.t, solver_.ok(), &solver_.y[0]);
    } while (changed_);
  }

  WARPBIO_INLINE void reset() {
    auto initial = ode::make_array<Real>(system_.states);
    system_.initial(solver_.t, solver_.y, solver_.c, initial);
    WARPBIO_EACH(i, system_.compartments) solver_.y[i] = initial[i];
    WARPBIO_EACH(i, system_.compartments) set_gate(i, true);
    changed_ = true;
  }

  WARPBIO_INLINE void set_gate(int compartment, bool on) {
    if (!system_.gated) return;
    WARPBIO_EACH(i, system_.compartments) {
      if (i != compartment) continue;
      solver_.c[first_covariate() + system_.covariates + i] = splat<Real>(on);
      if (!on) solver_.y[i] = Real{};
    }
    changed_ = true;
  }

  static WARPBIO_INLINE bool constant_infusion(const Record& record) {
    return record.steady() && record.interval == 0;
  }

  // The length of the present cycle.
  WARPBIO_INLINE double span(const Record& record) const {
    return constant_infusion(record) ? static_cast<double>(u64{1} << cycles_) : record.interval;
  }

  WARPBIO_INLINE void give_dose(const Record& record) {
    auto all = ode::make_array<Real>(ode::Fixed<kDoseTerms>{} * system_.compartments);
    system_.dosing(solver_.t, solver_.y, solver_.c, all);
    Real term[kDoseTerms] = {};
    WARPBIO_EACH(i, system_.compartments) {
      if (i != record.target) continue;
      WARPBIO_EACH(k, kDoseTerms) term[k] = all[k * system_.compartments + i];
    }
    const Real amount = record.amount * term[kFraction];
    solver_.fail(!lanes::finite(amount), kBadDose);
    set_gate(record.target, true);
    changed_ = true;
    if (system_.slots > 0) return schedule(record, amount, term);
    WARPBIO_EACH(i, system_.compartments) solver_.y[i] += i == record.target ? amount : Real{};
  }

  WARPBIO_INLINE void schedule(const Record& record, Real amount, const Real* term) {
    Real rate = record.rate == kModelledRate ? term[kRate] : splat<Real>(record.rate);
    Real lag = term[kLag], duration;
    if (constant_infusion(record)) {
      lag = Real{};
      duration = splat<Real>(span(record));
    } else if (record.rate > 0 || record.rate == kModelledRate) {
      duration = amount == 0 ? Real{} : amount / rate;
    } else {
      duration = record.rate == kModelledDuration ? term[kDuration] : splat<Real>(record.duration);
      rate = amount / duration;
    }
    solver_.fail(!(lag >= 0 && duration >= 0 && lanes::finite(lag + duration)), kBadDose);
    if (record.steady()) solver_.fail(lag >= span(record), kLagBeyondInterval);
    if (pending_.full()) return solver_.fail(all_lanes<Real>(), kTooManyDoses);
    const Real start = record.time + lag, end = start + duration;
    const Mask instant = end <= start + kSameTime * lanes::fabs(start);
    pending_.push({start, end, instant ? amount : Real{}, instant ? Real{} : rate, record.target});
  }

  // Each cycle gives the dose and runs for one interval; then the time is set back. `cycles_` is 0
  // again once the amounts before the dose have converged.
  WARPBIO_INLINE void next_cycle(const Record& record) {
    if (cycles_ == 0) {
      WARPBIO_EACH(i, system_.compartments) superposed_[i] = solver_.y[i];
      pending_.suspend();
      reset();
      WARPBIO_EACH(i, system_.compartments) {
        superposed_[i] = record.action == kAddSteadyState ? superposed_[i] - solver_.y[i] : Real{};
        previous_[i] = solver_.y[i];
      }
      last_change_ = Real{};
      converged_ = Mask{};
      cycles_ = 1;
      return;
    }
    pending_.shift(-span(record));
    solver_.t = splat<Real>(record.time);
    test_convergence();
    if (++cycles_ > (constant_infusion(record) ? kMostDoublings : kMostCycles)) {
      solver_.fail(!converged_, kNoSteadyState);
    }
    if (any(solver_.ok() && !converged_)) return;
    WARPBIO_EACH(i, system_.compartments) solver_.y[i] += superposed_[i];
    pending_.resume();
    cycles_ = 0;
    changed_ = true;
  }

  // Changes that shrink by the ratio q leave q / (1 - q) times the last one still to come.
  WARPBIO_INLINE void test_convergence() {
    Real change{};  // in tolerances
    WARPBIO_EACH(i, system_.compartments) {
      const Real tolerance = job_.control.atol + job_.control.rtol * lanes::fabs(solver_.y[i]);
      change = lanes::larger(lanes::fabs(solver_.y[i] - previous_[i]) / tolerance, change);
      previous_[i] = solver_.y[i];
    }
    converged_ =
        converged_ || change < 1e-3 || (change < 1 && change * change < last_change_ - change);
    last_change_ = change;
  }

  const System& system_;
  const Job& job_;
  Solver& solver_;
  Pending<System> pending_;
  int covariate_row_ = -1;
  bool changed_ = false;  // amounts or parameters have changed since the solver was restarted

  int cycles_ = 0;
  ode::StateArray<System> previous_;    // the amounts one cycle earlier
  ode::StateArray<System> superposed_;  // what SS = 2 adds the steady state to
  Real last_change_{};
  Mask converged_{};
};

}  // namespace warpbio::pk
