#include "wf/model.h"

#include <algorithm>

#include "core/memory.h"

namespace warpbio::wf {
namespace {

bool starts_stage(const Parameters& m, int t) {
  if (t == 0 || (t == 1 ? m.migration(t, 0) != 0 : m.migration(t, 0) != m.migration(t - 1, 0))) {
    return true;
  }
  for (int p = 0; p < m.populations; ++p) {
    const auto changed = [p](const auto& schedule, int at) {
      return at > 0 && schedule(at, p) != schedule(at - 1, p);
    };
    if (changed(m.chromosomes, t) || changed(m.chromosomes, t - 1) || changed(m.mutation, t) ||
        changed(m.heterozygote, t) || changed(m.homozygote, t) || changed(m.inbreeding, t) ||
        changed(m.curve, t)) {
      return true;
    }
  }
  return false;
}

Deme make_deme(const Parameters& m, int t, int p) {
  const int size = m.chromosomes(t, p), curve = m.curve(t, p);
  return {binomial_size(size),
          size > 0 ? 1.0 / size : 0,
          m.heterozygote(t, p),
          m.homozygote(t, p),
          m.inbreeding(t, p),
          size * m.mutation(t, p),
          curve == 0 ? -1 : i64{curve - 1} * (kCurveSteps + 1)};
}

}  // namespace

bool Parameters::neutral() const {
  const auto zero = [](double x) { return x == 0; };
  const auto all_zero = [&](const Schedule<double>& x) {
    return std::all_of(x.values, x.values + x.rows * populations, zero);
  };
  if (all_zero(heterozygote) && all_zero(homozygote)) return true;
  if (!curves.empty()) return std::all_of(curves.begin(), curves.end(), zero);
  return std::all_of(classes.begin(), classes.end(), [](EffectClass c) { return c.effect == 0; });
}

Model::Model(const Context& context, Parameters parameters) : Parameters(std::move(parameters)) {
  std::vector<int> starts;
  for (int t = 0; t <= generations; ++t) {
    if (starts_stage(*this, t)) starts.push_back(t);
    stage_of.push_back(static_cast<i32>(starts.size() - 1));
  }
  stage_of.insert(stage_of.end(), kBlock, i32{stage_of.back()});
  require_host_memory(context, (sizeof(Deme) + 8.0 * populations) * populations * starts.size(),
                      "The model's table of generations");
  for (const int t : starts) {
    for (int to = 0; to < populations; ++to) {
      const Deme deme = make_deme(*this, t, to);
      demes.push_back(deme);
      selected |= deme.size.whole > 0 && (deme.heterozygote != 0 || deme.homozygote != 0);
      for (int from = 0; from < populations; ++from) {
        const int parents = chromosomes(std::max(t - 1, 0), from);
        flow.push_back(parents > 0 ? proportion(t, to, from) * deme.size.real / parents : 0);
      }
    }
  }
}

}  // namespace warpbio::wf
