// The degrees come from the genealogy of the sample. The Legendre coefficients of a binomial
// probability in a sample of n fall like exp(-k^2 / (2n)), and going back in time n becomes the
// number of the sample's ancestors: coalescence lowers it, migration moves it, and selection raises
// it by branching (Krone and Neuhauser 1997). So the history is read backwards.
#include "wf/diffusion_segments.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace warpbio::wf {
namespace {

// With g = 2 M |s| for the weakest selection, the terms of the monomial series fall like n / g.
constexpr double kLargestMonomialRatio = 0.4, kLeastMonomialSelection = 8;

// The part of an epoch between two times, which count backwards from its end.
PopulationState state_between(const Epoch& epoch, int population, double from, double to,
                              double effect) {
  const PopulationState& whole = epoch.populations[population];
  PopulationState part = whole;
  if (std::isfinite(epoch.duration)) {
    part.first_size = whole.size_at(1 - to / epoch.duration);
    part.last_size = whole.size_at(1 - from / epoch.duration);
  }
  part.selection *= effect;
  part.selection_slope *= effect;
  return part;
}

// Balancing selection keeps a mutation for a time of the order of exp(depth), where the depth is
// how far S(x) = M x (2a + b x) rises above both its ends. Rounding errors grow likewise.
void check_equilibrium(const PopulationState& state) {
  constexpr double kGreatestDepth = 20;
  const auto potential = [&](double x) {
    return state.first_size * x * (2 * state.selection + state.selection_slope * x);
  };
  if (state.selection_slope >= 0 || state.mutation == 0) return;
  const double peak = std::clamp(-state.selection / state.selection_slope, 0.0, 1.0);
  if (potential(peak) - std::max(potential(1), 0.0) < kGreatestDepth) return;
  fail("unsupported", "The diffusion has no equilibrium that can be computed: balancing selection ",
       "keeps mutations almost for ever. Let selection begin later.");
}

// How weak selection against the allele gets during the time in which its start is forgotten.
struct Purging {
  double rate = HUGE_VAL;    // the least selection against it, per generation
  double scaled = HUGE_VAL;  // the least 2 M |s|
  double ratio = 0;          // the greatest n / (2 M |s|) of a sample
  double horizon = 0;        // generations ago, when the run may start without variation
};

Purging purging(const History& history, const std::vector<Sample>& samples, double effect,
                double exponent) {
  Purging result;
  double oldest = 0, end = 0;
  for (const Sample& sample : samples) oldest = std::max(oldest, sample.ago);
  for (auto epoch = history.rbegin(); epoch != history.rend(); end += epoch++->duration) {
    if (end > oldest + exponent / result.rate) break;
    for (std::size_t p = 0; p < epoch->populations.size(); ++p) {
      const PopulationState& state = epoch->populations[p];
      if (state.first_size == 0) continue;
      const double rate = -effect * state.selection;
      if (rate <= 0 || effect * (state.selection + state.selection_slope) > 0) return {0, 0, 1, 0};
      result.rate = std::min(result.rate, rate);
      const double span = std::min(oldest + exponent / result.rate - end, epoch->duration);
      const PopulationState recent = state_between(*epoch, p, 0, span, effect);
      result.scaled =
          std::min(result.scaled, 2 * rate * std::min(recent.first_size, recent.last_size));
      for (const Sample& sample : samples) {
        if (sample.population != static_cast<int>(p) || sample.ago < end) continue;
        const double before_end = sample.ago - end;
        if (before_end > epoch->duration) continue;
        const double size = state_between(*epoch, p, before_end, before_end, 1).last_size;
        result.ratio = std::max(result.ratio, sample.chromosomes / (2 * rate * size));
      }
    }
  }
  result.horizon = oldest + exponent / result.rate;
  return result;
}

class Genealogy {
 public:
  Genealogy(const std::vector<Sample>& samples, double effect, const Resolution& resolution,
            int monomial_degree)
      : effect_(effect), resolution_(resolution), monomial_degree_(monomial_degree) {
    for (const Sample& sample : samples) {
      if (sample.chromosomes == 0) continue;
      const double n = sample.chromosomes;
      sample_size_ += n;
      waiting_.push_back({next_id_, &sample});
      lines_.push_back({next_id_++, kFrozen, n, n});
    }
    add_instant();
  }

