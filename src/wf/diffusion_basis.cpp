#include "wf/diffusion_basis.h"

#include <algorithm>

namespace warpbio::wf {
namespace {

using Terms = AxisTerms::value_type;

// x f_k in f_(k-1), f_k and f_(k+1), from the three-term recurrence of the Legendre polynomials.
std::array<double, 3> gegenbauer_times_x(int k) {
  if (k < 2) return {0, 1.0 * k, 1};
  return {(k - 2) / (4.0 * k - 2), 0.5, (k + 1) / (4.0 * k - 2)};
}

// From x (1 - x) f_k' = ((k - 1) (k - 2) f_(k-1) - k (k + 1) f_(k+1)) / (2 (2k - 1)).
void add_gegenbauer_selection(int k, const PopulationState& state, double* band) {
  for (const int side : {-1, 1}) {
    const double weight = (side < 0 ? (k - 1.0) * (k - 2) : -k * (k + 1.0)) / (4.0 * k - 2);
    if (weight == 0) continue;
    band[2 + side] += weight * state.selection;
    const std::array<double, 3> times_x = gegenbauer_times_x(k + side);
    for (int j = 0; j < 3; ++j) band[1 + side + j] += weight * state.selection_slope * times_x[j];
  }
}

// x f_k' = k f_k + (f_k' + f_(k-1)') / 2 from degree 2 on.
void fill_gegenbauer(int k, const PopulationState& state, double immigration, Terms& terms) {
  const std::array<double, 3> times_x = gegenbauer_times_x(k);
  std::copy(times_x.begin(), times_x.end(), &terms[kTimesXBelow]);
  if (k == 0) return;
  terms[kMutation] = k % 2 == 1 ? state.mutation : -state.mutation;
  terms[kEmigration] = k == 1 ? 0 : -immigration / 2;
  add_gegenbauer_selection(k, state, &terms[kSelection]);
}

void fill_monomial(int k, const PopulationState& state, Terms& terms) {
  terms[kTimesXAbove] = 1;
  terms[kMutation] = k == 1 ? state.mutation : 0;
  terms[kDiagonal] += k * state.selection;
  terms[kSelection + 3] = k * (state.selection_slope - state.selection);
  terms[kSelection + 4] = -k * state.selection_slope;
}

// For k = 0, 1, ... in turn, the coefficient of f_k in each b_i(x), the chance of i copies among n.
class BinomialExpansion {
 public:
  BinomialExpansion(Basis basis, int n)
      : basis_(basis), n_(n), row_(n + 1), mean_(n, 1.0), before_(n) {
    row_[0] = 1;
  }

  const std::vector<double>& row() const { return row_; }
  void advance() {
    basis_ == Basis::gegenbauer ? advance_gegenbauer() : advance_monomial();
    ++k_;
  }

 private:
  // The coefficient of f_(l+1) is 2l + 1 times the integral of b_i' P_l, and b_i' is the difference
  // of two beta densities. The mean G_l of P_l(2X - 1) for X ~ Beta(i + 1, n - i) is a Hahn
  // polynomial in i, with (l + 1) (n + l + 1) G_(l+1) = (2l + 1) (2i - n + 1) G_l - l (n - l)
  // G_(l-1).
  void advance_gegenbauer() {
    const double l = k_, scale = 1 / ((l + 1) * (n_ + l + 1));
    row_[0] = 0;
    for (int i = 0; i < n_; ++i) {
      row_[i] -= row_[i + 1] = (2 * l + 1) * mean_[i];
      before_[i] = scale * ((2 * l + 1) * (2 * i - n_ + 1) * mean_[i] - l * (n_ - l) * before_[i]);
    }
    mean_.swap(before_);
  }

  // That of x^k is choose(n, k) choose(k, i) (-1)^(k - i).
  void advance_monomial() {
    for (int i = k_ + 1; i >= 0; --i)
      row_[i] = ((i > 0 ? row_[i - 1] : 0) - row_[i]) * (n_ - k_) / (k_ + 1);
  }

  const Basis basis_;
  const int n_;
  int k_ = 0;
  std::vector<double> row_, mean_, before_;
};

}  // namespace

AxisTerms axis_terms(Basis basis, const Axis& axis, double immigration) {
  AxisTerms result(axis.degree + 1, Terms{});
  for (int k = 0; k <= axis.degree; ++k) {
    Terms& terms = result[k];
    terms[kPairs] = k * (k - 1.0) / 2;
    terms[kDiagonal] = -k * immigration;
    terms[kAtZero] = k == 0;
    if (basis == Basis::gegenbauer) {
      fill_gegenbauer(k, axis.state, immigration, terms);
    } else {
      fill_monomial(k, axis.state, terms);
    }
    if (k + 1 > axis.degree) terms[kTimesXAbove] = terms[kSelection + 3] = 0;
    if (k + 2 > axis.degree) terms[kSelection + 4] = 0;
  }
  return result;
}

// Each pass samples the last axis and makes it the first.
std::vector<double> sample_spectrum(const Context& context, const Problem& problem,
                                    std::vector<double> coefficients) {
  const std::vector<Axis>& axes = problem.segments.back().axes;
  for (std::size_t p = axes.size(); p-- > 0;) {
    const int n = problem.sample_sizes[p], degree = axes[p].degree;
    const std::size_t lines = coefficients.size() / (degree + 1), cells = n + std::size_t{1};
    std::vector<double> sampled(lines * cells);
    BinomialExpansion expansion(problem.basis, n);
    for (int k = 0; k <= std::min(degree, n); ++k) {
      if (k > 0) expansion.advance();
      const double* row = expansion.row().data();
      with_simd(context.simd, [&](auto) {
        for (std::size_t line = 0; line < lines; ++line) {
          double* out = &sampled[line * cells];
          const double value = coefficients[k * lines + line];
#pragma omp simd
          for (std::size_t i = 0; i < cells; ++i) out[i] += value * row[i];
        }
      });
      context.monitor->poll();
    }
    coefficients = std::move(sampled);
  }
  return coefficients;
}

}  // namespace warpbio::wf
