#include "wf/chain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"

namespace warpbio::wf {
namespace {

constexpr double kSpacing = 0.7;  // in standard deviations
constexpr int kWholeNodes = 16;   // at each end, before the spacing starts to grow
constexpr double kBlend = 2.5;    // the nodes over which it starts
constexpr double kCutoff = 45;    // probabilities under exp(-45) are dropped

// max(x, 0) convolved with a Gaussian, and its slope.
double ramp_slope(double x) { return 0.5 * std::erfc(-x / (kBlend * M_SQRT2)); }
double ramp(double x) {
  return x * ramp_slope(x) +
         kBlend / std::sqrt(2 * M_PI) * std::exp(-x * x / (2 * kBlend * kBlend));
}

// log x! - (x log x - x), from 20 on by Stirling's series.
double factorial_remainder(double x) {
  if (x == 0) return 0;
  if (x < 20) return std::log(std::tgamma(x + 1)) - x * std::log(x) + x;
  return 0.5 * std::log(2 * M_PI * x) +
         fast::polynomial(1 / (x * x), 1. / 12, -1. / 360, 1. / 1260, -1. / 1680) / x;
}

// x log(x / mean) - (x - mean), for Loader's (2000) form of the binomial probability. Differences
// of log-factorials would lose seven digits at M = 1e6.
double deviance(double x, double mean) {
  return x == 0 ? mean : x * std::log1p((x - mean) / mean) - (x - mean);
}

std::size_t node_at(const Grid& grid, double count) {
  return std::lower_bound(grid.count.begin(), grid.count.end(), count) - grid.count.begin();
}

void fill_row(const Grid& grid, double mean, std::size_t begin, std::size_t end, double* row) {
  const double size = grid.chromosomes;
  const double copies = std::max(mean, 1e-200), others = std::max(size - mean, 1e-200);
  double total = 0;
  for (std::size_t j = begin; j < end; ++j) {
    const double k = grid.count[j];
    const double exponent = grid.log_scale[j] - deviance(k, copies) - deviance(size - k, others);
    total += row[j - begin] = exponent < -3 * kCutoff ? 0 : std::exp(exponent);
  }
  for (std::size_t j = begin; j < end; ++j) row[j - begin] /= total;
}

}  // namespace

// Node i is at i + (M - n) sin^2(angle): the integers, plus a stretch that is uniform on the
// arcsine scale, where drift has constant variance.
Grid::Grid(const Deme& deme, double advantage, int sample) : chromosomes(deme.size.whole) {
  const double size = chromosomes;
  const double spacing = kSpacing / std::sqrt(std::min(advantage, 16.0) * (1 + sample / size));
  const double span = std::ceil(M_PI * std::sqrt(size) / spacing);
  const double wanted = span + 2 * kWholeNodes;
  const int last = static_cast<int>(wanted < size / 2 ? wanted : size);
  const double stretch = size - last, whole = factorial_remainder(size);
  count.resize(last + 1);
  width = log_scale = count;
  for (int i = 0; 2 * i <= last; ++i) {
    const double angle = M_PI_2 / span * ramp(i - kWholeNodes);
    const double k = i + (i > 1 ? stretch * std::pow(std::sin(angle), 2) : 0);
    count[last - i] = size - k;
    count[i] = k;
    width[i] = width[last - i] =
        1 + stretch * std::sin(2 * angle) * M_PI_2 / span * ramp_slope(i - kWholeNodes);
    log_scale[i] = log_scale[last - i] =
        std::log(width[i]) + whole - factorial_remainder(k) - factorial_remainder(size - k);
  }
}

double greatest_advantage(const Model& model, const Deme& deme, double effect) {
  const double* first = deme.curve < 0 ? &effect : &model.curves[deme.curve];
  const auto [low, high] =
      std::minmax_element(first, first + (deme.curve < 0 ? 1 : kCurveSteps + 1));
  return 1 + std::max({0.0, *low * deme.heterozygote, *low * deme.homozygote,
                       *high * deme.heterozygote, *high * deme.homozygote});
}

double expected_copies(const Model& model, const Deme& deme, double effect, double x) {
  const double mean = x * deme.size.real;
  return after_selection(deme, mean, selection_factor(model.view(), deme, mean, effect));
}

Transition::Transition(const Context& context, const Model& model, const Deme& deme, double effect,
                       const Grid& from, const Grid& to)
    : columns_(to.nodes()), rows_(from.nodes()) {
  std::vector<double> means(from.nodes());
  for (std::size_t i = 0; i < from.nodes(); ++i) {
    const double mean = expected_copies(model, deme, effect, from.count[i] / from.chromosomes);
    const double variance = std::max(mean * (1 - mean * deme.inverse_size), 0.0);
    const double third = kCutoff / 3;  // Bernstein's inequality
    const double reach = third + std::sqrt(third * third + 2 * kCutoff * variance);
    means[i] = mean;
    rows_[i] = {node_at(to, mean - reach), node_at(to, mean + reach), 0};
  }
  // With both edges of the band rising, elimination creates no entry outside it.
  for (std::size_t i = 1, n = rows_.size(); i < n; ++i) {
    rows_[i].end = std::max(rows_[i].end, rows_[i - 1].end);
    rows_[n - 1 - i].begin = std::min(rows_[n - 1 - i].begin, rows_[n - i].begin);
  }
  std::size_t entries = 0;
  for (Row& row : rows_) {
    row.offset = entries;
    entries += row.end - row.begin;
  }
  require_host_memory(context, 8.0 * entries, "The transition matrix");
  values_.resize(entries);
  parallel_ranges(context, rows_.size(), 64, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t i = begin; i < end; ++i) {
      fill_row(to, means[i], rows_[i].begin, rows_[i].end, &values_[rows_[i].offset]);
    }
  });
}

