#include <algorithm>
#include <cmath>

#include "bind.h"
#include "core/error.h"
#include "wf/expected.h"
#include "wf/sampling.h"
#include "wf/simulate.h"

using namespace warpbio;
using Rcpp::List;
using Rcpp::Named;

namespace {

// Models and simulations are plain lists that users can edit, so their shapes are checked here.
void require_intact(bool intact, const char* what) {
  if (!intact) fail("input", "The ", what, " has been altered and cannot be used. Make it again.");
}

template <class T>
const T* values_of(SEXP x, double length, const char* what) {
  require_intact(
      TYPEOF(x) == (std::is_same_v<T, int> ? INTSXP : REALSXP) && Rf_xlength(x) == length, what);
  return static_cast<const T*>(DATAPTR_RO(x));
}

template <class T>
wf::Schedule<T> read_schedule(const List& model, const char* name, int columns, double low,
                              double high) {
  const SEXP x = model[name];
  const int rows = Rf_nrows(x);
  require_intact(rows == 1 || rows == Rf_asInteger(model["generations"]) + 1, "model");
  const T* values = values_of<T>(x, 1.0 * rows * columns, "model");
  require_intact(
      std::all_of(values, values + Rf_xlength(x), [&](T v) { return v >= low && v <= high; }),
      "model");
  return {values, static_cast<std::size_t>(rows)};
}

// The rows of a two-column matrix.
template <class Pair>
std::vector<Pair> read_pairs(SEXP x) {
  const int rows = Rf_nrows(x);
  const double* values = values_of<double>(x, 2.0 * rows, "model");
  std::vector<Pair> pairs;
  for (int i = 0; i < rows; ++i) pairs.push_back({values[i], values[rows + i]});
  return pairs;
}

wf::Parameters read_parameters(const List& model) {
  wf::Parameters m;
  m.generations = Rf_asInteger(model["generations"]);
  const int populations = m.populations = Rf_ncols(model["chromosomes"]);
  require_intact(m.generations >= 0 && populations > 0, "model");
  m.curves = Rcpp::as<std::vector<double>>(model["curves"]);
  const SEXP proportions = model["proportions"];
  const R_xlen_t matrices = Rf_xlength(proportions) / populations / populations;
  m.proportions =
      values_of<double>(proportions, 1.0 * matrices * populations * populations, "model");
  m.chromosomes = read_schedule<int>(model, "chromosomes", populations, 0, INT_MAX);
  m.mutation = read_schedule<double>(model, "mutation", populations, 0, HUGE_VAL);
  m.heterozygote = read_schedule<double>(model, "heterozygote", populations, -HUGE_VAL, HUGE_VAL);
  m.homozygote = read_schedule<double>(model, "homozygote", populations, -HUGE_VAL, HUGE_VAL);
  m.inbreeding = read_schedule<double>(model, "inbreeding", populations, 0, 1);
  m.curve =
      read_schedule<int>(model, "curve", populations, 0, m.curves.size() / (wf::kCurveSteps + 1));
  m.migration = read_schedule<int>(model, "migration", 1, 0, matrices);
  m.knots = read_pairs<wf::Knot>(model["knots"]);
  m.classes = read_pairs<wf::EffectClass>(model["classes"]);
  return m;
}

wf::Model read_model(const Context& context, const List& model) {
  return wf::Model(context, read_parameters(model));
}

Rcpp::RObject allocate_spectrum(const Context& context, const std::vector<int>& sample) {
  double cells = 1;
  for (const int n : sample) cells *= n + 1.0;
  return bind::allocate(context, REALSXP, cells, "The spectrum");
}

List cohort_table(const std::vector<wf::Cohort>& cohorts) {
  std::vector<double> first;
  std::vector<int> generation, population;
  for (std::size_t i = 0; i + 1 < cohorts.size(); ++i) {
    first.push_back(cohorts[i].first + 1.0);
    generation.push_back(cohorts[i].born);
    population.push_back(cohorts[i].origin + 1);
  }
  return List::create(Named("first") = first, Named("generation") = generation,
                      Named("population") = population);
}

// From simulation_request() in R. A shard's has a `range` of mutations.
wf::Request read_request(const wf::Model& model, const List& stored) {
  wf::Request request{stored["from_equilibrium"],
                      {},
                      Rcpp::as<std::vector<int>>(stored["sample_at"]),
                      static_cast<u64>(Rf_asReal(stored["seed"])),
                      static_cast<u32>(Rf_asInteger(stored["leg"]))};
  const SEXP counts = stored["counts"], effects = stored["s"];
  if (counts != R_NilValue) {
    const std::size_t rows = request.carried.mutations = Rf_nrows(counts);
    request.carried.counts = values_of<int>(counts, 1.0 * rows * model.populations, "simulation");
    if (effects != R_NilValue)
      request.carried.effects = values_of<double>(effects, rows, "simulation");
  }
  if (stored.containsElementNamed("range")) {
    const double* range = values_of<double>(stored["range"], 2, "checkpoint");
    request.begin = static_cast<u64>(range[0]);
    if (std::isfinite(range[1])) request.end = static_cast<u64>(range[1]);
  }
  return request;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_plan(SEXP settings, Rcpp::List model, Rcpp::List wanted) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const wf::Model compiled = read_model(context, model);
    const wf::Outline outline = wf::outline(context, compiled, read_request(compiled, wanted));
    return List::create(
        Named("backend") = backend_name(outline.backend), Named("steps") = outline.steps,
        Named("bytes") = outline.bytes,
        Named("cuts") = std::vector<double>(outline.cuts.begin(), outline.cuts.end()));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_simulate(SEXP settings, Rcpp::List model, Rcpp::List wanted) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const wf::Model compiled = read_model(context, model);
    wf::Request request = read_request(compiled, wanted);
    const std::size_t samples = request.sample_at.size();
    Rcpp::RObject ids, table, drawn;
    const auto allocate = [&](std::size_t rows) {
      const std::string what = concat("Keeping ", rows, " mutations");
      const bool has_effects = !compiled.knots.empty();
      table = bind::allocate_matrix(context, INTSXP, rows, compiled.populations * samples, what);
      table.attr("dim") = Rcpp::IntegerVector::create(rows, compiled.populations, samples);
      ids = bind::allocate(context, REALSXP, rows, what);
      if (has_effects) drawn = bind::allocate(context, REALSXP, rows, what);
      return wf::Table{rows, REAL(ids), INTEGER(table), has_effects ? REAL(drawn) : nullptr};
    };
    const wf::Outcome outcome = wf::simulate(context, compiled, std::move(request), allocate);
    return List::create(Named("id") = ids, Named("counts") = table, Named("s") = drawn,
                        Named("cohorts") = cohort_table(outcome.cohorts),
                        Named("arisen") = static_cast<double>(outcome.cohorts.back().first),
                        Named("fixations") =
                            std::vector<double>(outcome.fixations.begin(), outcome.fixations.end()),
                        Named("backend") = backend_name(outcome.backend));
  });
}

