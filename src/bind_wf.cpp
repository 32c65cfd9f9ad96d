#include "bind_wf.h"

#include "wf/expected.h"
#include "wf/sampling.h"
#include "wf/simulate.h"

using namespace warpbio;
using bind::read_parameters;
using bind::require_intact;
using bind::values_of;
using Rcpp::List;
using Rcpp::Named;

namespace {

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

// The spectrum of a simulation up to `generation`, with the back end as its attribute.
// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_simulate_spectrum(SEXP settings, Rcpp::List model, int generation,
                              std::vector<int> sample, bool with_replacement, bool draw,
                              double seed) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    wf::Parameters parameters = read_parameters(model);
    parameters.generations = generation;
    const wf::Model compiled(context, std::move(parameters));
    std::vector<int> chromosomes;
    for (int p = 0; p < compiled.populations; ++p)
      chromosomes.push_back(compiled.chromosomes(generation, p));
    Rcpp::RObject spectrum = allocate_spectrum(context, sample);
    const u64 key = static_cast<u64>(seed);
    wf::SpectrumSum sum(context, {0, nullptr, chromosomes, sample, with_replacement},
                        draw ? std::optional(key) : std::nullopt);
    spectrum.attr("backend") = backend_name(wf::simulate_spectrum(context, compiled, key, sum));
    sum.write(REAL(spectrum));
    return spectrum;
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
    const Rcpp::RObject spectrum = allocate_spectrum(context, sample);
    wf::expected_exactly(context, read_parameters(model), sample, with_replacement, REAL(spectrum));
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