void Transition::apply(const std::vector<double>& before, std::vector<double>& after) const {
  after.assign(columns_, 0);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const double sites = before[i];
    if (sites < 1e-200) continue;  // subnormal numbers are slow
    const double* row = &values_[rows_[i].offset];
    double* out = &after[rows_[i].begin];
    const std::size_t length = rows_[i].end - rows_[i].begin;
#pragma omp simd
    for (std::size_t j = 0; j < length; ++j) out[j] += sites * row[j];
  }
  after.front() = after.back() = 0;
}

// Eliminates states from the top down, as Grassmann, Taksar and Heyman (1985) do: the chance of
// leaving a state is the sum of its exits, never 1 less the chance of staying. With no subtraction,
// even a balanced polymorphism that lasts 1e30 generations keeps its digits.
std::vector<double> Transition::occupancy(const Context& context) && {
  const std::size_t fixed = columns_ - 1;
  std::vector<double> fixes(columns_), leaves(columns_), time(columns_);
  for (std::size_t i = 0; i < columns_; ++i) fixes[i] = rows_[i].end > fixed ? at(i, fixed) : 0;
  // Calls visit(i) for the segregating states below s that lead to it.
  const auto for_each_source = [&](std::size_t s, const auto& visit) {
    for (std::size_t i = s - 1; i > 0 && rows_[i].end > s; --i) {
      if (rows_[i].begin <= s) visit(i);
    }
  };
  for (std::size_t s = fixed - 1; s > 0; --s) {
    const std::size_t begin = rows_[s].begin, end = std::max(begin, std::min(s, rows_[s].end));
    const double* down = &at(s, begin);
    leaves[s] = std::max(std::accumulate(down, down + (end - begin), fixes[s]), 1e-300);
    for_each_source(s, [&](std::size_t i) {
      const double share = at(i, s) / leaves[s];
      fixes[i] += share * fixes[s];
      for (std::size_t j = begin; j < end; ++j) at(i, j) += share * down[j - begin];
    });
    if (s % 64 == 0) context.monitor->poll();
  }
  for (std::size_t s = 1; s < fixed; ++s) {
    double arrivals = s == 1;
    for_each_source(s, [&](std::size_t i) { arrivals += time[i] * at(i, s); });
    time[s] = arrivals / leaves[s];
  }
  return time;
}

Equilibrium::Equilibrium(const Context& context, const Model& model, int population, double effect,
                         int sample)
    : grid(model.deme(0, population), greatest_advantage(model, model.deme(0, population), effect),
           sample) {
  const Deme& deme = model.deme(0, population);
  sites.resize(grid.nodes());
  if (deme.mutations == 0) return;
  sites = Transition(context, model, deme, effect, grid, grid).occupancy(context);
  if (!(std::accumulate(sites.begin(), sites.end(), 0.0) < 1e250)) {
    fail("input", "Population ", population + 1, " has no equilibrium in generation 0: balancing ",
         "selection keeps its mutations for ever. Start from nothing, or let selection begin "
         "later.");
  }
  for (double& x : sites) x *= deme.mutations;
}

// The logarithm of the density is smooth, so a polynomial through six nodes gives it to 1e-7.
void Equilibrium::interpolate(int begin, int end, double* out) const {
  const std::size_t inner = grid.nodes() - 2, order = std::min<std::size_t>(6, inner);
  const auto density = [&](std::size_t i) { return sites[i] / grid.width[i]; };
  for (int k = begin; k < end;) {
    const std::size_t above = node_at(grid, k);
    const std::size_t first = std::min(std::max<std::size_t>(above, 4) - 3, inner + 1 - order);
    const double* x = &grid.count[first];
    double newton[6];
    for (std::size_t i = 0; i < order; ++i) newton[i] = std::log(density(first + i) + 1e-300);
    for (std::size_t gap = 1; gap < order; ++gap) {
      for (std::size_t i = order - 1; i >= gap; --i) {
        newton[i] = (newton[i] - newton[i - 1]) / (x[i] - x[i - gap]);
      }
    }
    // The polynomial overshoots where the density drops to zero.
    const double ceiling = 2 * std::max(density(above - 1), density(above));
    for (; k < end && k <= grid.count[above]; ++k) {
      double value = 0;
      for (std::size_t i = order; i-- > 0;) value = value * (k - x[i]) + newton[i];
      out[k - begin] = ceiling == 0 ? 0 : std::min(std::exp(value), ceiling);
    }
  }
}

void for_each_class(const Context& context, const Model& model,
                    const std::function<void(const Context&, std::size_t)>& body) {
  const std::size_t classes = model.classes.size();
  if (classes < static_cast<std::size_t>(context.threads)) {
    for (std::size_t i = 0; i < classes; ++i) body(context, i);
    return;
  }
  Context serial = context;
  serial.threads = 1;
  parallel_for(context, classes, [&](std::size_t i, int) { body(serial, i); });
}

}  // namespace warpbio::wf
