#include "wf/plan.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <numeric>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "wf/streams.h"

namespace warpbio::wf {
namespace {

// The last entry that starts at or before `mutation`.
template <class Entry>
std::size_t find_entry(const std::vector<Entry>& entries, u64 mutation) {
  const auto after = std::upper_bound(entries.begin(), entries.end(), mutation,
                                      [](u64 x, const Entry& entry) { return x < entry.first; });
  return after - entries.begin() - 1;
}

std::string rounded(double x) {
  char text[32];
  std::snprintf(text, sizeof text, "%.2g", x);
  return text;
}

}  // namespace

Plan::Plan(const Context& context, const Model& model, Request wanted)
    : model(model),
      request(std::move(wanted)),
      key(derive_key(request.seed, kDriftStream, request.leg)),
      drift_table(model),
      equilibria_(model.populations) {
  for (const int t : request.sample_at) {
    for (int p = 0; p < model.populations; ++p) sample_sizes.push_back(model.chromosomes(t, p));
  }
  for (int p = 0; p < model.populations && request.from_equilibrium; ++p) {
    if (model.chromosomes(0, p) == 0) continue;
    equilibria_[p].resize(model.classes.size());
    for_each_class(context, model, [&](const Context& inner, std::size_t c) {
      equilibria_[p][c].emplace(inner, model, p, model.classes[c].effect);
    });
  }
  forecast();
  // A shard needs no room for the whole, which was checked where the shards were cut.
  if (request.keeps_mutations && request.end == kAllMutations) check_memory(context);
  check_cohort_sizes();
}

// A rare allele is a branching process, whose chance of reaching the next sample follows backwards
// in time: P(t - 1) = 1 - exp(-w P(t)), for Poisson offspring with mean w. Selection counts only
// where it is against the allele: the process knows nothing of fixation, and a forecast that is too
// high would refuse a run that fits.
void Plan::forecast() {
  const int populations = model.populations;
  forecasts_.resize((model.generations + std::size_t{1}) * populations);
  std::vector<double> survival(populations), ahead(populations);
  auto sample = request.sample_at.rbegin();
  for (int t = model.generations; t > 0; --t) {
    if (sample != request.sample_at.rend() && *sample == t) {
      std::fill(survival.begin(), survival.end(), 1.0);
      ++sample;
    }
    const double lifetime = kBlock + 2 * std::log1p(model.generations - t);
    std::fill(ahead.begin(), ahead.end(), 0.0);
    for (int p = 0; p < populations; ++p) {
      const Deme& deme = model.deme(t, p);
      forecasts_[static_cast<std::size_t>(t) * populations + p] = {survival[p],
                                                                   lifetime * populations};
      double effect = deme.curve < 0 ? 0 : model.curves[deme.curve];
      if (deme.curve < 0) {
        for (const EffectClass& c : model.classes) effect += c.weight * c.effect;
      }
      const double s = deme.heterozygote + deme.inbreeding * (deme.homozygote - deme.heterozygote);
      const double kept = survival[p] * std::min(1.0, 1 + effect * s);
      for (int from = 0; from < populations; ++from)
        ahead[from] += model.flow_into(t, p)[from] * kept;
    }
    for (int p = 0; p < populations; ++p) survival[p] = -std::expm1(-ahead[p]);
  }
  std::fill_n(forecasts_.begin(), populations,
              Forecast{1, (model.generations + 1.0) * populations});
}

void Plan::check_memory(const Context& context) const {
  double total = static_cast<double>(request.carried.mutations), most = -1;
  int worst_generation = 0, worst_population = 0;
  for (int t = 0; t <= model.generations; ++t) {
    for (int p = 0; p < model.populations; ++p) {
      double kept = t == 0 ? 0 : model.deme(t, p).mutations * forecast_of(t, p).survival;
      for (std::size_t c = 0; t == 0 && c < equilibria_[p].size(); ++c) {
        const std::vector<double>& sites = equilibria_[p][c]->sites;
        kept += model.classes[c].weight * std::accumulate(sites.begin(), sites.end(), 0.0);
      }
      total += kept;
      if (kept > most) most = kept, worst_generation = t, worst_population = p;
    }
  }
  const std::string what =
      concat("Keeping about ", rounded(total), " mutations (most of all from population ",
             worst_population + 1, " in generation ", worst_generation, ")");
  // Twice: the pieces exist until the whole has been put together.
  require_host_memory(context, 2 * total * row_bytes(), what);
  if (total > 0.99 * INT_MAX) fail("memory", what, " needs more rows than an R array can have.");
}

void Plan::check_cohort_sizes() const {
  for (int t = 1; t <= model.generations; ++t) {
    for (int p = 0; p < model.populations; ++p) {
      if (model.deme(t, p).mutations < 4e9) continue;
      fail("memory", "Population ", p + 1, " would gain ", rounded(model.deme(t, p).mutations),
           " mutations in generation ", t, ", but the limit is 4e+09. Simulate fewer sites.");
    }
  }
}

void Plan::draw_standing(const Context& context, const Poisson& poisson, int population) {
  constexpr int kGrain = 2048;
  const u64 stream = derive_key(request.seed, kStandingStream);
  const int counts = model.chromosomes(0, population) - 1;
  for (std::size_t c = 0; c < equilibria_[population].size(); ++c) {
    const EffectClass& kind = model.classes[c];
    std::vector<Part> parts(divide_up(counts, kGrain), {0, population, kind.effect, {}});
    parallel_ranges(context, counts, kGrain, [&](std::size_t begin, std::size_t end, int) {
      double means[kGrain];
      Run runs[kGrain + 1];
      std::size_t size = 0;
      u64 total = 0;
      equilibria_[population][c]->interpolate(begin + 1, end + 1, means);
      for (std::size_t i = begin; i < end; ++i) {
        if (means[i - begin] == 0) continue;
        const u32 bits = philox(stream, {u32(i), u32(c), u32(population), 0}).a;
        const auto sites = static_cast<u64>(poisson(kind.weight * means[i - begin], bits));
        runs[size] = {total, i32(i + 1)};
        size += sites > 0;
        total += sites;
      }
      runs[size] = {total, 0};
      if (total > 0) parts[begin / kGrain].runs.assign(runs, runs + size + 1);
    });
    for (Part& part : parts) {
      if (part.runs.empty()) continue;
      part.first = standing;
      standing += part.runs.back().first;
      parts_.push_back(std::move(part));
    }
  }
}

void Plan::draw(const Context& context, const Poisson& poisson) {
  u64 total = 0;
  const auto add_cohort = [&](int born, int origin, u64 size) {
    if (size > 0) cohorts.push_back({total, born, origin});
    total += size;
    steps += size * forecast_of(born, origin).steps;
  };
  add_cohort(0, 0, standing = request.carried.mutations);
  for (int p = 0; p < model.populations; ++p) {
    draw_standing(context, poisson, p);
    add_cohort(0, p, standing - total);
  }
  const u64 stream = derive_key(request.seed, kBirthStream, request.leg);
  for (int t = 1; t <= model.generations; ++t) {
    for (int p = 0; p < model.populations; ++p) {
      const u32 bits = philox(stream, {u32(t), u32(p), 0, 0}).a;
      add_cohort(t, p, static_cast<u64>(poisson(model.deme(t, p).mutations, bits)));
    }
  }
  cohorts.push_back({total, 0, 0});
}

std::size_t Plan::cohort_of(u64 mutation) const { return find_entry(cohorts, mutation); }

Tag Plan::tag_of(u64 mutation) const {
  const Cohort& cohort = cohorts[cohort_of(mutation)];
  return {u32(mutation - cohort.first), u32(cohort.born), u32(cohort.origin)};
}

Range Plan::range_from(u64 begin, const Budget& budget) const {
  Range range{begin, begin, 0};
  double used = 0;
  for (std::size_t c = cohort_of(begin); range.end < end(); ++c) {
    const Forecast& each = forecast_of(cohorts[c].born, cohorts[c].origin);
    const double left = static_cast<double>(std::min(cohorts[c + 1].first, end()) - range.end);
    const double room =
        std::min({left, budget.mutations - range.size(), (budget.steps - used) / each.steps,
                  (budget.survivors - range.survivors) / (each.survival + 1e-12)});
    const auto taken = static_cast<u64>(std::max(room, range.size() == 0 ? 1.0 : 0.0));
    range.end += taken;
    range.survivors += taken * each.survival;
    used += taken * each.steps;
    if (taken < left) break;
  }
  return range;
}

void Plan::standing_counts(u64 begin, u64 end, int population, i32* out) const {
  if (!request.from_equilibrium) {
    std::copy_n(request.carried.counts + population * standing + begin, end - begin, out);
    return;
  }
  for (std::size_t p = find_entry(parts_, begin); begin < end; ++p) {
    const Part& part = parts_[p];
    const Run* run = &part.runs[find_entry(part.runs, begin - part.first)];
    for (; begin < end && run != &part.runs.back(); ++run) {
      const u64 length = std::min(end, part.first + run[1].first) - begin;
      out = std::fill_n(out, length, part.origin == population ? run->count : 0);
      begin += length;
    }
  }
}

std::vector<StandingRun> Plan::standing_runs(u64 begin, u64 end) const {
  std::vector<StandingRun> runs;
  for (std::size_t p = find_entry(parts_, begin); p < parts_.size() && parts_[p].first < end; ++p) {
    const Part& part = parts_[p];
    for (const Run* run = part.runs.data(); run != &part.runs.back(); ++run) {
      const u64 first = std::max(part.first + run->first, begin);
      if (first >= std::min(part.first + run[1].first, end)) continue;
      runs.push_back({static_cast<u32>(first - begin), part.origin, run->count});
    }
  }
  return runs;
}

double Plan::effect_of(u64 mutation) const {
  if (model.knots.empty()) return 1;
  if (mutation < standing && request.from_equilibrium) {
    return parts_[find_entry(parts_, mutation)].effect;
  }
  if (mutation < standing && request.carried.effects) return request.carried.effects[mutation];
  return draw_effect(model.view(), key, tag_of(mutation));
}

}  // namespace warpbio::wf