  // Goes back through an epoch that ends `end` generations ago, but no further than `horizon`.
  void cross(const Epoch& epoch, double end, double horizon) {
    const double limit = std::min(epoch.duration, horizon - end);
    for (double from = 0; from < limit;) {
      const double to = std::min(limit, join_samples(end + from) - end);
      add_segment(epoch, from, to);
      from = to;
    }
    if (limit < epoch.duration) return;
    for (auto pulse = epoch.pulses.rbegin(); pulse != epoch.pulses.rend(); ++pulse) undo(*pulse);
  }

  // In the order of time, with axes matched by their identities.
  std::vector<Segment> segments() && {
    std::vector<Segment> result;
    std::vector<int> before;
    const auto position = [&](int id) {
      const auto found = std::find(before.begin(), before.end(), id);
      return found == before.end() ? -1 : static_cast<int>(found - before.begin());
    };
    for (auto draft = drafts_.rbegin(); draft != drafts_.rend(); ++draft) {
      Segment& segment = result.emplace_back(std::move(draft->segment));
      for (std::size_t i = 0; i < draft->ids.size(); ++i) {
        segment.axes[i].previous = position(draft->ids[i]);
      }
      if (!draft->sources.empty()) segment.mixture.resize(before.size());
      for (const Source& source : draft->sources) {
        segment.mixture[position(source.id)] += source.share;
      }
      before = draft->ids;
    }
    return result;
  }

 private:
  static constexpr int kFrozen = -1;

  // The sample's ancestors in one population, or a sample that is still to be taken.
  struct Line {
    int id, population;
    double expected;
    double most;  // polynomials of this degree are exact; infinite under selection
  };
  struct Source {
    int id;
    double share;
  };
  struct Draft {
    Segment segment;
    std::vector<int> ids;
    std::vector<Source> sources;
  };
  struct Waiting {
    int id;
    const Sample* sample;
  };

  // A large sample has smaller cells, which need more digits. One population alone is cheap.
  int degree(double lineages, double most) const {
    const double sampled = std::min(lineages, sample_size_);
    const double exponent =
        resolution_.exponent +
        1.7 * std::log(std::max(std::min(lineages, 4 * sample_size_) / 16, 1.0));
    const double squared = exponent * (2 * lineages + 0.8 + (lines_.size() == 1 ? 2 * sampled : 0));
    const double wanted = monomial_degree_ > 0 ? monomial_degree_ : std::round(std::sqrt(squared));
    return static_cast<int>(std::min({wanted + resolution_.extra_degree, most, 1e8}));
  }

  int find(int population) const {
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (lines_[i].population == population) return static_cast<int>(i);
    }
    return -1;
  }

  int find_or_add(int population) {
    if (find(population) < 0) lines_.push_back({next_id_++, population, 0, 0});
    return find(population);
  }

  void check_axes(int limit) const {
    if (static_cast<int>(lines_.size()) <= limit) return;
    fail("unsupported", "The diffusion engine follows at most ", kMostAxes, " populations at a ",
         "time, where an ancient sample counts as one. Simulate the model instead: ",
         "wf_sfs(model, n).");
  }

  // A segment without duration, whose axes are the present lines.
  void add_instant() {
    check_axes(kMostPulseAxes);
    Draft draft{};
    for (const Line& line : lines_) {
      draft.ids.push_back(line.id);
      draft.segment.axes.push_back({degree(line.expected, line.most), -1, {}, line.expected});
    }
    drafts_.push_back(std::move(draft));
  }

