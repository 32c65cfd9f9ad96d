// The CPU and the reference: they differ in what solves a range of samples.
#include <algorithm>
#include <cmath>
#include <optional>

#include "core/memory.h"
#include "core/parallel.h"
#include "ode/watch.h"
#include "pk/engine.h"
#include "pk/interpreted.h"

namespace warpbio::pk {
namespace {

// The solves in one piece of work; a whole number of vectors.
constexpr int kPiece = 256;

// An E step holds this much at a time, unless that is less than a block for each thread.
constexpr std::size_t kWorkingBytes = std::size_t{16} << 20;

class HostEngine : public Engine {
 public:
  HostEngine(const Context& context, Study study, Backend backend, const Workload& workload)
      : Engine(std::move(study), backend), reference_(backend == Backend::reference) {
    if (reference_ || workload.compile == jit::Compile::never) return;
    kernel_ = reinterpret_cast<Kernel>(host_kernel(context, workload.toolchain,
                                                   kernel_source(study_.program, ode::Target::cpu),
                                                   workload.compile));
  }

  void solve(const Context& context, const Solves& solves) override {
    const Job job = solves.job(study_);
    std::fill_n(job.predictions, std::size_t{2} * study_.first_slot.back() * job.samples, NAN);
    context.monitor->begin("Solving", std::size_t{1} * job.subjects * job.samples);
    run(workers(context), job, [](int, int, int) {});
  }

  void expect(const Context& caller, const Expectation& expectation) override {
    const Context context = workers(caller);
    const Importance plan = expectation.plan();
    const int subjects = study_.subjects();
    const std::size_t size = plan.block_size(), fitting = kWorkingBytes / (8 * size);
    const int batch = std::min<std::size_t>(subjects, round_up(fitting + 1, context.threads));
    if (blocks_.size() < batch * size) {
      require_host_memory(context, 8.0 * batch * size, "Sampling");
      blocks_.resize(batch * size);
    }
    context.monitor->begin("Sampling", std::size_t{1} * subjects * plan.samples);
    for (int first = 0; first < subjects; first += batch) {
      Job job = expectation.job(study_);
      job.first_record += first;
      job.subjects = std::min(batch, subjects - first);
      job.blocks = blocks_.data();
      run(context, job, [&](int subject, int begin, int end) {
        for (int k = begin; k < end; ++k) draw(plan, first + subject, k, &blocks_[subject * size]);
      });
      parallel_for(context, job.subjects, [&](std::size_t subject, int) {
        summarise(plan, SingleThread{}, &blocks_[subject * size],
                  expectation.summaries + (first + subject) * plan.summary_size());
      });
    }
  }

 private:
  using Kernel = void (*)(Job, int begin, int end);

  Context workers(Context context) {
    if (reference_) context.threads = 1;
    interpreters_.resize(context.threads);
    return context;
  }

  // A piece is some samples of one subject, or all of several. `prepare` comes before each solve.
  template <class Prepare>
  void run(const Context& context, const Job& whole, Prepare prepare) {
    const int pieces = divide_up(whole.samples, kPiece),
              group = divide_up(kPiece / 4, whole.samples);
    const std::size_t stride = whole.samples;
    const auto run_piece = [&](std::size_t item, int worker) {
      const int first = item / pieces * group, begin = item % pieces * kPiece;
      const int end = std::min(begin + kPiece, whole.samples);
      ode::HostWatch watch(context);
      Job job = whole;
      job.control.watch = watch.watch();
      job.subjects = std::min(group, whole.subjects - first);
      job.first_record += first;
      job.blocks += first * stride * job.rows;
      if (job.outcomes != nullptr) job.outcomes += first * stride;
      for (int i = 0; i < job.subjects; ++i) prepare(first + i, begin, end);
      if (reference_) {
        solve_reference(context, study_.program, job, begin, end);
      } else if (kernel_ != nullptr) {
        kernel_(job, begin, end);
      } else {
        if (!interpreters_[worker]) interpreters_[worker].emplace(study_.program);
        interpret(*interpreters_[worker], job, begin, end);
      }
      watch.rethrow();
      context.monitor->advance(job.subjects * (end - begin));
    };
    parallel_for(context, divide_up(whole.subjects, group) * pieces, run_piece);
  }

  bool reference_;
  Kernel kernel_ = nullptr;
  std::vector<std::optional<InterpretedProgram>> interpreters_;
  std::vector<double> blocks_;
};

}  // namespace

std::unique_ptr<Engine> host_engine(const Context& context, Study study, Backend backend,
                                    const Workload& workload) {
  return std::make_unique<HostEngine>(context, std::move(study), backend, workload);
}

}  // namespace warpbio::pk
