#include <algorithm>

#include "bind_model.h"
#include "build_config.h"
#include "core/error.h"
#include "cuda/dispatch.h"
#include "jit/device.h"
#include "pk/proposal.h"

using namespace warpbio;
using Rcpp::as;
using Rcpp::IntegerVector;
using Rcpp::List;
using Rcpp::Named;
using Rcpp::NumericMatrix;
using Rcpp::NumericVector;

namespace {

using EnginePointer = Rcpp::XPtr<pk::Engine>;

// Between two records.
constexpr int kMostSteps = 50000;

model::Ids translate(const model::Ids& nodes, const IntegerVector& stored) {
  model::Ids ids;
  for (const int number : stored) {
    if (number < 1 || number > static_cast<int>(nodes.size())) {
      fail("input", "The model is damaged. Make it again with pk_model().");
    }
    ids.push_back(nodes[number - 1]);
  }
  return ids;
}

// `stored` is from pk_parts() in R.
pk::Program read_program(const List& stored) {
  model::Ids nodes;
  model::Model model = bind::read_model(stored["ode"], &nodes);
  pk::Parts parts;
  parts.effects = stored["effects"];
  parts.initial = translate(nodes, stored["initial"]);
  parts.dosing = translate(nodes, stored["dosing"]);
  parts.measures = translate(nodes, stored["measures"]);
  parts.propagate = translate(nodes, stored["propagate"]);
  parts.residuals = as<std::vector<int>>(stored["residuals"]);
  parts.delayed = stored["delayed"];
  parts.steady = stored["steady"];
  parts.gated = stored["gated"];
  return pk::lower(std::move(model), parts);
}

// `stored` is from pk_study() in R, which counts from 1.
void read_records(const List& stored, pk::Study& study) {
  const NumericVector time = stored["time"], amount = stored["amount"], rate = stored["rate"],
                      duration = stored["duration"], interval = stored["interval"],
                      lower = stored["lower"], upper = stored["upper"];
  const IntegerVector subject = stored["subject"], action = stored["action"],
                      target = stored["target"], leading = stored["leading"], own = stored["own"],
                      weight = stored["weight"];
  int slots = 0;
  study.records.reserve(time.size());
  for (int i = 0; i < time.size(); ++i) {
    if (i == 0 || subject[i] != subject[i - 1]) {
      study.first_record.push_back(i);
      study.first_slot.push_back(slots);
    }
    const auto kind = static_cast<pk::Action>(action[i] - 1);
    const int slot = kind == pk::kObserve && weight[i] >= 0 ? slots++ : -1;
    study.records.push_back({time[i], amount[i], rate[i], duration[i], interval[i], lower[i],
                             upper[i], kind, target[i] - 1, leading[i] - 1, own[i] - 1, weight[i],
                             slot});
  }
  study.first_record.push_back(time.size());
  study.first_slot.push_back(slots);
}

pk::Engine& engine_of(SEXP pointer) { return *EnginePointer(pointer).checked_get(); }

pk::Study read_study(const List& parts, const List& records, const List& plan) {
  pk::Study study{read_program(parts), {}, {}, {}, {}, as<std::vector<double>>(plan["covariates"])};
  read_records(records, study);
  study.control.rtol = plan["rtol"];
  study.control.atol = plan["atol"];
  study.control.max_steps = kMostSteps;
  if (study.program.system.sizes.timed) {
    study.control.max_step = as<double>(plan["span"]) / bind::kLeastTimedSteps;
  }
  return study;
}

}  // namespace

// Where cpp_pk_open() would put its engine.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_backend(SEXP settings, Rcpp::List parts, Rcpp::List records, Rcpp::List plan) {
  return bind::with_context(settings, [&](const Context& context) {
    const pk::Study study = read_study(parts, records, plan);
    return Rf_mkString(backend_name(choose_backend(context, study, plan["samples"])));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_open(SEXP settings, Rcpp::List parts, Rcpp::List records, Rcpp::List plan,
                 Rcpp::List toolchain) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    pk::Study study = read_study(parts, records, plan);
    const Backend backend = choose_backend(context, study, plan["samples"]);
    const jit::Toolchain tools = bind::read_toolchain(toolchain);
    std::unique_ptr<pk::Engine> engine;
    if (backend != Backend::cuda) {
      const bool compile = plan["compile"];
      engine = host_engine(context, std::move(study), backend, compile ? &tools : nullptr);
    } else if constexpr (build::kCuda) {
      engine = cuda_engine(context, std::move(study), tools);
    }
    return List::create(Named("pointer") = EnginePointer(engine.release()),
                        Named("backend") = backend_name(backend));
  });
}

// [[Rcpp::export(rng = false)]]
void cpp_pk_close(SEXP pointer) { EnginePointer(pointer).release(); }