  // Hands the ancestors of a line that has left its population to the populations they came from.
  void trace(int id, const std::vector<Flow>& parents) {
    const auto line =
        std::find_if(lines_.begin(), lines_.end(), [&](const Line& x) { return x.id == id; });
    if (parents.size() == 1 && find(parents[0].from) < 0) {
      line->population = parents[0].from;
      return;
    }
    const Line child = *line;
    const std::size_t place = line - lines_.begin();
    add_instant();
    lines_.erase(lines_.begin() + place);
    for (const Flow& flow : parents) {
      Line& parent = lines_[find_or_add(flow.from)];
      parent.expected += flow.share * child.expected;
      parent.most += child.most;
      drafts_.back().sources.push_back({parent.id, flow.share});
    }
  }

  void undo(const Pulse& pulse) {
    std::vector<Line> replaced;
    for (const Flow& flow : pulse) {
      if (const int i = find(flow.to); i >= 0) {
        replaced.push_back(lines_[i]);
        lines_[i].population = kFrozen;
      }
    }
    for (const Line& line : replaced) {
      std::vector<Flow> parents;
      std::copy_if(pulse.begin(), pulse.end(), std::back_inserter(parents),
                   [&](const Flow& flow) { return flow.to == line.population && flow.share > 0; });
      trace(line.id, parents);
    }
  }

  // Adds the samples that were taken by `ago` to their populations, and returns the next one's
  // time.
  double join_samples(double ago) {
    double next = HUGE_VAL;
    for (Waiting& waiting : waiting_) {
      if (waiting.sample == nullptr) continue;
      if (waiting.sample->ago > ago * (1 + 1e-12)) {
        next = std::min(next, waiting.sample->ago * (1 + 1e-13));
        continue;
      }
      trace(waiting.id, {{waiting.sample->population, 0, 1}});
      waiting.sample = nullptr;
    }
    return next;
  }

  // Migration between the lines, after adding one for each population that sends them migrants.
  std::vector<Flow> connect(const std::vector<Flow>& migration) {
    std::vector<Flow> flows;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      for (const Flow& flow : migration) {
        if (flow.to != lines_[i].population || flow.share == 0) continue;
        flows.push_back({find_or_add(flow.from), static_cast<int>(i), flow.share});
      }
      check_axes(kMostAxes);
    }
    return flows;
  }

  // Any line that takes part in migration may come to hold the ancestors of all of them.
  void raise_bounds(const Segment& segment) {
    std::vector<bool> migrates(lines_.size());
    for (const Flow& flow : segment.migration) migrates[flow.from] = migrates[flow.to] = true;
    double total = 0;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (segment.axes[i].state.strongest_selection() > 0) lines_[i].most = HUGE_VAL;
      if (migrates[i]) total += lines_[i].most;
    }
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (migrates[i]) lines_[i].most = total;
    }
  }

  // Follows dn/dt = |s| n - n^2 / (2 M) + migration back through a finite segment, roughly, and
  // returns the greatest n of each line.
  std::vector<double> follow_lineages(const Segment& segment) {
    std::vector<double> peaks, moved(lines_.size());
    for (const Line& line : lines_) peaks.push_back(line.expected);
    for (double time = 0, step = segment.duration / 256; time < segment.duration;) {
      step = std::min({step, segment.duration / 8, segment.duration - time});
      std::fill(moved.begin(), moved.end(), 0.0);
      for (const Flow& flow : segment.migration) {
        const double share = -std::expm1(-flow.share * step * kMostAxes) / kMostAxes;
        moved[flow.from] += share * lines_[flow.to].expected;
        moved[flow.to] -= share * lines_[flow.to].expected;
      }
      for (std::size_t i = 0; i < lines_.size(); ++i) {
        const PopulationState& state = segment.axes[i].state;
        if (segment.axes[i].frozen()) continue;
        const double size = state.size_at(1 - (time + step / 2) / segment.duration);
        const double branching = state.strongest_selection() * step;
        const double span = branching == 0 ? step : -std::expm1(-branching) / branching * step;
        double& n = lines_[i].expected;
        n += moved[i];
        if (n > 0) n /= std::exp(-branching) + n * span / (2 * size);
        peaks[i] = std::max(peaks[i], n);
      }
      time += step;
      step *= 2;
    }
    return peaks;
  }

  void add_segment(const Epoch& epoch, double from, double to) {
    Draft draft{{to - from, {}, {}, connect(epoch.migration)}, {}, {}};
    Segment& segment = draft.segment;
    std::vector<double> sizes;
    for (const Line& line : lines_) {
      const bool frozen = line.population == kFrozen;
      const PopulationState state =
          frozen ? PopulationState() : state_between(epoch, line.population, from, to, effect_);
      if (!frozen && state.first_size == 0) {
        fail("input", "Population ", line.population + 1, " is sampled or has descendants at a ",
             "time when it does not exist.");
      }
      draft.ids.push_back(line.id);
      segment.axes.push_back({0, -1, state, line.expected});
      sizes.push_back(state.first_size);
    }
    raise_bounds(segment);
    // A joint equilibrium is reached by a burn-in from the separate ones.
    if (std::isinf(to) && !segment.migration.empty()) {
      const Relaxation start = relaxation(sizes, segment.migration);
      segment.duration = start.connected ? resolution_.exponent * start.time : start.burn_in();
      finish(draft);
      segment.duration = HUGE_VAL;
      segment.migration.clear();
    }
    finish(draft);
  }

  void finish(Draft draft) {
    Segment& segment = draft.segment;
    const bool finite = std::isfinite(segment.duration);
    const std::vector<double> peaks = finite ? follow_lineages(segment) : std::vector<double>();
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const PopulationState& state = segment.axes[i].state;
      if (!finite) check_equilibrium(state);
      const double balance = 2 * state.first_size * state.strongest_selection();
      const double lineages = finite ? peaks[i] : std::max(lines_[i].expected, balance);
      segment.axes[i].degree = degree(lineages, lines_[i].most);
    }
    drafts_.push_back(std::move(draft));
  }

  const double effect_;
  const Resolution resolution_;
  const int monomial_degree_;  // 0 in the other basis
  double sample_size_ = 0;
  int next_id_ = 0;
  std::vector<Line> lines_;
  std::vector<Waiting> waiting_;
  std::vector<Draft> drafts_;  // from the present backwards
};

}  // namespace

