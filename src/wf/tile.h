// draw_binomial() for a tile of mutations, as loops that the compiler vectorises.
#pragma once

#include <warpbio/binomial.h>

namespace warpbio::wf {

inline constexpr int kTile = 64;

// Runs body(lane) for every lane. The lanes must not depend on each other.
template <class Body>
WARPBIO_INLINE void each_lane(const Body& body) {
#pragma omp simd
  for (int lane = 0; lane < kTile; ++lane) body(lane);
}

// Whether test(lane) holds for any lane.
template <class Test>
WARPBIO_INLINE bool any_lane(const Test& test) {
  u32 found = 0;
  for (int lane = 0; lane < kTile; ++lane) found |= -u32(test(lane));
  return found != 0;
}

struct TileTrials {
  alignas(64) double mean[kTile];
  alignas(64) float float_mean[kTile];
  alignas(64) u32 bits[kTile], mirrored[kTile];
  bool searches(int lane) const { return float_mean[lane] < binomial::kSeriesMean; }
};

// Sets the draws of the lanes whose mean calls for the series. Short loops let the processor
// overlap their iterations.
WARPBIO_INLINE void series_tile(const TileTrials& trials, float inverse_size, i32* draws) {
  using namespace fast::normal;
  alignas(64) float depths[kTile], normals[kTile];
  each_lane([&](int i) { depths[i] = depth(trials.bits[i]); });
  each_lane([&](int i) { normals[i] = inner_ratio(depths[i]) * centred(trials.bits[i]); });
  if (any_lane([&](int i) { return depths[i] > kOuterDepth; })) {
    each_lane([&](int i) {
      const float outer = outer_ratio(depths[i]) * centred(trials.bits[i]);
      normals[i] = fast::select(depths[i] > kOuterDepth, outer, normals[i]);
    });
  }
  each_lane([&](int i) __attribute__((always_inline)) {
    const i32 draw =
        binomial::by_series(trials.mean[i], trials.float_mean[i] * inverse_size, normals[i]);
    draws[i] = draw & -i32(!trials.searches(i));
  });
}

// Adds the draws of the lanes whose mean calls for the search.
WARPBIO_INLINE void search_tile(const TileTrials& trials, float inverse_size, i32* draws) {
  using namespace binomial;
  alignas(64) float term[kTile], deficit[kTile], odds[kTile], scaled_odds[kTile];
  // Lanes that are done get a zero term, which would otherwise sink into slow subnormal numbers.
  const auto store = [&](int i, const Search& search) {
    term[i] = fast::select(search.deficit < 0, search.term, 0.f);
    deficit[i] = search.deficit;
  };
  each_lane([&](int i) __attribute__((always_inline)) {
    const float mean = fast::select(trials.searches(i), trials.float_mean[i], 0.f);
    const Search search = start_search(mean, mean * inverse_size, trials.bits[i]);
    store(i, search);
    odds[i] = search.odds;
    scaled_odds[i] = search.scaled_odds;
  });
  for (int k = 0; k < kSearchTerms && any_lane([&](int i) { return deficit[i] < 0; }); k += 4) {
    each_lane([&](int i) {
      Search search{term[i], deficit[i], odds[i], scaled_odds[i]};
      draws[i] += search_four(search, k);
      store(i, search);
    });
  }
}

WARPBIO_INLINE void draw_tile(BinomialSize size, const double* means, const u32* bits, i32* out) {
  using namespace binomial;
  TileTrials trials;
  alignas(64) i32 draws[kTile] = {};
  each_lane([&](int i) {
    const Trial trial = rarer_outcome(size.real, means[i], bits[i]);
    trials.mean[i] = trial.mean;
    trials.float_mean[i] = static_cast<float>(trial.mean);
    trials.bits[i] = trial.bits;
    trials.mirrored[i] = trial.mirrored;
  });
  if (any_lane([&](int i) { return !trials.searches(i); }))
    series_tile(trials, size.inverse, draws);
  if (any_lane([&](int i) { return trials.searches(i); })) search_tile(trials, size.inverse, draws);
  const auto needs_double = [&](int i) {
    return (trials.searches(i) & search_needs_double(draws[i], trials.bits[i])) |
           (!trials.searches(i) & series_needs_double(draws[i], size.whole));
  };
  if (any_lane(needs_double)) {
    for (int i = 0; i < kTile; ++i) {
      if (needs_double(i)) draws[i] = by_exact_search(size.whole, trials.mean[i], trials.bits[i]);
    }
  }
  each_lane([&](int i) { out[i] = trials.mirrored[i] ? size.whole - draws[i] : draws[i]; });
}

}  // namespace warpbio::wf
