#include "beta/repeats.h"

#include <algorithm>
#include <tuple>

namespace warpbio::beta {

// Among k triples drawn from d equally common ones, about k^2 / 2d repeat an earlier one.
bool has_repeats(const Job& job) {
  constexpr std::size_t kSample = 1024, kPlaces = std::size_t{1} << ResultCache::kPlaceBits;
  if (job.shares_shapes() || job.size < 2 * kPlaces) return false;
  std::vector<std::tuple<u64, u64, u64>> sample;
  const std::size_t spacing = job.size / kSample;
  for (std::size_t k = 0; k < kSample; ++k) {
    const std::size_t i = k * spacing + k * k % spacing;  // uneven, lest recycling match it
    const ResultCache::Entry key = ResultCache::key(job.x[i], job.shape1[i], job.shape2[i]);
    sample.emplace_back(key.x, key.a, key.b);
  }
  std::sort(sample.begin(), sample.end());
  const std::size_t repeats = sample.end() - std::unique(sample.begin(), sample.end());
  return repeats >= kSample * kSample / kPlaces;
}

}  // namespace warpbio::beta
