#include "wf/sampling.h"

#include <warpbio/binomial.h>

#include <algorithm>
#include <atomic>

#include "core/memory.h"
#include "core/parallel.h"
#include "wf/streams.h"

namespace warpbio::wf {
namespace {

using Weights = std::vector<SampleWeights>;

std::size_t cell_count(const SampleRequest& request) {
  std::size_t cells = 1;
  for (const int n : request.sample) cells *= n + 1;
  return cells;
}

// Sums add(item, weights, partial) over items. The partial sums do not depend on the number of
// threads, so neither does the rounding.
template <class Add>
void sum_spectra(const Context& context, const SampleRequest& request, std::size_t items,
                 double* spectrum, const Add& add) {
  const std::size_t cells = cell_count(request);
  const std::size_t parts =
      std::clamp<std::size_t>(std::min(items / 256, (1 << 25) / cells), 1, 64);
  require_host_memory(context, 8.0 * parts * cells, "Summing the spectrum");
  const std::size_t stride = round_up(cells, 16), share = divide_up(items, parts);
  const std::size_t slice = std::max<std::size_t>((1 << 22) / cells, 1);  // between polls
  std::vector<double> partial(parts * stride);
  context.monitor->begin("Sampling", share);
  for (std::size_t done = 0; done < share; done += slice) {
    parallel_for(context, parts, [&](std::size_t part, int) {
      Weights weights;
      for (std::size_t p = 0; p < request.sample.size(); ++p) {
        weights.emplace_back(request.sample[p], request.chromosomes[p], request.with_replacement);
      }
      const std::size_t end = std::min(items, part * share + std::min(share, done + slice));
      for (std::size_t i = part * share + done; i < end; ++i)
        add(i, weights, &partial[part * stride]);
    });
    context.monitor->advance(slice);
  }
  std::fill_n(spectrum, cells, 0.0);
  for (std::size_t part = 0; part < parts; ++part) {
    for (std::size_t i = 0; i < cells; ++i) spectrum[i] += partial[part * stride + i];
  }
}

// Adds the binomial samples of kGroup neighbouring counts, `sites` mutations of each. Going up from
// the rarer allele's absence takes no division, and the counts' chains of products overlap.
constexpr int kGroup = 8, kMostGroupedSample = 500;  // 2^-500 is far from underflow

void add_group(int n, double chromosomes, std::size_t first, const double* sites,
               double* spectrum) {
  const bool mirrored = 2.0 * first > chromosomes;
  double term[kGroup], odds[kGroup];
  for (int j = 0; j < kGroup; ++j) {
    const double count = std::min<double>(first + j, chromosomes);
    const double rare = mirrored ? chromosomes - count : count;
    odds[j] = rare / (chromosomes - rare);
    term[j] = sites[j];
    double base = (chromosomes - rare) / chromosomes;
    for (int bits = n; bits > 0; bits /= 2, base *= base) term[j] *= bits % 2 ? base : 1;
  }
  for (int i = 0; i <= n; ++i) {
    const double ratio = (n - i) / (i + 1.0);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < kGroup; ++j) {
      sum += term[j];
      term[j] = term[j] < 1e-250 ? 0 : term[j] * odds[j] * ratio;  // subnormal numbers are slow
    }
    spectrum[mirrored ? n - i : i] += sum;
  }
}

// In one population, mutations with the same count share their weights.
void average_by_count(const Context& context, const SampleRequest& request, double* spectrum) {
  const std::size_t counts = request.chromosomes[0] + std::size_t{1};
  const std::size_t parts = std::clamp<std::size_t>(request.mutations / counts, 1, context.threads);
  const std::size_t share = divide_up(request.mutations, parts);
  std::vector<std::vector<u32>> tallies(parts);
  parallel_for(context, parts, [&](std::size_t part, int) {
    tallies[part].resize(counts);
    const std::size_t end = std::min(request.mutations, (part + 1) * share);
    for (std::size_t i = part * share; i < end; ++i) ++tallies[part][request.counts[i]];
  });
  const auto sites_at = [&](std::size_t k) {
    double sites = 0;
    for (const auto& tally : tallies) sites += tally[k];
    return sites;
  };
  average_tally(context, request, sites_at, spectrum);
}

}  // namespace

// Outwards from the mode by ratios, which needs no factorials and cannot overflow.
void SampleWeights::set(double count) {
  constexpr double kNegligible = 1e-40;
  const int n = static_cast<int>(weights_.size()) - 1;
  const double rest = std::max(chromosomes_ - count, 0.0);
  const auto gained = [&](int i) { return (n - i) * (count - removed_ * i); };
  const auto lost = [&](int i) { return (i + 1) * (rest - removed_ * (n - i - 1)); };
  const double centre = n == 0 ? 0 : (n + 1) * (count + removed_) / (chromosomes_ + 2 * removed_);
  const int mode = std::min(static_cast<int>(centre), n);
  double total = weights_[mode] = 1;
  for (end_ = mode + 1; end_ <= n && weights_[end_ - 1] > kNegligible; ++end_) {
    total += weights_[end_] = weights_[end_ - 1] * (gained(end_ - 1) / lost(end_ - 1));
  }
  for (begin_ = mode; begin_ > 0 && weights_[begin_] > kNegligible; --begin_) {
    total += weights_[begin_ - 1] = weights_[begin_] * (lost(begin_ - 1) / gained(begin_ - 1));
  }
  const double scale = 1 / total;
  for (int i = begin_; i < end_; ++i) weights_[i] *= scale;
}

