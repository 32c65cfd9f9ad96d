#include <deque>

#include "bind_wf.h"
#include "wf/diffusion.h"

using namespace warpbio;
using bind::require_intact;
using bind::values_of;
using Rcpp::List;
using Rcpp::Named;

namespace {

// Calls visit(row) for the rows of a numeric matrix, where row(j) is its j-th column.
template <class Visit>
void for_each_row(SEXP matrix, int columns, const Visit& visit) {
  const std::size_t rows = Rf_nrows(matrix);
  const double* values = values_of<double>(matrix, 1.0 * rows * columns, "model");
  for (std::size_t i = 0; i < rows; ++i) visit([&](int j) { return values[j * rows + i]; });
}

// A number that R counts from 1, counted from 0.
int index_below(double number, std::size_t count) {
  require_intact(number >= 1 && number <= count, "model");
  return static_cast<int>(number) - 1;
}

wf::History read_epochs(const List& model) {
  const List epochs = model["epochs"];
  const std::size_t count = Rf_xlength(epochs["duration"]),
                    populations = Rf_xlength(model["populations"]);
  const auto by_epoch = [&](const char* name) {
    return values_of<double>(epochs[name], 1.0 * count * populations, "model");
  };
  const auto by_population = [&](const char* name) {
    return values_of<double>(model[name], populations, "model");
  };
  const double *durations = values_of<double>(epochs["duration"], count, "model"),
               *first = by_epoch("first_size"), *last = by_epoch("last_size"),
               *linear = by_epoch("linear"), *inbreeding = by_epoch("inbreeding"),
               *mutation = by_population("mutation"), *heterozygote = by_population("heterozygote"),
               *homozygote = by_population("homozygote");
  require_intact(count > 0, "model");
  wf::History history(count);
  for (std::size_t e = 0; e < count; ++e) {
    require_intact(durations[e] > 0 && std::isinf(durations[e]) == (e == 0), "model");
    history[e].duration = durations[e];
    for (std::size_t p = 0; p < populations; ++p) {
      const std::size_t at = p * count + e;
      const double copies = 2 / (1 + inbreeding[at]);
      wf::PopulationState state{copies * first[at], copies * last[at], linear[at] != 0,
                                mutation[p]};
      require_intact(std::isfinite(state.first_size + state.last_size) && state.first_size >= 0 &&
                         (state.first_size > 0) == (state.last_size > 0),
                     "model");
      state.set_selection(heterozygote[p], homozygote[p], inbreeding[at]);
      history[e].populations.push_back(state);
    }
  }
  const auto flow_of = [&](const auto& row) {
    require_intact(row(3) >= 0 && row(3) <= 1, "model");
    return wf::Flow{index_below(row(1), populations), index_below(row(2), populations), row(3)};
  };
  for_each_row(epochs["migration"], 4, [&](const auto& row) {
    history[index_below(row(0), count)].migration.push_back(flow_of(row));
  });
  double last_pulse = 0;
  for_each_row(epochs["pulses"], 5, [&](const auto& row) {
    std::vector<wf::Pulse>& pulses = history[index_below(row(0), count)].pulses;
    if (pulses.empty() || row(4) != last_pulse) pulses.emplace_back();
    pulses.back().push_back(flow_of(row));
    last_pulse = row(4);
  });
  return history;
}

wf::History read_history(const Context& context, const List& model, double tolerance) {
  if (model.containsElementNamed("epochs")) return read_epochs(model);
  const wf::Parameters parameters = bind::read_parameters(model);
  const auto sizes =
      bind::read_schedule<double>(model, "size", parameters.populations, 0, HUGE_VAL);
  return wf::find_epochs(context, parameters, sizes, tolerance);
}

}  // namespace

// A spectrum for each model or, if `by_class`, for each class of effects of each. `samples` has a
// matrix for each model, with the columns population, chromosomes and generations ago.
// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_diffusion(SEXP settings, Rcpp::List models, Rcpp::List samples, double tolerance,
                      bool by_class) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    std::deque<wf::History> histories;
    std::vector<wf::DiffusionRequest> requests;
    for (R_xlen_t i = 0; i < models.size(); ++i) {
      const List model = models[i];
      const wf::History& history = histories.emplace_back(read_history(context, model, tolerance));
      wf::DiffusionRequest request{
          &history, {}, bind::read_pairs<wf::EffectClass>(model["classes"])};
      require_intact(!request.classes.empty(), "model");
      for_each_row(samples[i], 3, [&](const auto& row) {
        request.samples.push_back(
            {index_below(row(0), history[0].populations.size()), static_cast<int>(row(1)), row(2)});
      });
      if (!by_class) requests.push_back(request);
      for (std::size_t c = 0; by_class && c < request.classes.size(); ++c) {
        requests.push_back({&history, request.samples, {{request.classes[c].effect, 1}}});
      }
    }
    const wf::DiffusionResults results = wf::expected_by_diffusion(context, requests, tolerance);
    List cells(requests.size());
    std::vector<double> errors;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const std::vector<double>& values = results.spectra[i].cells;
      const Rcpp::RObject spectrum =
          bind::allocate(context, REALSXP, values.size(), "The spectrum");
      std::copy(values.begin(), values.end(), REAL(spectrum));
      cells[i] = spectrum;
      errors.push_back(results.spectra[i].error);
    }
    return List::create(Named("cells") = cells, Named("error") = errors,
                        Named("backend") = backend_name(results.backend));
  });
}

// wf::relaxation() for the first of a model's epochs.
// [[Rcpp::export(rng = false)]]
SEXP cpp_wf_relaxation(Rcpp::List model) {
  return bind::guarded([&]() -> SEXP {
    const wf::Epoch first = read_epochs(model)[0];
    std::vector<double> sizes;
    for (const wf::PopulationState& state : first.populations) sizes.push_back(state.first_size);
    const wf::Relaxation found = wf::relaxation(sizes, first.migration);
    return List::create(Named("burn_in") = found.burn_in(), Named("connected") = found.connected);
  });
}
