#include "pk/engine.h"

#include <algorithm>

#include "cuda/dispatch.h"
#include "pk/proposal.h"

namespace warpbio::pk {
namespace {

// Between two records.
constexpr int kMostSteps = 50000;

Job study_job(const Study& study, const std::vector<double>& fixed, const std::vector<int>& source,
              int samples) {
  Job job{};
  job.control = study.control;
  job.records = study.records.data();
  job.first_record = study.first_record.data();
  job.covariates = study.covariates.data();
  job.fixed = fixed.data();
  job.source = source.data();
  job.subjects = study.subjects();
  job.samples = samples;
  job.variants = 1;
  return job;
}

}  // namespace

void Study::add_record(Record record, bool new_subject) {
  if (new_subject) {
    first_record.push_back(first_record.back());
    first_slot.push_back(first_slot.back());
  }
  record.slot = record.action == kObserve && record.weight >= 0 ? first_slot.back()++ : -1;
  records.push_back(record);
  ++first_record.back();
}

void Study::set_tolerances(double rtol, double atol) {
  double earliest = HUGE_VAL, latest = -HUGE_VAL, span = 1e-6;
  for (const Record& record : records) {
    earliest = std::min(earliest, record.time);
    latest = std::max(latest, record.time);
    span = std::max({span, latest - earliest, record.interval});
  }
  control.rtol = rtol;
  control.atol = atol;
  control.max_steps = kMostSteps;
  control.max_step = default_max_step(program.system, span);
}

Expectation::Expectation(const Study& study, const SamplingRequest& request)
    : fixed(request.effects),
      points(sobol_points(request.etas, request.samples / kScrambles)),
      features(request.features),
      sizes{} {
  const Shape& shape = study.program.shape;
  const int n = request.etas, thetas = shape.effects - n;
  sizes.etas = n;
  sizes.samples = request.samples;
  sizes.variants = shape.effects > 0 ? static_cast<int>(fixed.size()) / shape.effects : 1;
  sizes.terms = shape.terms;
  sizes.feature_count = static_cast<int>(features.size());
  sizes.covaried = request.covaried;
  sizes.seed = request.seed;
  for (int i = 0; i < shape.effects; ++i) source.push_back(i < thetas ? -1 : i - thetas);

  const std::size_t size = Normal::size(n), subjects = study.subjects();
  normals.resize((subjects + 1) * size);
  pack_normal(n, std::vector<double>(n).data(), request.omega, 1, normals.data());
  for (std::size_t i = 0; i < subjects; ++i) {
    pack_normal(n, request.means + i * n, request.covariances + i * n * n, request.inflation,
                &normals[(i + 1) * size]);
  }
}

Job Solves::job(const Study& study) const {
  Job job = study_job(study, fixed, source, samples);
  job.rows = varied + study.program.shape.terms;
  job.first_term = varied;
  job.blocks = blocks;
  job.outcomes = outcomes;
  job.predictions = predictions;
  return job;
}

Importance Expectation::plan() const {
  Importance plan = sizes;
  plan.points = points.data();
  plan.normals = normals.data();
  plan.features = features.data();
  return plan;
}

Job Expectation::job(const Study& study) const {
  Job job = study_job(study, fixed, source, sizes.samples);
  job.variants = sizes.variants;
  job.rows = sizes.rows();
  job.first_term = sizes.first_term();
  return job;
}

// Both back ends compile for about as long, so that is left out.
Backend choose_backend(const Context& context, const Study& study, const Workload& workload) {
  const double samples = workload.samples;
  const double steps_per_record = study.program.closed_form ? 0.3 : 4;
  const double operations = steps_per_record * study.records.size() *
                            operations_per_step(study.program.system, ode::Method::tsit5);
  const double vectors = std::max(1.0, samples * 8 / jit::vector_bytes(context.simd));
  return choose_backend(context, Cost{0.3e-9 * operations * vectors / context.threads,
                                      operations * samples / 2e12 + 0.02});
}

std::unique_ptr<Engine> open_engine(const Context& context, Study study, const Workload& workload) {
  const Backend backend = choose_backend(context, study, workload);
  if constexpr (build::kCuda) {
    std::unique_ptr<Engine> engine;
    const auto on_card = [&] { engine = cuda_engine(context, study, workload.toolchain); };
    if (backend == Backend::cuda && try_cuda(context, on_card)) return engine;
  }
  return host_engine(context, std::move(study),
                     backend == Backend::reference ? backend : Backend::cpu, workload);
}

}  // namespace warpbio::pk
