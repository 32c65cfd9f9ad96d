// A model and a data set, made ready on one back end for any number of solves and E steps.
#pragma once

#include <warpbio/pk/job.h>

#include <memory>

#include "jit/host.h"
#include "pk/importance.h"
#include "pk/program.h"

namespace warpbio::pk {

struct Study {
  Program program;
  ode::Control control;
  std::vector<Record> records;
  std::vector<int> first_record, first_slot;  // for each subject, and one past the last
  std::vector<double> covariates;

  int subjects() const { return static_cast<int>(first_record.size()) - 1; }
};

// Solves with given parameters. The arrays are as in Job; a block's rows are the `varied`
// parameters and then the terms.
struct Solves {
  std::vector<double> fixed;
  std::vector<int> source;
  int samples, varied;
  double* blocks;
  Outcome* outcomes;
  double* predictions;  // NaN from a failure on

  Job job(const Study& study) const;  // for all subjects, in host memory
};

// An E step. The etas are the last of the effects.
struct Expectation {
  std::vector<double> fixed;  // for each variant
  std::vector<int> source;
  std::vector<u32> points;
  std::vector<double> normals;
  std::vector<Feature> features;
  Importance sizes;   // but for its pointers
  double* summaries;  // for each subject

  Importance plan() const;            // in host memory
  Job job(const Study& study) const;  // likewise, but for its blocks
};

class Engine {
 public:
  explicit Engine(Study study) : study_(std::move(study)) {}
  virtual ~Engine() = default;
  const Study& study() const { return study_; }

  virtual void solve(const Context& context, const Solves& solves) = 0;
  virtual void expect(const Context& context, const Expectation& expectation) = 0;

 protected:
  Study study_;
};

// The back end for about `samples` solves of each subject.
Backend choose_backend(const Context& context, const Study& study, double samples);

// Without a toolchain, the CPU interprets the model.
std::unique_ptr<Engine> host_engine(const Context& context, Study study, Backend backend,
                                    const jit::Toolchain* toolchain);
std::unique_ptr<Engine> cuda_engine(const Context& context, Study study,
                                    const jit::Toolchain& toolchain);

}  // namespace warpbio::pk
