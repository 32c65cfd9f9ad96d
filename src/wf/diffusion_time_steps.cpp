// Chooses the time steps through one segment of the history.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "wf/diffusion_segments.h"

namespace warpbio::wf {
namespace {

constexpr double kMostSteps = 3e6;  // in a segment

// The rates, per generation, that limit a time step.
struct TimeScales {
  double coupling = 0;   // of migration and selection
  double stability = 0;  // the largest eigenvalue of what is explicit, where drift does not damp it
  double at_start = 0, at_end = 0;  // of the fastest change that matters there
  bool constant = true;
};

TimeScales time_scales(const Segment& segment, Basis basis) {
  TimeScales rates;
  for (std::size_t i = 0; i < segment.axes.size(); ++i) {
    const Axis& axis = segment.axes[i];
    if (axis.frozen()) continue;
    double migration = 0;
    for (const Flow& flow : segment.migration) {
      if (flow.to == static_cast<int>(i)) migration += flow.share;
    }
    const PopulationState& state = axis.state;
    const double selection = state.strongest_selection(), coupling = selection / 2 + migration;
    const double largest = std::max(state.first_size, state.last_size);
    const double undamped = std::min<double>(axis.degree, 2 + 2 * largest * coupling);
    rates.coupling = std::max(rates.coupling, coupling);
    rates.stability += coupling * (basis == Basis::monomial ? axis.degree : undamped);
    rates.at_start = std::max(rates.at_start, axis.degree / state.first_size + selection);
    rates.at_end = std::max(
        rates.at_end, (axis.lineages + 1) * (1 / state.last_size + migration) + 2 * selection);
    rates.constant &= state.first_size == state.last_size;
  }
  return rates;
}

}  // namespace

// Steps grow with the distance from both ends of the segment: fast changes die out after its start,
// and those long before its end are forgotten.
std::vector<Steps> time_steps(const Segment& segment, const Problem& problem, bool implicit) {
  const double duration = segment.duration, fraction = problem.step;
  if (duration == 0) return {};
  const TimeScales rates = time_scales(segment, problem.basis);
  if (!implicit && rates.constant && rates.coupling == 0) return {{0, duration, 1}};  // exact
  const double longest =
      implicit ? HUGE_VAL : fraction * std::min(4 / rates.stability, 1 / rates.coupling);
  if (duration / longest > kMostSteps) {
    fail("unsupported", "Selection or migration is too strong for the diffusion engine: one epoch ",
         "would take ", std::round(duration / longest), " time steps.");
  }
  std::vector<Steps> steps;
  for (double time = 0; time < duration;) {
    double growth = 0;
    for (const Axis& axis : segment.axes) {
      if (!axis.frozen()) growth = std::max(growth, axis.state.growth_at(time / duration));
    }
    const double left = duration - time;
    const double length = std::min({longest, fraction * 0.5 * duration / growth,
                                    fraction * (time + 1 / rates.at_start),
                                    fraction / (1 + fraction) * (left + 1 / rates.at_end)});
    std::size_t count = 1;
    if (length == longest && rates.constant) {
      count += static_cast<std::size_t>(std::max(left / length - 2 - 1 / fraction, 0.0));
    }
    steps.push_back({time, std::min(length, left), count});
    time = length >= left ? duration : time + count * length;
  }
  return steps;
}

}  // namespace warpbio::wf
