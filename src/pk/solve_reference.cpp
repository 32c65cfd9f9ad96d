// One sample at a time on GSL, with a plain list of doses. linCmt() is integrated like any other
// model, and a steady state is an explicit history.
#include <gsl/gsl_cdf.h>

#include <algorithm>
#include <cmath>

#include "ode/reference.h"
#include "pk/interpreter.h"

namespace warpbio::pk {
namespace {

// An explicit method that needs more steps between two records has met a stiff problem.
constexpr int kMostExplicitSteps = 2000;

using Values = std::vector<double>;

class Patient {
 public:
  Patient(const Shape& shape, const Job& job, ode::ReferenceSolver& solver)
      : shape_(shape), job_(job), solver_(solver) {}

  // Returns the terms of the likelihood.
  Values follow(int subject, int sample, const Values& given, Outcome& outcome) {
    Values terms(shape_.terms);
    solver_.start(0, given.data());
    for (int r = job_.first_record[subject]; r < job_.first_record[subject + 1]; ++r) {
      const Record& record = job_.records[r];
      if (!record.discards()) {
        set_covariates(record.leading);
        run_to(record.time);
      }
      solver_.t = record.time;
      set_covariates(record.own);
      if (solver_.status == ode::kOk) act(record, sample, terms);
      outcome = {solver_.status, r};
      if (solver_.status != ode::kOk) return Values(shape_.terms, NAN);
    }
    if (!(terms[0] < HUGE_VAL)) terms[0] = -HUGE_VAL;
    return terms;
  }

 private:
  struct Dose {
    int compartment;
    double start, end, amount, rate;
    bool started = false;
  };

  void act(const Record& record, int sample, Values& terms) {
    if (record.discards()) reset();
    if (record.steady()) add_steady_state(record);
    if (record.action == kDose || (record.steady() && record.interval > 0)) give_dose(record);
    if (record.action == kObserve) observe(record, sample, terms);
    if (record.action == kSwitchOn) set_gate(record.target, 1);
    if (record.action == kSwitchOff) set_gate(record.target, solver_.y[record.target] = 0);
  }

  Values routine(int index, int size) {
    Values out(size);
    solver_.restart();
    solver_.system().extra(index, solver_.t, solver_.y.data(), solver_.c.data(), out.data());
    return out;
  }

  double* covariates() { return solver_.c.data() + shape_.effects + shape_.compartments; }
  void set_covariates(std::size_t row) {
    std::copy_n(job_.covariates + row * shape_.covariates, shape_.covariates, covariates());
  }
  void set_gate(int compartment, double on) {
    if (shape_.gated) covariates()[shape_.covariates + compartment] = on;
  }

  void reset() {
    doses_.clear();
    const Values initial = routine(kInitial, shape_.compartments);
    std::copy(initial.begin(), initial.end(), solver_.y.begin());
    for (int i = 0; i < shape_.compartments; ++i) set_gate(i, 1);
  }

  void run_to(double time) {
    double* rates = solver_.c.data() + shape_.effects;
    for (solver_.forget_steps(); solver_.status == ode::kOk;) {
      const double now = solver_.t + kSameTime * std::fabs(solver_.t);
      double stop = time;
      std::fill_n(rates, shape_.compartments, 0.0);
      for (Dose& dose : doses_) {
        if (!dose.started && dose.start <= now) solver_.y[dose.compartment] += dose.amount;
        dose.started = dose.start <= now;
        if (dose.end <= now) continue;
        if (dose.started) rates[dose.compartment] += dose.rate;
        stop = std::min(stop, dose.started ? dose.end : dose.start);
      }
      const auto over = [&](const Dose& dose) { return dose.end <= now; };
      doses_.erase(std::remove_if(doses_.begin(), doses_.end(), over), doses_.end());
      if (solver_.t >= time) return;
      solver_.restart();
      solver_.advance(stop);
    }
  }

  double dose_term(DoseTerm term, int compartment) {
    return routine(kDosing,
                   kDoseTerms * shape_.compartments)[term * shape_.compartments + compartment];
  }

  double rate_of(const Record& record) {
    return record.rate == kModelledRate ? dose_term(kRate, record.target) : record.rate;
  }

  void give_dose(const Record& record) {
    const double amount = record.amount * dose_term(kFraction, record.target);
    const double lag = dose_term(kLag, record.target), start = record.time + lag;
    double duration = record.duration;
    if (record.rate == kModelledDuration) {
      duration = dose_term(kDuration, record.target);
    } else if (record.rate != 0 && amount != 0) {
      duration = amount / rate_of(record);
    }
    if (!(lag >= 0 && duration >= 0 && std::isfinite(amount + lag + duration))) {
      solver_.status = kBadDose;
    } else if (record.steady() && lag >= record.interval) {
      solver_.status = kLagBeyondInterval;
    }
    set_gate(record.target, 1);
    const bool bolus = duration <= kSameTime * std::fabs(start);
    doses_.push_back({record.target, start, start + duration, bolus ? amount : 0,
                      bolus ? 0 : amount / duration});
  }

