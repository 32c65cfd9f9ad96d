// The neutral moment recursion.
//
// Give an ancestral copy the value 1 and a derived one -1, so that a population's mean is
// y = 1 - 2x. The moment with powers (a, b, c) is the sum over sites of y1^a y2^b y3^c - 1. Drift
// and migration each replace a moment by a weighted mean of moments of no higher degree, so those
// up to the total sample size n are closed. Turning them into a spectrum magnifies rounding errors
// by 2^(n/2); powers of x would do so by 3^n.
#include <warpbio/double_double.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/memory.h"
#include "core/parallel.h"
#include "wf/chain.h"
#include "wf/expected.h"

namespace warpbio::wf {
namespace {

constexpr int kAxes = 3;
constexpr int kLargestInDouble = 44;  // the total sample size up to which doubles leave 6 digits
using Powers = std::array<int, kAxes>;

// Conversions for the two types that the recursion runs in.
template <class Real>
Real exactly(double x) {
  return Real{x};
}
template <>
DoubleDouble<double> exactly(double x) {
  return to_double_double(x);
}
double rounded(double x) { return x; }
double rounded(DoubleDouble<double> x) { return x.high + x.low; }

template <class Real>
class Moments {
 public:
  Moments(const Context& context, const Model& model, int degree)
      : context_(context),
        model_(model),
        degree_(degree),
        negligible_(1e-13 / (model.generations + 1) * std::exp2(-degree / 2.0)) {
    std::size_t size = 1;
    for (int p = 0; p < model.populations; ++p, size *= degree + 1) stride_[p] = size;
    require_host_memory(context, (2.0 * sizeof(Real) + sizeof(Terms)) * size, "The moments");
    values_.resize(size);
    next_.resize(size);
    start_stage(0);
    for (int p = 0; p < model.populations; ++p) {
      if (model.chromosomes(0, p) > 0) add_equilibrium(p);
    }
  }

  void advance(int t, bool with_drift) {
    if (t > 0 && model_.stage_of[t] != model_.stage_of[t - 1]) start_stage(t);
    if (migrating_) {
      average([&](const Moment& moment, const auto& add) {
        for (const Term& term : sources_[moment.at]) add(term.weight, term.at);
      });
    }
    for (int p = 0; p < model_.populations && with_drift; ++p) {
      if (sizes_[p] == 0) continue;
      average([&](const Moment& moment, const auto& add) {
        std::size_t at = moment.at;
        for (const Real& weight : drift_[p][moment.powers[p]]) add(weight, at -= 2 * stride_[p]);
      });
    }
    for (int p = 0; p < model_.populations; ++p) {
      const Deme& deme = model_.deme(t, p);
      if (sizes_[p] == 0) continue;
      const Real step = exactly<Real>(-2) / exactly<Real>(deme.size.real);
      std::vector<Real> gain(degree_ + 1);  // new sites times ((1 - 2 / M)^k - 1)
      for (int k = 1; k <= degree_; ++k) {
        gain[k] = gain[k - 1] + step * ((with_drift ? gain[k - 1] : Real{}) + deme.mutations);
      }
      add_along(p, gain);
    }
  }

  void write_spectrum(const std::vector<int>& sample, double* spectrum) {
    Powers n{};
    std::copy(sample.begin(), sample.end(), n.begin());
    for (int p = 0; p < model_.populations; ++p) {
      const auto basis = sampling_polynomials(n[p]);
      for_each_powers(n, [&](const Powers& cell) {
        const std::size_t at = index(cell), base = at - cell[p] * stride_[p];
        next_[at] = {};
        for (int k = 0; k <= n[p]; ++k)
          next_[at] += basis[cell[p]][k] * values_[base + k * stride_[p]];
      });
      values_.swap(next_);
    }
    for_each_powers(
        n, [&](const Powers& cell) { *spectrum++ = std::max(rounded(values_[index(cell)]), 0.0); });
  }

