#include "wf/diffusion.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "cuda/dispatch.h"
#include "wf/diffusion_basis.h"
#include "wf/diffusion_program.h"

namespace warpbio::wf {
namespace {

constexpr int kLastLevel = 8, kLastMonomialLevel = 2;

// A run may have this many coefficients. One that only refines a result may update them this often,
// which takes a core some minutes.
constexpr double kMostCoefficients = 1 << 30, kMostRefiningWork = 5e10;

// Seconds to update a coefficient on a core with AVX2 and on an H100; a pass takes the card at
// least kCudaPass however small it is.
constexpr double kCpuUpdate = 1.5e-8, kCudaUpdate = 1.5e-10, kCudaPass = 5e-6, kCudaCall = 1e-3;

// Level 0 is meant to reach the tolerance, so that level 1 shows that it has.
Resolution resolution(double tolerance, int level) {
  return {(3 - std::log(tolerance)) * std::pow(1.15, level), level,
          0.27 * std::pow(std::min(tolerance, 1e-3) / 1e-3, 0.25) / std::pow(1.4, level)};
}

// One class of effects of one request.
struct Job {
  const DiffusionRequest* request;
  EffectClass kind;
  Basis basis;
  int level = -1;                    // the last that was run
  bool finished = false;             // converged, or at a limit
  std::vector<double> coarse, fine;  // the spectra of the last two levels
};

struct Run {
  Job* job;
  int level;
  Problem problem;
  std::vector<double> spectrum;
};

double estimated_work(const Problem& problem, double& passes) {
  double work = passes = 0;
  for (const Segment& segment : problem.segments) {
    if (segment.axes.size() == 1 || std::isinf(segment.duration)) continue;
    for (const Steps& steps : time_steps(segment, problem, false)) {
      passes += 4.0 * steps.count;
      work += 4.0 * steps.count * segment.size();
    }
  }
  return work;
}

class Refinement {
 public:
  Refinement(const Context& context, const std::vector<DiffusionRequest>& requests,
             double tolerance)
      : context_(context), tolerance_(tolerance) {
    serial_.threads = 1;
    double bytes = 0;
    for (const DiffusionRequest& request : requests) {
      double cells = 1;
      for (const Sample& sample : request.samples) cells *= sample.chromosomes + 1.0;
      bytes += 8 * cells * (3 * request.classes.size() + 2);
      first_jobs_.push_back(jobs_.size());
      for (const EffectClass& kind : request.classes) {
        const bool rare = context.backend != Backend::reference &&
                          suits_monomials(*request.history, request.samples, kind.effect);
        jobs_.push_back(
            {&request, kind, rare ? Basis::monomial : Basis::gegenbauer, -1, false, {}, {}});
      }
    }
    first_jobs_.push_back(jobs_.size());
    require_host_memory(context, bytes, "The spectrum");
  }

  DiffusionResults run() {
    DiffusionResults results{std::vector<DiffusionResult>(first_jobs_.size() - 1), Backend::cpu};
    for (std::vector<Run> runs = next_runs(); !runs.empty(); runs = next_runs()) {
      solve(runs);
      for (Run& run : runs) {
        run.job->coarse = std::move(run.job->fine);
        run.job->fine = std::move(run.spectrum);
        run.job->level = run.level;
      }
      parallel_for(context_, results.spectra.size(),
                   [&](std::size_t i, int) { results.spectra[i] = combine(i); });
    }
    results.backend = backend_.value_or(Backend::cpu);
    return results;
  }

 private:
  // The first two levels of a new job, or the next of one that has not converged.
  std::vector<Run> next_runs() {
    std::vector<Run> runs;
    for (Job& job : jobs_) {
      if (job.finished) continue;
      if (job.basis == Basis::monomial && job.level == kLastMonomialLevel) {
        job.basis = Basis::gegenbauer;
        job.level = -1;
      }
      if (job.level < 0) runs.push_back({&job, 0, {}, {}});
      if (job.level < kLastLevel) runs.push_back({&job, std::max(job.level + 1, 1), {}, {}});
    }
    std::vector<double> work(runs.size()), passes(runs.size());
    parallel_for(context_, runs.size(), [&](std::size_t i, int) {
      Job& job = *runs[i].job;
      runs[i].problem = make_problem(*job.request->history, job.request->samples, job.kind.effect,
                                     job.basis, resolution(tolerance_, runs[i].level));
      work[i] = estimated_work(runs[i].problem, passes[i]);
      if (!affordable(runs[i], work[i])) job.finished = true;
    });
    if (!backend_ && !runs.empty()) choose(work, passes);
    const auto dropped = [](const Run& run) { return run.job->finished; };
    runs.erase(std::remove_if(runs.begin(), runs.end(), dropped), runs.end());
    return runs;
  }