  // Doses until doubling the length of the history changes nothing.
  void add_steady_state(const Record& record) {
    const Values before = solver_.y;
    const std::vector<Dose> under_way = doses_;
    reset();
    const Values initial = solver_.y;
    Values halfway = initial;
    const bool constant = record.interval == 0;
    for (int cycle = 1; solver_.status == ode::kOk; ++cycle) {
      const double span = constant ? std::ldexp(1, cycle) : record.interval;
      if (constant) doses_ = {{record.target, record.time, record.time + span, 0, rate_of(record)}};
      if (!constant) give_dose(record);
      run_to(record.time + span);
      solver_.t = record.time;
      for (Dose& dose : doses_) {
        dose.start -= span;
        dose.end -= span;
      }
      if (!constant && (cycle & (cycle - 1)) != 0) continue;
      if (unchanged(halfway)) break;
      halfway = solver_.y;
      if (cycle > (constant ? kMostDoublings : kMostCycles)) solver_.status = kNoSteadyState;
    }
    for (int i = 0; i < shape_.compartments; ++i) solver_.y[i] += before[i] - initial[i];
    doses_.insert(doses_.end(), under_way.begin(), under_way.end());
  }

  bool unchanged(const Values& earlier) const {
    for (int i = 0; i < shape_.compartments; ++i) {
      const double tolerance = job_.control.atol + job_.control.rtol * std::fabs(earlier[i]);
      if (std::fabs(solver_.y[i] - earlier[i]) > 10 * tolerance) return false;
    }
    return true;
  }

  static double log_probability(const Record& record, double mean, double sd) {
    if (record.lower == record.upper) {
      return -std::pow((record.upper - mean) / sd, 2) / 2 - std::log(sd);
    }
    const double low = std::isinf(record.lower) ? record.lower : (record.lower - mean) / sd;
    const double high = std::isinf(record.upper) ? record.upper : (record.upper - mean) / sd;
    return std::log(low > 0 ? gsl_cdf_ugaussian_Q(low) - gsl_cdf_ugaussian_Q(high)
                            : gsl_cdf_ugaussian_P(high) - gsl_cdf_ugaussian_P(low));
  }

  void observe(const Record& record, std::size_t sample, Values& terms) {
    const int width = shape_.terms + kLogSd;
    const Values all = routine(kMeasure, shape_.endpoints * width);
    const double* measure = &all[record.target * width];
    const double mean = measure[kPrediction], sd = measure[kSd];
    if (std::isnan(mean)) solver_.status = ode::kNotFinite;
    if (job_.predictions != nullptr && record.slot >= 0) {
      double* cell =
          job_.predictions + std::size_t{2} * (record.slot - job_.first_slot) * job_.samples;
      cell[sample] = mean;
      cell[sample + job_.samples] = sd;
    }
    if (record.weight == 0) return;
    const auto at = [&](double shift) {
      return record.weight * log_probability(record, mean, sd * std::exp(shift));
    };
    // Central differences by the log SD.
    const double h = 1e-4, middle = at(0), up = at(h), down = at(-h);
    const double first = (up - down) / (2 * h), second = (up - 2 * middle + down) / (h * h);
    const double* slope = measure + kLogSd + 1;
    terms[0] += middle;
    for (int i = 0, cell = shape_.residuals; i < shape_.residuals && sd > 0; ++i) {
      terms[1 + i] += first * slope[i];
      for (int j = 0; j <= i; ++j, ++cell) {
        terms[1 + cell] += second * slope[i] * slope[j] + first * slope[cell];
      }
    }
  }

  const Shape& shape_;
  const Job& job_;
  ode::ReferenceSolver& solver_;
  std::vector<Dose> doses_;
};

}  // namespace

void solve_reference(const Context& context, const Program& program, const Job& job, int begin,
                     int end) {
  const Shape& shape = program.shape;
  ode::Control limited = job.control;
  limited.max_steps = kMostExplicitSteps;
  ode::ReferenceSolver nonstiff(context, program.system, ode::Method::tsit5, limited);
  ode::ReferenceSolver stiff(context, program.system, ode::Method::rosenbrock, job.control);
  Values given(program.system.sizes.inputs);
  const std::size_t stride = job.samples;
  for (int run = 0; run < job.subjects * job.variants; ++run) {
    const int subject = run / job.variants, variant = run % job.variants;
    for (int sample = begin; sample < end; ++sample) {
      double* block = job.blocks + subject * stride * job.rows + sample;
      for (int i = 0; i < shape.effects; ++i) {
        given[i] = job.source[i] >= 0 ? block[job.source[i] * stride]
                                      : job.fixed[variant * shape.effects + i];
      }
      Outcome outcome{};
      Values terms = Patient(shape, job, nonstiff).follow(subject, sample, given, outcome);
      if (outcome.status == ode::kStepLimit) {
        terms = Patient(shape, job, stiff).follow(subject, sample, given, outcome);
      }
      for (int i = 0; i < shape.terms; ++i) {
        block[(job.first_term + variant * shape.terms + i) * stride] = terms[i];
      }
      if (job.outcomes != nullptr) job.outcomes[subject * stride + sample] = outcome;
    }
  }
}

}  // namespace warpbio::pk
