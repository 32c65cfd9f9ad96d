#include "wf/history.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/memory.h"
#include "linalg/armadillo.h"

namespace warpbio::wf {
namespace {

// Migration that lasts one generation and replaces more than this share is a pulse. As a rate, a
// share p would replace only 1 - exp(-p).
constexpr double kLeastPulse = 1e-3;

// A size that changes by more than 10% in a generation starts a new epoch.
constexpr double kFastestGrowth = 0.1;

class EpochFinder {
 public:
  EpochFinder(const Parameters& model, const Schedule<double>& individuals, double tolerance)
      : model_(model), individuals_(individuals), tolerance_(tolerance) {}

  // The last generation up to which the rates and the populations are those of generation t.
  int last_with_same_rates(int t) const {
    while (t < model_.generations && !rates_change(t + 1) && !has_pulse(t)) ++t;
    return t;
  }

  // The last generation, up to `limit`, of the longest epoch that starts in generation `first`.
  int last_of_epoch(int first, int limit) const {
    if (exponential(first, limit)) return limit;
    int good = first, bad = limit;
    for (int stride = 1; bad - good > 1; stride = std::min(2 * stride, model_.generations)) {
      const int trial = good + std::min(stride, (bad - good) / 2);
      (exponential(first, trial) ? good : bad) = trial;
    }
    return good;
  }

  Epoch epoch(int first, int last) const {
    Epoch epoch{first == 0 ? HUGE_VAL : last - first + 1.0, {}, {}, {}};
    for (int p = 0; p < model_.populations; ++p) epoch.populations.push_back(state(first, last, p));
    if (first > 0 && model_.migration(first, 0) != 0) add_flows(first, epoch);
    return epoch;
  }

 private:
  bool exists(int t, int p) const { return model_.chromosomes(t, p) > 0; }
  double size(int t, int p) const { return 2 * individuals_(t, p) / (1 + model_.inbreeding(t, p)); }

  bool rates_change(int t) const {
    if (model_.migration(t, 0) != model_.migration(t - 1, 0)) return true;
    for (int p = 0; p < model_.populations; ++p) {
      const auto changes = [&](const Schedule<double>& x) { return x(t, p) != x(t - 1, p); };
      if (exists(t, p) != exists(t - 1, p) || changes(model_.mutation) ||
          changes(model_.heterozygote) || changes(model_.homozygote) ||
          changes(model_.inbreeding)) {
        return true;
      }
    }
    return false;
  }

  // Whether the migration into p in generation t is instantaneous.
  bool pulse_into(int t, int p) const {
    if (!exists(t, p)) return false;
    if (!exists(t - 1, p)) return true;
    const int matrix = model_.migration(t, 0);
    const bool lasting = (t > 1 && model_.migration(t - 1, 0) == matrix) ||
                         (t < model_.generations && model_.migration(t + 1, 0) == matrix);
    for (int from = 0; from < model_.populations; ++from) {
      if (model_.proportion(t, p, from) > 0 && !exists(t, from)) return true;
    }
    return !lasting && model_.proportion(t, p, p) < 1 - kLeastPulse;
  }

  bool has_pulse(int t) const {
    for (int p = 0; p < model_.populations && model_.migration(t, 0) != 0; ++p) {
      if (pulse_into(t, p)) return true;
    }
    return false;
  }

  void add_flows(int t, Epoch& epoch) const {
    Pulse pulse;
    for (int to = 0; to < model_.populations; ++to) {
      if (!exists(t, to)) continue;
      const bool at_once = pulse_into(t, to);
      for (int from = 0; from < model_.populations; ++from) {
        const double share = model_.proportion(t, to, from);
        if (share == 0 || (from == to && !at_once)) continue;
        (at_once ? pulse : epoch.migration).push_back({from, to, share});
      }
    }
    if (!pulse.empty()) epoch.pulses.push_back(pulse);
  }

  double growth_rate(int first, int last, int p) const {
    return first == last ? 0 : std::log(size(last, p) / size(first, p)) / (last - first);
  }

  bool exponential(int first, int last) const {
    for (int p = 0; p < model_.populations && individuals_.rows > 1; ++p) {
      if (!exists(first, p)) continue;
      const double rate = growth_rate(first, last, p), factor = std::exp(rate);
      if (std::abs(rate) > kFastestGrowth) return false;
      double expected = size(first, p);
      for (int t = first + 1; t < last; ++t) {
        expected *= factor;
        if (std::abs(size(t, p) - expected) > tolerance_ * expected) return false;
      }
    }
    return true;
  }