 private:
  struct Moment {
    std::size_t at;
    Powers powers;
  };
  struct Term {
    std::size_t at;
    Real weight;
  };
  using Terms = std::vector<Term>;
  using Table = std::vector<std::vector<Real>>;

  std::size_t index(const Powers& k) const {
    return k[0] * stride_[0] + k[1] * stride_[1] + k[2] * stride_[2];
  }

  template <class Visit>
  static void for_each_powers(const Powers& top, const Visit& visit) {
    for (int c = 0; c <= top[2]; ++c) {
      for (int b = 0; b <= top[1]; ++b) {
        for (int a = 0; a <= top[0]; ++a) visit(Powers{a, b, c});
      }
    }
  }

  // Row i holds the coefficients in y of choose(n, i) x^i (1 - x)^(n - i).
  static Table sampling_polynomials(int n) {
    Table rows(n + 1, std::vector<Real>(n + 1));
    rows[0][0] = exactly<Real>(1);
    for (int drawn = 1; drawn <= n; ++drawn) {
      for (int i = drawn; i >= 0; --i) {
        for (int k = drawn; k >= 0; --k) {
          Real sum = k > 0 ? rows[i][k] + rows[i][k - 1] : rows[i][k];
          if (i > 0) sum += k > 0 ? rows[i - 1][k] - rows[i - 1][k - 1] : rows[i - 1][k];
          rows[i][k] = sum * 0.5;
        }
      }
    }
    return rows;
  }

  // Replaces each moment by the weighted mean that `terms` lists; the remaining weight is its own.
  // Summing differences keeps the rounding of the weights from building up over generations.
  template <class ForEachTerm>
  void average(const ForEachTerm& terms) {
    parallel_ranges(context_, moments_.size(), 2048, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t i = begin; i < end; ++i) {
        const Real own = values_[moments_[i].at];
        Real change{};
        terms(moments_[i],
              [&](const Real& weight, std::size_t at) { change += weight * (values_[at] - own); });
        next_[moments_[i].at] = own + change;
      }
    });
    values_.swap(next_);
  }

  void add_along(int p, const std::vector<Real>& by_power) {
    for (const Moment& moment : moments_) values_[moment.at] += by_power[moment.powers[p]];
  }

  void add_equilibrium(int p) {
    const Equilibrium start(context_, model_, p, 0, degree_);
    std::vector<Real> sums(degree_ + 1);
    for (std::size_t i = 0; i < start.grid.nodes(); ++i) {
      const Real step =
          exactly<Real>(-2 * start.grid.count[i]) / exactly<Real>(start.grid.chromosomes);
      Real term{};  // sites (y^k - 1)
      for (int k = 1; k <= degree_; ++k) sums[k] += term += step * (term + start.sites[i]);
    }
    add_along(p, sums);
  }

  void start_stage(int t) {
    Powers top{};
    for (int p = 0; p < model_.populations; ++p) {
      const int size = model_.chromosomes(t, p);
      top[p] = size > 0 ? degree_ : 0;
      if (size > 0 && size != sizes_[p]) tabulate_drift(p, size);
      sizes_[p] = size;
    }
    const bool same_populations = top == top_;
    if (!same_populations) {
      top_ = top;
      moments_.clear();
      for_each_powers(top, [&](const Powers& k) {
        if (k[0] + k[1] + k[2] <= degree_) moments_.push_back({index(k), k});
      });
    }
    const int matrix = t == 0 ? 0 : model_.migration(t, 0);
    migrating_ = matrix != 0;
    if (migrating_ && (matrix != matrix_ || !same_populations)) tabulate_migration(t);
    matrix_ = matrix;
  }

