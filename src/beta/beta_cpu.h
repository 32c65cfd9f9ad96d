// The CPU's work on any part of a job.
#pragma once

#include <atomic>
#include <optional>

#include "beta/beta.h"
#include "beta/kernels.h"
#include "beta/repeats.h"
#include "beta/table.h"

namespace warpbio::beta {

// A value depends on its arguments and the table alone, not on how the job is cut into parts.
class CpuEvaluator {
 public:
  CpuEvaluator(const Context& context, const Job& job);

  // Fills result[begin, end), on all threads.
  void run(std::size_t begin, std::size_t end);
  bool has_table() const { return !table_.empty(); }
  bool produced_nan() const { return produced_nan_; }

 private:
  void run_direct(std::size_t begin, std::size_t end);
  void run_cached(std::size_t begin, std::size_t end, ResultCache& cache);
  void run_table(std::size_t begin, std::size_t end);
  void compute(const double* x, const double* a, const double* b, std::size_t count,
               double* result);

  const Context& context_;
  const Job& job_;
  const Kernels kernels_;
  const Table table_;
  std::vector<std::optional<ResultCache>> caches_;  // by thread; none unless arguments repeat
  std::atomic<bool> produced_nan_{false};
};

}  // namespace warpbio::beta
