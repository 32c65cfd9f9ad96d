#include "wf/spectrum_sum.h"

#include <algorithm>

#include "core/memory.h"
#include "wf/streams.h"

namespace warpbio::wf {
namespace {

constexpr int kLargestTally = 1 << 24;

std::size_t checked_cells(const Context& context, const std::vector<int>& sample) {
  double cells = 1;
  for (const int n : sample) cells *= n + 1.0;
  require_host_memory(context, 8 * cells * (3 + context.threads), "Summing the spectrum");
  return static_cast<std::size_t>(cells);
}

}  // namespace

SpectrumSum::SpectrumSum(const Context& context, SampleRequest wanted, std::optional<u64> seed)
    : request(std::move(wanted)),
      key(seed ? std::optional(derive_key(*seed, kSampleStream)) : std::nullopt),
      cells(checked_cells(context, request.sample)),
      context_(context),
      sums_(cells) {
  if (!key && request.sample.size() == 1 && request.chromosomes[0] <= kLargestTally) {
    tally.resize(request.chromosomes[0] + 1);
  }
}

void SpectrumSum::add(const std::vector<u64>& mutations, const std::vector<i32>& counts) {
  if (!tally.empty()) {
    const std::lock_guard lock(mutex_);
    for (const i32 count : counts) ++tally[count];
    return;
  }
  const std::size_t populations = request.sample.size();
  std::vector<SampleWeights> weights;
  for (std::size_t p = 0; p < populations; ++p) {
    weights.emplace_back(request.sample[p], request.chromosomes[p], request.with_replacement);
  }
  std::vector<double> partial(cells);
  for (std::size_t row = 0; row < mutations.size() && !context_.monitor->stopped(); ++row) {
    std::size_t cell = 0;
    for (std::size_t p = populations; p-- > 0;) {
      weights[p].set(counts[row * populations + p]);
      if (!key) continue;
      cell =
          cell * weights[p].cells() + weights[p].quantile(sample_uniform(*key, mutations[row], p));
    }
    if (key) {
      ++partial[cell];
    } else {
      add_outer_product(weights, populations - 1, cells, 1, partial.data());
    }
    if (row % 64 == 0) context_.monitor->poll();
  }
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < cells; ++i) sums_[i] = sums_[i] + partial[i];
}

void SpectrumSum::add_cells(const std::vector<u64>& values, double unit) {
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < cells; ++i) {
    sums_[i] += two_sum(unit * 0x1p32 * (values[i] >> 32), unit * static_cast<u32>(values[i]));
  }
}

void SpectrumSum::clear() {
  std::fill(tally.begin(), tally.end(), 0);
  sums_.assign(cells, {});
}

void SpectrumSum::write(double* spectrum) const {
  if (tally.empty()) {
    for (std::size_t i = 0; i < cells; ++i) spectrum[i] = sums_[i].high;
  } else {
    average_tally(
        context_, request, [&](std::size_t k) { return 1.0 * tally[k]; }, spectrum);
  }
}

}  // namespace warpbio::wf
