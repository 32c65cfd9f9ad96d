#include <gsl/gsl_linalg.h>
#include <gsl/gsl_statistics_double.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "ode/ensemble.h"
#include "ode/reference.h"

namespace warpbio::ode {
namespace {

double summarise(const Job& job, Summary summary, const double* series) {
  const int length = job.time_count;
  switch (summary) {
    case kMinimum:
      return gsl_stats_min(series, 1, length);
    case kMaximum:
      return gsl_stats_max(series, 1, length);
    case kMean:
      return gsl_stats_mean(series, 1, length);
    case kArea: {
      double area = 0;
      for (int i = 1; i < length; ++i) {
        area += (job.times[i] - job.times[i - 1]) * (series[i] + series[i - 1]) / 2;
      }
      return area;
    }
    case kPeakTime: {
      const std::size_t i = gsl_stats_max_index(series, 1, length);
      return std::isnan(series[i]) ? series[i] : job.times[i];
    }
    case kPeriod: {
      Peaks peaks{};
      for (int i = 0; i < length; ++i) follow_peaks(job, peaks, i, series[i]);
      return peaks.summary(kPeriod, job.missing);
    }
    default:
      return series[length - 1];
  }
}

// Steps end at every output time.
void sweep_one(ReferenceSolver& solver, const Job& job) {
  const std::size_t outputs = solver.system().outputs;
  std::vector<double> row(outputs), table(outputs * job.time_count, job.missing);
  for (int i = 0; i < job.time_count; ++i) {
    solver.advance(job.times[i]);
    if (solver.status != kOk) break;
    solver.system().observe(solver.t, solver.y.data(), solver.c.data(), row.data());
    for (std::size_t j = 0; j < outputs; ++j) table[j * job.time_count + i] = row[j];
  }
  if (solver.status != kOk && !job.keep_partial) return;
  if (job.summary_count == 0) std::copy(table.begin(), table.end(), job.values);
  for (std::size_t j = 0; j < outputs; ++j) {
    for (int s = 0; s < job.summary_count; ++s) {
      job.values[j * job.summary_count + s] =
          summarise(job, job.summary(s), &table[j * job.time_count]);
    }
  }
}

// Central differences of fourth order, so that no rule for tangents is shared with the other back
// ends. They have about four digits fewer than the solves.
void add_differences(ReferenceSolver& solver, const Ensemble& ensemble, const Job& job,
                     const std::vector<double>& given) {
  const ScalarSystem& system = solver.system();
  std::vector<double> starts(system.parameters + system.states);
  system.initialise(job.start, given.data(), starts.data());
  const std::size_t size = std::size_t{1} * job.rows() * system.outputs;
  std::vector<double> values(size);
  Job moved_job = job;
  moved_job.values = values.data();
  double* slopes = job.values;
  for (const int input : ensemble.sensitivities) {
    std::fill_n(slopes += size, size, 0.0);
    if (std::isnan(starts[input])) {
      fail("input", "The reference back end needs a value for each of `sensitivities`.");
    }
    const double width = difference_width(starts[input]);
    for (const auto& [offset, weight] : kDifferenceStencil) {
      std::vector<double> moved = given;
      moved[input] = starts[input] + offset * width;
      std::fill(values.begin(), values.end(), job.missing);
      solver.start(job.start, moved.data(), job.first_set);
      sweep_one(solver, moved_job);
      for (std::size_t i = 0; i < size; ++i) slopes[i] += weight * values[i] / width;
    }
  }
}

// Replaces the tangent vectors by Q of their QR decomposition, and adds log |R| to `growth`.
// Returns the largest such term in size.
double renormalise(ReferenceSolver& solver, std::vector<double>& growth) {
  const std::size_t count = solver.system().exponents, n = solver.system().dimension;
  double* vectors = solver.y.data() + solver.y.size() - solver.system().probes - count * n;
  std::vector<double> cells(n * count), scalars(count);
  gsl_matrix_view rows = gsl_matrix_view_array(vectors, count, n);
  gsl_matrix_view qr = gsl_matrix_view_array(cells.data(), n, count);
  gsl_vector_view tau = gsl_vector_view_array(scalars.data(), count);
  gsl_matrix_transpose_memcpy(&qr.matrix, &rows.matrix);
  gsl_linalg_QR_decomp(&qr.matrix, &tau.vector);
  double largest = 0;
  for (std::size_t j = 0; j < count; ++j) {
    const double term = std::log(std::fabs(gsl_matrix_get(&qr.matrix, j, j)));
    growth[j] += term;
    largest = std::max(largest, std::fabs(term));
    gsl_vector_view vector = gsl_matrix_row(&rows.matrix, j);
    gsl_vector_set_basis(&vector.vector, j);
    gsl_linalg_QR_Qvec(&qr.matrix, &tau.vector, &vector.vector);
  }
  return largest;
}

void lyapunov_one(ReferenceSolver& solver, const Job& job) {
  const std::size_t count = solver.system().exponents;
  const double length = job.duration / kLyapunovWindows;
  std::vector<std::vector<double>> rates(count);
  std::vector<double> growth(count);
  renormalise(solver, growth);
  double longest = job.control.step == 0 ? 1e-6 * length : HUGE_VAL;
  for (int window = 0; window <= kLyapunovWindows; ++window) {
    const double stop = job.start + job.transient + window * length;
    growth.assign(count, 0);
    solver.forget_steps();
    while (solver.status == kOk && solver.t < stop) {
      solver.step(std::min(stop, solver.t + longest));
      // No vector may shrink to below its tolerance in one step.
      const double change = renormalise(solver, growth);
      if (job.control.step == 0) longest = std::min(length, longest * (change > 1 ? 0.7 : 1.2));
    }
    for (std::size_t j = 0; window > 0 && j < count; ++j) {
      if (solver.status == kOk && !std::isfinite(growth[j])) solver.status = kTangentLost;
      rates[j].push_back(growth[j] / length);
    }
    if (solver.status != kOk) return;
  }
  const auto mean = [](const std::vector<double>& x) {
    return gsl_stats_mean(x.data(), 1, x.size());
  };
  std::sort(rates.begin(), rates.end(), [&](auto& a, auto& b) { return mean(a) > mean(b); });
  for (std::size_t j = 0; j < count; ++j) {
    job.values[j] = mean(rates[j]);
    job.values[count + j] =
        gsl_stats_sd(rates[j].data(), 1, kLyapunovWindows) / std::sqrt(kLyapunovWindows);
  }
}

}  // namespace

void run_reference(const Context& context, const Ensemble& ensemble) {
  const Sets& sets = ensemble.sets;
  ReferenceSolver solver(context, ensemble.system, ensemble.method,
                         ensemble.host_job(0, 0, nullptr).control);
  std::vector<double> columns(sets.columns.size()), given = sets.fixed;
  context.monitor->begin("Solving", sets.count);
  for (std::size_t set = 0; set < sets.count; ++set) {
    const Job job = ensemble.host_job(set, 1, nullptr);
    std::fill_n(job.values, ensemble.values_per_set(), job.missing);
    sets.fill(set, 1, columns.data());
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (sets.source[i] >= 0) given[i] = columns[sets.source[i]];
    }
    if (std::any_of(columns.begin(), columns.end(), [](double x) { return std::isnan(x); })) {
      solver.status = kMissingInput;
    } else {
      solver.start(job.start, given.data(), job.first_set);
      const Sizes& sizes = ensemble.system.sizes;
      (sizes.task == Task::exponents ? lyapunov_one : sweep_one)(solver, job);
      if (sizes.task == Task::exponents && solver.c[sizes.parameters - 1] != 0) {
        solver.status = after_simultaneous_jumps(solver.status);
      }
    }
    *job.status = solver.status;
    if (solver.status == kOk) add_differences(solver, ensemble, job, given);
    context.monitor->advance();
    context.monitor->poll();
  }
}

}  // namespace warpbio::ode