// `values` is [sample, varied parameter, subject], and `source` counts from 0. Predictions and SDs
// come back as [prediction, sample], and outcomes as [status and record, sample, subject].
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_solve(SEXP settings, SEXP pointer, std::vector<double> fixed, std::vector<int> source,
                  Rcpp::NumericVector values, int samples) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    pk::Engine& engine = engine_of(pointer);
    const std::size_t subjects = engine.study().subjects(),
                      slots = engine.study().first_slot.back();
    const std::size_t given = values.size() / subjects;
    const std::size_t block = given + std::size_t{1} * engine.study().program.shape.terms * samples;
    const auto allocate = [&](SEXPTYPE type, std::size_t rows, std::size_t columns) {
      return bind::allocate_matrix(context, type, rows, columns, "The predictions");
    };
    const Rcpp::RObject blocks = allocate(REALSXP, block, subjects),
                        both = allocate(REALSXP, 2 * samples, slots),
                        outcomes = allocate(INTSXP, 2, samples * subjects),
                        mean = allocate(REALSXP, slots, samples),
                        sd = allocate(REALSXP, slots, samples);
    for (std::size_t i = 0; i < subjects; ++i) {
      std::copy_n(values.begin() + i * given, given, REAL(blocks) + i * block);
    }
    engine.solve(context, {fixed, source, samples, static_cast<int>(given / samples), REAL(blocks),
                           reinterpret_cast<pk::Outcome*>(INTEGER(outcomes)), REAL(both)});
    double *means = REAL(mean), *sds = REAL(sd);
    for (std::size_t slot = 0; slot < slots; ++slot) {
      const double* row = REAL(both) + 2 * slot * samples;
      for (int k = 0; k < samples; ++k) {
        means[k * slots + slot] = std::isnan(row[k]) ? NA_REAL : row[k];
        sds[k * slots + slot] = std::isnan(row[k]) ? NA_REAL : row[samples + k];
      }
    }
    return List::create(Named("mean") = mean, Named("sd") = sd, Named("outcomes") = outcomes);
  });
}

// Each subject is a column of `start` and of the results.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_modes(SEXP settings, SEXP pointer, std::vector<double> thetas,
                  Rcpp::NumericMatrix omega, Rcpp::NumericMatrix start) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    NumericMatrix mean = Rcpp::clone(start), covariance(omega.size(), start.ncol());
    find_modes(context, engine_of(pointer), thetas, omega.begin(), mean.begin(),
               covariance.begin());
    return List::create(Named("mean") = mean, Named("covariance") = covariance);
  });
}

// `step` is from pk_expect() in R. Each subject's summary is a column of the result.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_expect(SEXP settings, SEXP pointer, Rcpp::List step) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    pk::Engine& engine = engine_of(pointer);
    const pk::Shape& shape = engine.study().program.shape;
    const NumericMatrix effects = step["effects"], omega = step["omega"], mean = step["mean"],
                        covariance = step["covariance"];
    const Rcpp::IntegerMatrix features = step["features"];
    const int n = omega.nrow(), subjects = engine.study().subjects();
    pk::Expectation work{};
    work.sizes.etas = n;
    work.sizes.samples = step["samples"];
    work.sizes.variants = effects.ncol();
    work.sizes.terms = shape.terms;
    work.sizes.feature_count = features.nrow();
    work.sizes.covaried = step["covaried"];
    work.sizes.seed =
        derive_key(static_cast<u64>(as<double>(step["seed"])), as<int>(step["stream"]));
    work.fixed.assign(effects.begin(), effects.end());
    for (int i = 0; i < shape.effects; ++i)
      work.source.push_back(std::max(-1, i + n - shape.effects));
    for (int f = 0; f < features.nrow(); ++f) {
      work.features.push_back(
          {static_cast<pk::Feature::Kind>(features(f, 0)), features(f, 1) - 1, features(f, 2) - 1});
    }
    work.points = pk::sobol_points(n, work.sizes.samples / pk::kScrambles);
    const std::size_t size = pk::Normal::size(n);
    const double inflation = step["inflation"];
    work.normals.resize((subjects + 1) * size);
    pk::pack_normal(n, std::vector<double>(n).data(), omega.begin(), 1, work.normals.data());
    for (std::size_t i = 0; i < static_cast<std::size_t>(subjects); ++i) {
      pk::pack_normal(n, mean.begin() + i * n, covariance.begin() + i * n * n, inflation,
                      &work.normals[(i + 1) * size]);
    }
    Rcpp::RObject summaries =
        bind::allocate_matrix(context, REALSXP, work.sizes.summary_size(), subjects, "Sampling");
    work.summaries = REAL(summaries);
    engine.expect(context, work);
    return summaries;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_evaluate(Rcpp::List ode, Rcpp::IntegerVector roots, std::vector<int> by,
                     Rcpp::NumericMatrix inputs) {
  return bind::guarded([&]() -> SEXP {
    model::Ids nodes;
    model::Model model = bind::read_model(ode, &nodes);
    if (static_cast<std::size_t>(inputs.ncol()) != model.parameters.size()) {
      fail("input", "The model is damaged. Make it again with pk_model().");
    }
    return Rcpp::wrap(
        pk::evaluate(std::move(model), translate(nodes, roots), by, inputs.begin(), inputs.nrow()));
  });
}

// `count` uniform numbers for each of `replicates`, as columns. Each depends on the seed, the
// stream, its replicate and its place alone.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_uniforms(double seed, int stream, Rcpp::IntegerVector replicates, int count) {
  const u64 key = derive_key(static_cast<u64>(seed), stream);
  NumericMatrix values(Rcpp::no_init(count, replicates.size()));
  double* next = values.begin();
  for (const int replicate : replicates) {
    for (int i = 0; i < count; ++i) {
      const Words bits = philox(key, {u32(i), u32(replicate), 0, 0});
      *next++ = uniform(bits.a, bits.b);
    }
  }
  return values;
}

// The size of the model's GPU code for a compute capability. It needs the toolkit, but no GPU.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pk_cubin_size(SEXP settings, Rcpp::List parts, Rcpp::List toolchain, int capability) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const std::string source = kernel_source(read_program(parts), ode::Target::cuda);
    const jit::Toolchain tools = bind::read_toolchain(toolchain);
    if constexpr (build::kCuda) {
      return Rcpp::wrap(compile_cubin(context, tools, source, capability).size());
    }
    fail("backend", "This build has no CUDA, so it cannot compile for sm_", capability, ".");
  });
}