// `slice` counts from 0 along the last dimension of `counts`. A `seed` asks for one random sample.
// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_sample(SEXP settings, SEXP counts, int slice, std::vector<int> chromosomes,
                   std::vector<int> sample, bool with_replacement, SEXP seed) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const std::size_t rows = Rf_nrows(counts), cells = rows * chromosomes.size();
    require_intact(TYPEOF(counts) == INTSXP && Rf_xlength(counts) >= (slice + 1.0) * cells,
                   "simulation");
    const wf::SampleRequest request{rows, INTEGER(counts) + slice * cells, chromosomes, sample,
                                    with_replacement};
    require_intact(wf::counts_in_range(context, request), "simulation");
    const Rcpp::RObject spectrum = allocate_spectrum(context, sample);
    if (seed == R_NilValue) {
      wf::average_spectrum(context, request, REAL(spectrum));
    } else {
      wf::draw_spectrum(context, request, static_cast<u64>(Rf_asReal(seed)), REAL(spectrum));
    }
    return spectrum;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_expected(SEXP settings, Rcpp::List model, std::vector<int> sample,
                     bool with_replacement) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const wf::Model compiled = read_model(context, model);
    const Rcpp::RObject spectrum = allocate_spectrum(context, sample);
    wf::expected_exactly(context, compiled, sample, with_replacement, REAL(spectrum));
    return spectrum;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_exact_obstacle(Rcpp::List model, std::vector<int> sample) {
  return bind::guarded([&]() -> SEXP {
    const std::string obstacle = wf::exact_obstacle(read_parameters(model), sample);
    return obstacle.empty() ? R_NilValue : Rcpp::wrap(obstacle);
  });
}

// Projects the first dimension of `cells`, a matrix, to `sample` chromosomes and makes it the last.
// [[Rcpp::export(rng = false)]]
SEXP cpp_sfs_project(SEXP settings, Rcpp::NumericMatrix cells, int sample) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject projected =
        bind::allocate_matrix(context, REALSXP, cells.ncol(), sample + 1, "The spectrum");
    wf::project(context, cells.begin(), cells.nrow() - 1, cells.ncol(), sample, REAL(projected));
    return projected;
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<double> cpp_wf_poisson(std::vector<double> means, double seed, int replicate) {
  return wf::poisson_counts(std::move(means), static_cast<u64>(seed), replicate);
}

// For the tests of the sampler: the draw that each 32-bit word gives.
// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_binomials(SEXP settings, int size, std::vector<double> means,
                      std::vector<double> words) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject draws = bind::allocate(context, INTSXP, words.size(), "The draws");
    means.resize(words.size());
    wf::draw_binomials(context, size, means, {words.begin(), words.end()}, INTEGER(draws));
    return draws;
  });
}