  // The exponential curve is scaled so that the total drift, the sum of 1 / size, is the model's.
  PopulationState state(int first, int last, int p) const {
    PopulationState state;
    if (!exists(first, p)) return state;
    const double duration = last - first + 1, growth = growth_rate(first, last, p) * duration;
    double drift = 0;
    for (int t = first; t <= last; ++t) drift += 1 / size(t, p);
    state.first_size = duration / drift * (growth == 0 ? 1 : -std::expm1(-growth) / growth);
    state.last_size = state.first_size * std::exp(growth);
    state.mutation = model_.mutation(first, p);
    state.set_selection(model_.heterozygote(first, p), model_.homozygote(first, p),
                        model_.inbreeding(first, p));
    return state;
  }

  const Parameters& model_;
  const Schedule<double>& individuals_;
  const double tolerance_;
};

// Whether some population is an ancestor of all, through migration.
bool share_an_ancestor(const arma::mat& rates) {
  arma::umat reaches = (rates + arma::eye(arma::size(rates))) > 0;
  for (arma::uword steps = 1; steps < rates.n_rows; steps *= 2) reaches = reaches * reaches > 0;
  return arma::any(arma::all(reaches, 0));
}

}  // namespace

// To first order in the fitnesses, from the genotype frequencies of after_selection().
void PopulationState::set_selection(double heterozygote, double homozygote, double inbreeding) {
  selection = (1 - inbreeding) * heterozygote + inbreeding * homozygote;
  selection_slope = (1 - inbreeding) * (homozygote - 2 * heterozygote);
}

double PopulationState::size_at(double fraction) const {
  if (first_size == last_size) return first_size;
  if (linear) return first_size + (last_size - first_size) * fraction;
  return first_size * std::pow(last_size / first_size, fraction);
}

double PopulationState::growth_at(double fraction) const {
  if (first_size == last_size) return 0;
  return std::abs(linear ? (last_size - first_size) / size_at(fraction)
                         : std::log(last_size / first_size));
}

double PopulationState::strongest_selection() const {
  return std::max(std::abs(selection), std::abs(selection + selection_slope));
}

History find_epochs(const Context& context, const Parameters& model,
                    const Schedule<double>& individuals, double tolerance) {
  if (!model.curves.empty()) {
    fail("unsupported", "The diffusion engine does not take an `s` that depends on the frequency. ",
         "Simulate the model instead: wf_sfs(model, n).");
  }
  const EpochFinder finder(model, individuals, tolerance);
  History history{finder.epoch(0, 0)};
  for (int first = 1; first <= model.generations;) {
    const int limit = finder.last_with_same_rates(first);
    while (first <= limit) {
      const int last = finder.last_of_epoch(first, limit);
      history.push_back(finder.epoch(first, last));
      first = last + 1;
      if (history.size() % 4096 != 0) continue;
      require_host_memory(context, 2.0 * sizeof(PopulationState) * model.populations * first,
                          "The model's epochs");
      context.monitor->poll();
    }
  }
  return history;
}

// With b_ik for the rate at which a lineage in i moves to k, the expected coalescence times solve
// (Notohara 1990) sum_k b_ik (T_ij - T_kj) + b_jk (T_ij - T_ik) + [i = j] T_ij / M_i = 1.
Relaxation relaxation(const std::vector<double>& sizes, const std::vector<Flow>& migration) {
  constexpr arma::uword kMostPopulations = 40;  // the system has their square in unknowns
  const arma::vec all_sizes(sizes);
  const arma::uvec existing = arma::find(all_sizes > 0);
  const arma::uword count = existing.n_elem;
  if (migration.empty()) return {0, count == 1};
  if (count > kMostPopulations) {
    fail("unsupported", "At most ", kMostPopulations, " populations can start at a joint ",
         "equilibrium, not ", count, ".");
  }
  arma::mat rates(sizes.size(), sizes.size(), arma::fill::zeros);
  for (const Flow& flow : migration) rates(flow.to, flow.from) += flow.share;
  rates = arma::mat(rates(existing, existing));
  const arma::vec leaving = arma::sum(rates, 1), size = all_sizes(existing);
  if (!share_an_ancestor(rates)) {
    return {arma::accu(size) + arma::accu(1 / arma::nonzeros(leaving)), false};
  }
  const arma::mat moves = arma::diagmat(leaving) - rates, one = arma::eye(count, count);
  arma::mat system = arma::kron(moves, one) + arma::kron(one, moves);
  system.diag() += arma::vectorise(arma::mat(arma::diagmat(1 / size)));
  arma::vec times;
  if (!arma::solve(times, system, arma::ones(count * count), arma::solve_opts::fast)) {
    fail("unsupported", "Migration is too weak for a joint equilibrium to be computed.");
  }
  return {times.max(), true};
}

}  // namespace warpbio::wf
