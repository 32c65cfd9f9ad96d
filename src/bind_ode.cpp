#include <algorithm>

#include "bind_model.h"
#include "build_config.h"
#include "core/error.h"
#include "jit/device.h"
#include "ode/ensemble.h"
#include "ode/interpreted.h"
#include "ode/source.h"

using namespace warpbio;
using Rcpp::as;
using Rcpp::List;
using Rcpp::Named;

namespace {

// `plan` is from ode_plan() in R, and counts from 0.
ode::System lower(model::Model model, const List& plan) {
  ode::Lowering lowering;
  lowering.outputs = as<std::vector<int>>(plan["outputs"]);
  lowering.jacobian = needs_jacobian(ode::parse_method(plan["method"]));
  lowering.exponents = plan["exponents"];
  return ode::lower(std::move(model), lowering);
}

[[noreturn]] void fail_damaged_grid() { fail("input", "The parameter grid is damaged."); }

// For `count` sets, from set_columns() in R, whose vectors must outlive the result.
std::vector<ode::Column> read_columns(const List& stored, double count) {
  std::vector<ode::Column> columns(stored.size());
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const List each = stored[j];
    ode::Column& column = columns[j];
    if (each.containsElementNamed("skipped")) column.skipped = as<double>(each["skipped"]);
    if (each.containsElementNamed("values")) {
      const SEXP values = each["values"];
      const double repeats = each["repeats"];
      if (TYPEOF(values) != REALSXP || !(repeats >= 1 && repeats < 1e18) ||
          (Rf_xlength(values) == 0 && count > 0)) {
        fail_damaged_grid();
      }
      column.values = REAL(values);
      column.length = Rf_xlength(values);
      column.repeats = static_cast<std::size_t>(repeats);
    } else {
      const Rcpp::IntegerVector directions = each["directions"];
      if (directions.size() != ode::kSobolBits || column.skipped + count >= 1 << ode::kSobolBits)
        fail_damaged_grid();
      std::copy_n(directions.begin(), ode::kSobolBits, column.directions.begin());
      column.from = each["from"];
      column.to = each["to"];
      column.logarithmic = each["log"];
    }
  }
  return columns;
}

ode::Sets read_sets(const model::Model& model, const List& stored) {
  ode::Sets sets;
  sets.count = static_cast<std::size_t>(as<double>(stored["count"]));
  sets.columns = read_columns(stored["columns"], sets.count);
  sets.source = as<std::vector<int>>(stored["source"]);
  sets.fixed = model.default_inputs();
  const Rcpp::NumericVector given = stored["fixed"];
  for (std::size_t i = 0; i < sets.fixed.size(); ++i) {
    if (!ISNAN(given[i])) sets.fixed[i] = given[i];
  }
  return sets;
}

// A tangent vector has length 1, so this times rtol is its absolute tolerance.
constexpr double kTangentTolerance = 0.1;

void read_solver(const List& plan, double span, ode::Ensemble& ensemble) {
  const ode::Sizes& sizes = ensemble.system.sizes;
  ode::Control& control = ensemble.job.control;
  ensemble.method = ode::parse_method(plan["method"]);
  ensemble.single = plan["single"];
  ensemble.compile = plan["compile"];
  control.rtol = plan["rtol"];
  control.step = plan["step"];
  control.max_steps = plan["max_steps"];
  control.seed = static_cast<u64>(as<double>(plan["seed"]));
  if (as<double>(plan["max_step"]) > 0) {
    control.max_step = std::min(as<double>(plan["max_step"]), control.max_step);
  } else if (sizes.timed && span > 0) {
    control.max_step = span / bind::kLeastTimedSteps;
  }
  ensemble.atol = as<std::vector<double>>(plan["atol"]);
  ensemble.atol.resize(sizes.states - sizes.probes, kTangentTolerance * control.rtol);
  ensemble.atol.resize(sizes.states, std::min(control.rtol, 1e-6));
}

void read_task(const List& task, ode::Ensemble& ensemble) {
  ode::Job& job = ensemble.job;
  job.missing = NA_REAL;
  job.start = task["start"];
  if (ensemble.system.sizes.exponents > 0) {
    job.transient = task["transient"];
    job.duration = task["duration"];
    job.renormalise_every = task["renormalise_every"];
    return;
  }
  ensemble.times = as<std::vector<double>>(task["times"]);
  job.time_count = static_cast<int>(ensemble.times.size());
  job.keep_partial = task["keep_partial"];
  for (const int summary : as<std::vector<int>>(task["summaries"])) {
    job.summaries |= summary << 2 * job.summary_count++;
  }
}