void SampleWeights::add_to(double* spectrum, double sites) const {
  const double* weights = weights_.data();
#pragma omp simd
  for (int i = begin_; i < end_; ++i) spectrum[i] += sites * weights[i];
}

int SampleWeights::quantile(double u) const {
  int copies = begin_;
  while (copies + 1 < end_ && (u -= weights_[copies]) > 0) ++copies;
  return copies;
}

void add_outer_product(const std::vector<SampleWeights>& weights, std::size_t last,
                       std::size_t cells, double factor, double* spectrum) {
  if (last == 0) return weights[0].add_to(spectrum, factor);
  const std::size_t stride = cells / weights[last].cells();
  for (int i = weights[last].begin(); i < weights[last].end(); ++i) {
    add_outer_product(weights, last - 1, stride, factor * weights[last][i], spectrum + i * stride);
  }
}

void average_tally(const Context& context, const SampleRequest& request,
                   const std::function<double(std::size_t)>& sites_at, double* spectrum) {
  const std::size_t counts = request.chromosomes[0] + std::size_t{1};
  const int n = request.sample[0];
  if (request.with_replacement && n <= kMostGroupedSample && counts > 100 * kGroup) {
    const auto add = [&](std::size_t group, Weights&, double* out) {
      double sites[kGroup] = {};
      const std::size_t first = group * kGroup;
      for (std::size_t k = first; k < std::min(first + kGroup, counts); ++k) {
        sites[k - first] = sites_at(k);
      }
      add_group(n, request.chromosomes[0], first, sites, out);
    };
    return sum_spectra(context, request, divide_up(counts, kGroup), spectrum, add);
  }
  sum_spectra(context, request, counts, spectrum,
              [&](std::size_t k, Weights& weights, double* out) {
                const double sites = sites_at(k);
                if (sites == 0) return;
                weights[0].set(static_cast<double>(k));
                weights[0].add_to(out, sites);
              });
}

bool counts_in_range(const Context& context, const SampleRequest& request) {
  std::atomic<bool> in_range{true};
  parallel_ranges(context, request.mutations, 1 << 16,
                  [&](std::size_t begin, std::size_t end, int) {
                    for (std::size_t p = 0; p < request.chromosomes.size(); ++p) {
                      const int* counts = request.counts + p * request.mutations;
                      const u32 size = request.chromosomes[p];
                      u32 outside = 0;
#pragma omp simd reduction(| : outside)
                      for (std::size_t i = begin; i < end; ++i)
                        outside |= static_cast<u32>(counts[i]) > size;
                      if (outside) in_range = false;
                    }
                  });
  return in_range;
}

void average_spectrum(const Context& context, const SampleRequest& request, double* spectrum) {
  const std::size_t populations = request.sample.size(), cells = cell_count(request);
  if (populations == 1 &&
      static_cast<std::size_t>(request.chromosomes[0]) < 4 * request.mutations) {
    return average_by_count(context, request, spectrum);
  }
  const auto add = [&](std::size_t i, Weights& weights, double* out) {
    for (std::size_t p = 0; p < populations; ++p) {
      weights[p].set(request.counts[p * request.mutations + i]);
    }
    add_outer_product(weights, populations - 1, cells, 1, out);
  };
  sum_spectra(context, request, request.mutations, spectrum, add);
}

void draw_spectrum(const Context& context, const SampleRequest& request, u64 seed,
                   double* spectrum) {
  const u64 key = derive_key(seed, kSampleStream);
  const auto add = [&](std::size_t i, Weights& weights, double* out) {
    std::size_t cell = 0;
    for (std::size_t p = weights.size(); p-- > 0;) {
      weights[p].set(request.counts[p * request.mutations + i]);
      cell = cell * (request.sample[p] + 1) + weights[p].quantile(sample_uniform(key, i, p));
    }
    ++out[cell];
  };
  sum_spectra(context, request, request.mutations, spectrum, add);
}

void project(const Context& context, const double* cells, int from, std::size_t spectra, int to,
             double* projected) {
  std::fill_n(projected, spectra * (to + 1), 0.0);
  SampleWeights weights(to, from, false);
  std::vector<double> sites(spectra);
  context.monitor->begin("Projecting", from + 1);
  for (int copies = 0; copies <= from; ++copies) {
    for (std::size_t j = 0; j < spectra; ++j) sites[j] = cells[j * (from + 1) + copies];
    weights.set(copies);
    for (int i = weights.begin(); i < weights.end(); ++i) {
      double* out = projected + i * spectra;
      for (std::size_t j = 0; j < spectra; ++j) out[j] += weights[i] * sites[j];
    }
    context.monitor->advance();
    context.monitor->poll();
  }
}

std::vector<double> poisson_counts(std::vector<double> means, u64 seed, int replicate) {
  const u64 key = derive_key(seed, kBootstrapStream, replicate);
  for (std::size_t i = 0; i < means.size(); ++i) {
    means[i] = draw_poisson(means[i], philox(key, {u32(i), 0, 0, 0}).a);
  }
  return means;
}

}  // namespace warpbio::wf
