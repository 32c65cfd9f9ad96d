// One mutation at a time, with GSL's generator and samplers and the textbook formulas.
#include <gsl/gsl_randist.h>
#include <gsl/gsl_rng.h>

#include <algorithm>
#include <memory>

#include "wf/simulate.h"

namespace warpbio::wf {
namespace {

// The frequency among the gametes of population p in generation t.
double gamete_frequency(const Model& model, int t, int p, const std::vector<i32>& parents,
                        double effect) {
  double x = 0;
  for (int from = 0; from < model.populations; ++from) {
    if (parents[from] == 0) continue;
    x += model.proportion(t, p, from) * parents[from] / model.chromosomes(t - 1, from);
  }
  if (x > 1 - 1e-13) return 1;
  if (!model.selected) return x;
  const i64 curve = model.deme(t, p).curve;
  const double scale = curve < 0 ? effect : curve_at(&model.curves[curve], x);
  const double y = 1 - x, f = model.inbreeding(t, p);
  const double two = (x * x + f * x * y) * (1 + scale * model.homozygote(t, p));
  const double one = 2 * x * y * (1 - f) * (1 + scale * model.heterozygote(t, p));
  return (two + one / 2) / (two + one + y * y + f * x * y);
}

void follow(const Plan& plan, gsl_rng* rng, u64 mutation, std::vector<i32>& counts,
            std::vector<i32>& parents, Rows& rows, Fixations& fixations) {
  const Model& model = plan.model;
  const std::vector<i32>& sample_at = plan.request.sample_at;
  const Tag tag = plan.tag_of(mutation);
  const double effect = plan.effect_of(mutation);
  const int born = tag.born, populations = model.populations;
  for (int p = 0; p < populations; ++p) {
    counts[p] = p == static_cast<int>(tag.origin);
    if (born == 0) plan.standing_counts(mutation, mutation + 1, p, &counts[p]);
  }
  const std::size_t row = rows.counts.size(), width = plan.sample_sizes.size();
  std::size_t sample =
      std::lower_bound(sample_at.begin(), sample_at.end(), born) - sample_at.begin();
  for (int t = born; t <= model.generations; ++t) {
    bool lost = t > born, fixed = t > born;
    if (t > born) parents.swap(counts);
    for (int p = 0; p < populations && t > born; ++p) {
      const int size = model.chromosomes(t, p);
      counts[p] = gsl_ran_binomial(rng, gamete_frequency(model, t, p, parents, effect), size);
      lost &= counts[p] == 0;
      fixed &= counts[p] == size;
    }
    if (lost) return;
    if (fixed) {
      ++fixations[sample];
      if (rows.counts.size() == row) return;
      std::copy(plan.sample_sizes.begin() + sample * populations, plan.sample_sizes.end(),
                &rows.counts[row + sample * populations]);
      return;
    }
    if (t != sample_at[sample]) continue;
    if (rows.counts.size() == row) rows.mutations.push_back(mutation);
    rows.counts.resize(row + width);
    std::copy(counts.begin(), counts.end(), &rows.counts[row + sample++ * populations]);
  }
}

}  // namespace

Fixations simulate_reference(const Context& context, Plan& plan, const Output& output) {
  const std::unique_ptr<gsl_rng, void (*)(gsl_rng*)> rng(gsl_rng_alloc(gsl_rng_mt19937),
                                                         gsl_rng_free);
  if (!rng) throw std::bad_alloc();
  gsl_rng_set(rng.get(), static_cast<u32>(plan.key));
  Context serial = context;
  serial.threads = 1;
  plan.draw(serial, [&](double mean, u32) { return gsl_ran_poisson(rng.get(), mean); });

  std::vector<Rows> rows(1);
  Fixations fixations(plan.request.sample_at.size());
  std::vector<i32> counts(plan.model.populations), parents = counts;
  context.monitor->begin("Simulating", plan.mutations());
  for (u64 mutation = 0; mutation < plan.mutations(); ++mutation) {
    follow(plan, rng.get(), mutation, counts, parents, rows[0], fixations);
    if (mutation % 16 == 0) {
      context.monitor->advance(16);
      context.monitor->poll();
    }
    if (output.spectrum != nullptr && (mutation % 65536 == 0 || mutation + 1 == plan.mutations())) {
      output.spectrum->add(rows[0].mutations, rows[0].counts);
      rows[0] = {};
    }
  }
  if (output.spectrum == nullptr) gather(serial, plan, std::move(rows), output.allocate);
  return fixations;
}

}  // namespace warpbio::wf