std::size_t Segment::size() const {
  double size = 1;
  for (const Axis& axis : axes) size *= axis.degree + 1;
  return static_cast<std::size_t>(std::min(size, 1e18));
}

bool suits_monomials(const History& history, const std::vector<Sample>& samples, double effect) {
  if (history[0].populations.size() == 1 && samples.size() == 1) return false;
  const Purging found = purging(history, samples, effect, 8);
  return found.scaled >= kLeastMonomialSelection && found.ratio <= kLargestMonomialRatio;
}

Problem make_problem(const History& history, const std::vector<Sample>& samples, double effect,
                     Basis basis, const Resolution& resolution) {
  double horizon = HUGE_VAL;
  int monomial_degree = 0;
  if (basis == Basis::monomial) {
    const Purging found = purging(history, samples, effect, resolution.exponent);
    if (found.rate > 0) horizon = found.horizon;
    const double ratio = std::clamp(found.ratio, 1e-9, kLargestMonomialRatio);
    monomial_degree = 2 + static_cast<int>(1.5 * resolution.exponent / -std::log(ratio));
    if (std::isinf(horizon)) basis = Basis::gegenbauer, monomial_degree = 0;
  }
  Genealogy genealogy(samples, effect, resolution, monomial_degree);
  double end = 0;
  for (auto epoch = history.rbegin(); epoch != history.rend() && end < horizon; ++epoch) {
    genealogy.cross(*epoch, end, horizon);
    end += epoch->duration;
  }
  Problem problem{basis, resolution.step, std::move(genealogy).segments(), {}};
  for (const Sample& sample : samples) {
    if (sample.chromosomes > 0) problem.sample_sizes.push_back(sample.chromosomes);
  }
  return problem;
}

}  // namespace warpbio::wf
