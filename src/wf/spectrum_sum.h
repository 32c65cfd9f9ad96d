// The spectrum of a simulation, summed as it runs, so that no mutation is stored.
#pragma once

#include <warpbio/double_double.h>

#include <mutex>
#include <optional>
#include <vector>

#include "wf/sampling.h"

namespace warpbio::wf {

class SpectrumSum {
 public:
  // The request has no counts. A `seed` asks for one random sample, and otherwise all are averaged.
  SpectrumSum(const Context& context, SampleRequest request, std::optional<u64> seed);

  // Any thread may add. `counts` is [mutation][population], and the numbers key the random sample.
  void add(const std::vector<u64>& mutations, const std::vector<i32>& counts);
  // Adds unit times each value to the cells.
  void add_cells(const std::vector<u64>& values, double unit);
  void clear();
  void write(double* spectrum) const;

  const SampleRequest request;
  const std::optional<u64> key;  // of the random sample
  const std::size_t cells;
  // The mutations with each count, if there is one population that is small enough and the samples
  // are averaged. Otherwise it is empty, and the cells are summed.
  std::vector<u64> tally;

 private:
  const Context& context_;
  std::mutex mutex_;
  std::vector<DoubleDouble<double>> sums_;  // so that the order of the additions does not show
};

}  // namespace warpbio::wf
