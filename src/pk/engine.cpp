#include "pk/engine.h"

#include <algorithm>

#include "cuda/dispatch.h"

namespace warpbio::pk {
namespace {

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
Backend choose_backend(const Context& context, const Study& study, double samples) {
  const double steps_per_record = study.program.closed_form ? 0.3 : 4;
  const double operations = steps_per_record * study.records.size() *
                            operations_per_step(study.program.system, ode::Method::tsit5);
  const double vectors = std::max(1.0, samples * 8 / jit::vector_bytes(context.simd));
  return choose_backend(context, Cost{0.3e-9 * operations * vectors / context.threads,
                                      operations * samples / 2e12 + 0.02});
}

}  // namespace warpbio::pk
