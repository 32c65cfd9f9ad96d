#include "beta/table.h"

#include <warpbio/beta/edges.h>

#include <algorithm>
#include <cmath>

#include "beta/cell_fit.h"
#include "core/parallel.h"

namespace warpbio::beta {
namespace {

constexpr int kOctaveCells = 1 << kCellBits;
constexpr int kOctaveNodes = kOctaveCells * kNodes;

// Keys from 2^kLowestOctave up to 2^kOctaveLimit can be covered, which bounds a table at 1.3 MB.
constexpr int kLowestOctave = -64, kOctaveLimit = 16;
// Nearer to 1 than this, the nodes would not be doubles.
constexpr int kLowestUpperOctave = -40;

// The values that an octave must serve to be worth its nodes and its fits.
constexpr std::size_t kWorthwhile = 3 * kOctaveNodes;

// Keys from 2^power to twice that.
struct Octave {
  int power;
  bool upper;  // whether the key is 1 - x
};

// Judged from a sample, and in increasing order.
std::vector<Octave> busy_octaves(const Job& job) {
  constexpr std::size_t kMostSamples = 1 << 15;
  const std::size_t stride = std::max<std::size_t>(251, job.size / kMostSamples | 1);
  const bool takes_log = job.request.takes_log();
  std::size_t counts[kOctaveLimit - kLowestOctave][2] = {};
  for (std::size_t i = 0; i < job.size; i += stride) {
    const double x = job.x[i];
    if (!beta_math::inside(x, takes_log) || x == 0.5) continue;
    const bool upper = x > 0.5;
    const int power = std::ilogb(upper ? 1 - x : x);
    if (power >= (upper ? kLowestUpperOctave : kLowestOctave) && power < kOctaveLimit) {
      counts[power - kLowestOctave][upper] += stride;
    }
  }
  std::vector<Octave> octaves;
  for (int power = kLowestOctave; power < kOctaveLimit; ++power) {
    for (const bool upper : {false, true}) {
      if (counts[power - kLowestOctave][upper] >= kWorthwhile) octaves.push_back({power, upper});
    }
  }
  return octaves;
}

// A density can be zero at every node of a cell and still have a narrow peak between two of them.
bool hides_peak(const Job& job, const double* nodes, const double* values) {
  if (job.request.function != Function::density || values[0] != 0) return false;
  const double mean = beta_math::point_mass(job.shape1[0], job.shape2[0]);
  const auto [low, high] = std::minmax(nodes[0], nodes[kNodes - 1]);
  return low <= mean && mean <= high;
}

// `cells` is the first of the octave's cells, which alternate with those of the other side.
void build_octave(const Job& job, const Kernels& kernels, Octave octave, bool additive,
                  Cell* cells) {
  const double start = std::ldexp(1.0, octave.power), half_width = start / (2 * kOctaveCells);
  std::vector<double> nodes(kOctaveNodes), values(kOctaveNodes);
  for (int i = 0; i < kOctaveNodes; ++i) {
    const double key = start + (2 * (i / kNodes) + 1 + kNodePlaces[i % kNodes]) * half_width;
    nodes[i] = job.request.takes_log() ? -key : octave.upper ? 1 - key : key;
  }
  const double a = job.shape1[0], b = job.shape2[0];
  kernels.evaluate(job.request, nodes.data(), &a, &b, true, kOctaveNodes, values.data());

  // Each is a little above the rounding noise of the direct method.
  const double tolerance = job.request.function == Function::quantile ? 8e-15 : 2e-15;
  for (int cell = 0; cell < kOctaveCells; ++cell) {
    const double* own = &values[cell * kNodes];
    if (!hides_peak(job, &nodes[cell * kNodes], own)) {
      cells[2 * cell] = fit_cell(own, additive, tolerance);
    }
  }
}

}  // namespace

bool suits_table(const Job& job) {
  return job.size >= kWorthwhile && job.shares_shapes() &&
         beta_math::regular_shapes(job.shape1[0], job.shape2[0]);
}

Table::Table(const Context& context, const Job& job, const Kernels& kernels) {
  if (!suits_table(job)) return;
  const std::vector<Octave> octaves = busy_octaves(job);
  if (octaves.empty()) return;

  const int lowest = octaves.front().power;
  const std::size_t keys = (octaves.back().power - lowest + 1) * kOctaveCells;
  cells_.assign(2 * keys + 1, empty_cell());
  // The log density changes sign, so it has no logarithm to fit.
  const bool additive = job.request.function == Function::density && job.request.logged;
  view_ = {cells_.data(), static_cast<std::size_t>(lowest + 1023) * kOctaveCells,
           keys,          job.request.takes_log(),
           additive,      job.request.function == Function::density ? HUGE_VAL : 1.0};
  parallel_for(context, octaves.size(), [&](std::size_t i, int) {
    const Octave octave = octaves[i];
    build_octave(job, kernels, octave, additive,
                 &cells_[2 * (octave.power - lowest) * kOctaveCells + octave.upper]);
  });
}

}  // namespace warpbio::beta
