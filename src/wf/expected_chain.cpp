#include <algorithm>
#include <optional>

#include "wf/chain.h"
#include "wf/expected.h"
#include "wf/sampling.h"

namespace warpbio::wf {
namespace {

std::vector<double> spectrum_of_class(const Context& context, const Model& model, double effect,
                                      int sample, bool with_replacement) {
  Equilibrium start(context, model, 0, effect, sample);
  Grid grid = std::move(start.grid);
  std::vector<double> sites = std::move(start.sites), next;
  std::optional<Transition> transition;
  bool grid_changed = false;
  const int last = model.generations - (with_replacement ? 0 : 1);
  for (int t = 1; t <= last; ++t) {
    context.monitor->advance();
    context.monitor->poll();
    if (model.stage_of[t] == 0) continue;  // still at equilibrium
    const Deme& deme = model.deme(t, 0);
    if (grid_changed || model.stage_of[t] != model.stage_of[t - 1]) {
      Grid to(deme, greatest_advantage(model, deme, effect), sample);
      transition.emplace(context, model, deme, effect, grid, to);
      grid_changed = to.count != grid.count;
      grid = std::move(to);
    }
    transition->apply(sites, next);
    sites.swap(next);
    if (grid.chromosomes > 1) sites[1] += deme.mutations;
  }

  const Deme& deme = model.deme(model.generations, 0);
  std::vector<double> spectrum(sample + 1);
  SampleWeights weights(sample, deme.size.real, true);
  for (std::size_t i = 0; i < grid.nodes(); ++i) {
    const double k = grid.count[i];
    weights.set(with_replacement ? k : expected_copies(model, deme, effect, k / grid.chromosomes));
    weights.add_to(spectrum.data(), sites[i]);
  }
  if (!with_replacement) spectrum[1] += deme.mutations * sample * deme.inverse_size;
  return spectrum;
}

}  // namespace

void expected_by_chain(const Context& context, const Model& model, int sample,
                       bool with_replacement, double* spectrum) {
  std::vector<std::vector<double>> spectra(model.classes.size());
  context.monitor->begin("Iterating the chain", model.classes.size() * model.generations);
  for_each_class(context, model, [&](const Context& inner, std::size_t c) {
    spectra[c] = spectrum_of_class(inner, model, model.classes[c].effect, sample, with_replacement);
  });
  std::fill_n(spectrum, sample + 1, 0.0);
  for (std::size_t c = 0; c < spectra.size(); ++c) {
    for (int i = 0; i <= sample; ++i) spectrum[i] += model.classes[c].weight * spectra[c][i];
  }
}

}  // namespace warpbio::wf