  // The first two levels must be run, or there is no result.
  static bool affordable(const Run& run, double work) {
    std::size_t size = 0;
    for (const Segment& segment : run.problem.segments) size = std::max(size, segment.size());
    if (run.level > 1) return size <= kMostCoefficients / 64 && work <= kMostRefiningWork;
    if (size <= kMostCoefficients) return true;
    fail("memory", "The diffusion would need ", 1.0 * size, " coefficients. Take smaller samples, ",
         "or simulate the model: wf_sfs(model, n).");
  }

  void choose(const std::vector<double>& work, const std::vector<double>& passes) {
    const double total = std::accumulate(work.begin(), work.end(), 0.0);
    const double latency = *std::max_element(passes.begin(), passes.end()) * kCudaPass;
    backend_ = choose_backend(context_, {total * kCpuUpdate / processor(context_).threads,
                                         kCudaCall + latency, total * kCudaUpdate});
  }

  std::vector<Program> compile(const std::vector<Run>& runs, int lanes) const {
    std::vector<Program> programs(runs.size());
    parallel_for(context_, runs.size(), [&](std::size_t i, int) {
      programs[i] = compile_program(serial_, runs[i].problem, lanes);
    });
    return programs;
  }

  Coefficients run_programs(const std::vector<Run>& runs) {
    if constexpr (build::kCuda) {
      Coefficients results;
      const auto on_card = [&] { results = run_programs_cuda(context_, compile(runs, 1)); };
      if (backend_ == Backend::cuda && try_cuda(context_, on_card)) return results;
      backend_ = Backend::cpu;
    }
    return run_programs_cpu(context_, compile(runs, cpu_lanes(context_)));
  }

  void solve(std::vector<Run>& runs) {
    if (backend_ == Backend::reference) {
      for (Run& run : runs) run.spectrum = solve_reference(context_, run.problem);
    } else {
      Coefficients coefficients = run_programs(runs);
      parallel_for(context_, runs.size(), [&](std::size_t i, int) {
        runs[i].spectrum = sample_spectrum(serial_, runs[i].problem, std::move(coefficients[i]));
      });
    }
    for (Run& run : runs) run.spectrum.front() = run.spectrum.back() = 0;
  }

  // Sums a request's classes, and marks those that have converged. A class's change is measured
  // against the sum, so that one with few sites need not be accurate.
  DiffusionResult combine(std::size_t request) {
    Job *const begin = &jobs_[first_jobs_[request]], *const end =
                                                         begin + begin->request->classes.size();
    const std::size_t cells = begin->fine.size();
    DiffusionResult result{std::vector<double>(cells), 0};
    for (const Job* job = begin; job != end; ++job) {
      for (std::size_t i = 0; i < cells; ++i) result.cells[i] += job->kind.weight * job->fine[i];
    }
    const double sites = std::accumulate(result.cells.begin(), result.cells.end(), 0.0);
    const double floor = std::abs(sites) * std::min(1e-4, 0.1 / cells) + 1e-300;
    std::vector<double> scales(cells), changes(cells);
    for (std::size_t i = 0; i < cells; ++i) scales[i] = 1 / std::max(result.cells[i], floor);
    for (Job* job = begin; job != end; ++job) {
      double largest = 0;
      for (std::size_t i = 0; i < cells; ++i) {
        const double change = std::abs(job->fine[i] - job->coarse[i]) * scales[i];
        largest = std::max(largest, std::isnan(change) ? HUGE_VAL : change);
        changes[i] += job->kind.weight * change;
      }
      job->finished |= largest <= tolerance_;
    }
    result.error = std::isfinite(sites) && sites >= 0
                       ? *std::max_element(changes.begin(), changes.end())
                       : HUGE_VAL;
    for (double& cell : result.cells) cell = std::max(cell, 0.0);
    return result;
  }

  const Context& context_;
  Context serial_ = context_;
  const double tolerance_;
  std::vector<Job> jobs_;
  std::vector<std::size_t> first_jobs_;  // of each request
  std::optional<Backend> backend_;
};

}  // namespace

DiffusionResults expected_by_diffusion(const Context& context,
                                       const std::vector<DiffusionRequest>& requests,
                                       double tolerance) {
  DiffusionResults results = Refinement(context, requests, tolerance).run();
  for (const DiffusionResult& result : results.spectra) {
    if (result.error < 1) continue;
    fail("unsupported", "The diffusion engine does not converge for this model. ",
         "Simulate it instead: ", "wf_sfs(model, n).");
  }
  return results;
}

}  // namespace warpbio::wf