ode::Ensemble read_ensemble(const List& model, const List& plan, const List& sets,
                            const List& task) {
  ode::Ensemble ensemble;
  model::Model read = bind::read_model(model);
  ensemble.sets = read_sets(read, sets);
  ensemble.job.first_set = static_cast<i64>(as<double>(sets["first"]));
  ensemble.system = lower(std::move(read), plan);
  read_solver(plan, task["span"], ensemble);
  read_task(task, ensemble);
  return ensemble;
}

}  // namespace

// Where cpp_ode_run() would run.
// [[Rcpp::export(rng = false)]]
SEXP cpp_ode_backend(SEXP settings, Rcpp::List model, Rcpp::List plan, Rcpp::List sets,
                     Rcpp::List task) {
  return bind::with_context(settings, [&](const Context& context) {
    return Rf_mkString(
        backend_name(choose_backend(context, read_ensemble(model, plan, sets, task))));
  });
}

// The status comes back as the codes of a factor, with the count of each.
// [[Rcpp::export(rng = false)]]
SEXP cpp_ode_run(SEXP settings, Rcpp::List model, Rcpp::List plan, Rcpp::List sets, Rcpp::List task,
                 Rcpp::Function toolchain) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    ode::Ensemble ensemble = read_ensemble(model, plan, sets, task);
    ensemble.toolchain = [&] { return bind::read_toolchain(toolchain()); };

    const double count = static_cast<double>(ensemble.sets.count);
    Rcpp::RObject values =
        bind::allocate(context, REALSXP, count * ensemble.values_per_set(), "The result");
    Rcpp::RObject status = bind::allocate(context, INTSXP, count, "The result");
    ensemble.values = REAL(values);
    ensemble.status = INTEGER(status);
    const Backend backend = run_ensemble(context, ensemble);

    std::vector<double> failures(ode::kInterrupted + 1);
    for (std::size_t i = 0; i < ensemble.sets.count; ++i) {
      if (ensemble.status[i]++ != ode::kOk) ++failures[ensemble.status[i] - 1];
    }
    values.attr("dim") = task["dim"];
    values.attr("dimnames") = task["dimnames"];
    status.attr("levels") = task["levels"];
    status.attr("class") = "factor";
    return List::create(Named("values") = values, Named("status") = status,
                        Named("failures") = failures, Named("backend") = backend_name(backend));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_ode_code(Rcpp::List model, Rcpp::List plan, bool cuda) {
  return bind::guarded([&]() -> SEXP {
    return Rcpp::wrap(kernel_source(lower(bind::read_model(model), plan),
                                    ode::parse_method(plan["method"]),
                                    cuda ? ode::Target::cuda : ode::Target::cpu, plan["single"]));
  });
}

// The size in bytes of the machine code that NVRTC makes of `source`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_nvrtc_compile(SEXP settings, std::string source, int capability, Rcpp::List toolchain) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    if constexpr (build::kCuda) {
      return Rcpp::wrap(
          compile_cubin(context, bind::read_toolchain(toolchain), source, capability).size());
    }
    fail("backend", "This build has no NVRTC for compute capability ", capability, ": ",
         build::kNoCudaReason, ".");
  });
}

// The rates and their dense Jacobian at the start values.
// [[Rcpp::export(rng = false)]]
SEXP cpp_ode_linearise(Rcpp::List model, Rcpp::List sets, double time) {
  return bind::guarded([&]() -> SEXP {
    model::Model read = bind::read_model(model);
    const int n = static_cast<int>(read.states.size());
    const std::vector<double> given = read_sets(read, sets).fixed;
    const ode::System system = ode::lower(std::move(read), {});
    const ode::Linearised linear = linearise(system, time, given.data());
    Rcpp::NumericMatrix jacobian(n, n);
    for (std::size_t k = 0; k < system.jacobian.size(); ++k) {
      const model::Entry& entry = system.jacobian[k];
      if (entry.row < n) jacobian(entry.row, entry.column) = linear.entries[k];
    }
    return List::create(
        Named("rates") = std::vector<double>(linear.rates.begin(), linear.rates.begin() + n),
        Named("jacobian") = jacobian);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_sobol_directions(int dimensions) {
  return bind::guarded([&]() -> SEXP {
    List result;
    for (const ode::SobolDirections& each : ode::sobol_directions(dimensions)) {
      result.push_back(std::vector<int>(each.begin(), each.end()));
    }
    return result;
  });
}

// The columns' values in `count` sets from number `first`, counted from 0.
// [[Rcpp::export(rng = false)]]
SEXP cpp_set_values(SEXP settings, Rcpp::List columns, double first, double count) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    List result;
    for (const ode::Column& column : read_columns(columns, first + count)) {
      const Rcpp::RObject values = bind::allocate(context, REALSXP, count, "The expanded grid");
      if (count > 0)
        column.fill(static_cast<std::size_t>(first), static_cast<std::size_t>(count), REAL(values));
      result.push_back(values);
    }
    return result;
  });
}