  // Of k chromosomes picked with replacement, pairs that are the same one cancel. Row k holds the
  // chances that 1, 2, ... pairs do.
  void tabulate_drift(int p, double size) {
    drift_[p].resize(degree_ + 1);
    std::vector<Real> pairs{exactly<Real>(1)};
    for (int k = 0; k < degree_; ++k) {
      pairs.emplace_back();
      for (int j = static_cast<int>(pairs.size()) - 2; j >= 0; --j) {
        const Real cancels = pairs[j] * (k - 2.0 * j) / exactly<Real>(size);
        pairs[j + 1] += cancels;
        pairs[j] = pairs[j] - cancels;
      }
      while (rounded(pairs.back()) < negligible_) pairs.pop_back();
      drift_[p][k + 1].assign(pairs.begin() + 1, pairs.end());
    }
  }

  // Expands each product of mixtures from that with one factor fewer.
  void tabulate_migration(int t) {
    sources_.assign(values_.size(), {});
    sources_[0] = {{0, exactly<Real>(1)}};
    std::vector<Real> sums(values_.size());
    std::vector<std::size_t> touched;
    double bytes = 0, checked = 0;
    for (const Moment& moment : moments_) {
      if (moment.at == 0) continue;
      const int to = moment.powers[0] > 0 ? 0 : moment.powers[1] > 0 ? 1 : 2;
      const std::array<Real, kAxes> shares = parent_shares(t, to);
      for (int from = 0; from < model_.populations; ++from) {
        if (model_.proportion(t, to, from) == 0) continue;
        for (const Term& term : sources_[moment.at - stride_[to]]) {
          const std::size_t at = term.at + stride_[from];
          if (rounded(sums[at]) == 0) touched.push_back(at);
          sums[at] += term.weight * shares[from];
        }
      }
      for (const std::size_t at : touched) {
        if (rounded(sums[at]) > negligible_) sources_[moment.at].push_back({at, sums[at]});
        sums[at] = {};
      }
      touched.clear();
      if ((bytes += sizeof(Term) * sources_[moment.at].capacity()) > checked + 5e7) {
        require_host_memory(context_, checked = bytes, "Migration among the moments");
        context_.monitor->poll();
      }
    }
  }

  // The largest share is what the others leave, so that they sum to 1 in all their digits.
  std::array<Real, kAxes> parent_shares(int t, int to) const {
    std::array<Real, kAxes> shares{};
    int largest = 0;
    for (int from = 0; from < model_.populations; ++from) {
      shares[from] = exactly<Real>(model_.proportion(t, to, from));
      if (model_.proportion(t, to, from) > model_.proportion(t, to, largest)) largest = from;
    }
    shares[largest] =
        exactly<Real>(1) - shares[(largest + 1) % kAxes] - shares[(largest + 2) % kAxes];
    return shares;
  }

  const Context& context_;
  const Model& model_;
  const int degree_;
  const double negligible_;
  std::array<std::size_t, kAxes> stride_{};
  std::vector<Real> values_, next_;
  std::vector<Moment> moments_;  // the moments of the populations that exist, by rising index
  Powers top_{}, sizes_{};
  std::array<Table, kAxes> drift_;
  std::vector<Terms> sources_;
  int matrix_ = 0;
  bool migrating_ = false;
};

template <class Real>
void run(const Context& context, const Model& model, const std::vector<int>& sample, int degree,
         bool with_replacement, double* spectrum) {
  Moments<Real> moments(context, model, degree);
  context.monitor->begin("Iterating the moments", model.generations);
  // With no generation to take the drift out of, one more at equilibrium serves.
  const int first = model.generations == 0 && !with_replacement ? 0 : 1;
  for (int t = first; t <= model.generations; ++t) {
    moments.advance(t, with_replacement || t < model.generations);
    context.monitor->advance();
  }
  moments.write_spectrum(sample, spectrum);
}

}  // namespace

void expected_by_moments(const Context& context, const Model& model, const std::vector<int>& sample,
                         bool with_replacement, double* spectrum) {
  const int degree = std::accumulate(sample.begin(), sample.end(), 0);
  const auto engine = degree <= kLargestInDouble ? run<double> : run<DoubleDouble<double>>;
  engine(context, model, sample, degree, with_replacement, spectrum);
}

}  // namespace warpbio::wf
