#include "wf/diffusion_single.h"

#include <algorithm>
#include <cmath>

#include "wf/diffusion_basis.h"

namespace warpbio::wf {
namespace {

// The LU factors of shift I - A, where A is the generator on the degrees from `first` on. Partial
// pivoting widens the upper band from two diagonals to four.
class ShiftedGenerator {
 public:
  void factor(const AxisTerms& terms, double size, double shift, int first) {
    first_ = first;
    rows_.resize(terms.size());
    const int count = static_cast<int>(terms.size());
    // Row k of the matrix, from the column `left` places before its diagonal.
    const auto band = [&](int k, int left) {
      Band row{};
      for (int j = 0; j < 3 + left && k < count; ++j) row[j] = -terms[k][kSelection + 2 - left + j];
      if (k < count) row[left] += shift + terms[k][kPairs] / size;
      return row;
    };
    Band window[3] = {band(first, 0), band(first + 1, 1), band(first + 2, 2)};
    for (int k = first; k < count; ++k) {
      Row& row = rows_[k];
      row.pivot = std::abs(window[1][0]) > std::abs(window[0][0]);
      if (std::abs(window[2][0]) > std::abs(window[row.pivot][0])) row.pivot = 2;
      row.upper = window[row.pivot];
      window[row.pivot] = window[0];
      row.upper[0] = 1 / row.upper[0];
      for (int i = 0; i < 2; ++i) {
        row.lower[i] = window[i + 1][0] * row.upper[0];
        for (int j = 0; j < 4; ++j)
          window[i][j] = window[i + 1][j + 1] - row.lower[i] * row.upper[j + 1];
        window[i][4] = 0;
      }
      window[2] = band(k + 3, 2);
    }
  }

  // `x` has kSpare zeros after the last degree.
  void solve(std::vector<double>& x) const {
    const int count = static_cast<int>(rows_.size());
    for (int k = first_; k < count; ++k) {
      const Row& row = rows_[k];
      if (row.pivot != 0) std::swap(x[k], x[k + row.pivot]);
      x[k + 1] -= row.lower[0] * x[k];
      x[k + 2] -= row.lower[1] * x[k];
    }
    double next = 0;
    for (int k = count - 1; k >= first_; --k) {
      const Band& upper = rows_[k].upper;
      const double rest = x[k] - upper[4] * x[k + 4] - upper[3] * x[k + 3] - upper[2] * x[k + 2];
      x[k] = next = (rest - upper[1] * next) * upper[0];
    }
  }

  static constexpr int kSpare = 4;

 private:
  using Band = std::array<double, 5>;
  struct Row {
    Band upper;  // with the inverse of its diagonal
    double lower[2];
    int pivot;  // how far down the row is that this one was exchanged with
  };
  std::vector<Row> rows_;
  int first_ = 0;
};

// The sum of x over the segregating sites. If their density is g(x) / (x (1 - x)), then u[f_k]
// gives the Legendre coefficients c_l of g, and with g(1) = 0 the sum is -2 sum c_l (1 + 1/2 + ...
// + 1/l).
double segregating_copies(const std::vector<double>& u, int degrees) {
  // The integral of g P_(k-1)'(2x - 1), as f_k = -2 x (1 - x) P_(k-1)' / (k (k - 1)).
  const auto against_derivative = [&](int k) { return -u[k] * k * (k - 1) / 2; };
  double harmonic = 0, sum = 0;
  for (int l = 1; l <= degrees; ++l) {
    harmonic += 1.0 / l;
    sum -= 2 * harmonic * (against_derivative(l + 2) - against_derivative(l));
  }
  return sum;
}

// The L-stable method of order 4 in Hairer and Wanner (1996), table IV.6.5.
constexpr int kStages = 5;
constexpr double kGamma = 0.25, kNodes[kStages] = {0.25, 0.75, 0.55, 0.5, 1};
constexpr double kTableau[kStages][kStages - 1] = {{},
                                                   {1.0 / 2},
                                                   {17.0 / 50, -1.0 / 25},
                                                   {371.0 / 1360, -137.0 / 2720, 15.0 / 544},
                                                   {25.0 / 24, -49.0 / 48, 125.0 / 16, -85.0 / 12}};

}  // namespace

// Truncation spoils the highest degrees, so twice as many are solved for.
std::vector<double> single_equilibrium(const Axis& axis) {
  Axis extended = axis;
  extended.degree = 2 * axis.degree + 4;
  const AxisTerms terms = axis_terms(Basis::gegenbauer, extended, 0);
  std::vector<double> u(terms.size() + ShiftedGenerator::kSpare);
  for (std::size_t k = 2; k < terms.size(); ++k) u[k] = terms[k][kMutation];
  ShiftedGenerator generator;
  generator.factor(terms, axis.state.first_size, 0, 2);
  generator.solve(u);
  u[1] = segregating_copies(u, axis.degree + axis.degree / 2);
  u.resize(axis.degree + 1);
  return u;
}

void advance_single(const Context& context, const Problem& problem, const Segment& segment,
                    std::vector<double>& u) {
  const Axis& axis = segment.axes[0];
  u.resize(axis.degree + 1);
  if (segment.duration == 0 || axis.frozen()) return;
  const AxisTerms terms = axis_terms(Basis::gegenbauer, axis, 0);
  const bool constant = axis.state.first_size == axis.state.last_size;
  ShiftedGenerator generator;
  std::vector<double> known(u.size()), stage(u.size() + ShiftedGenerator::kSpare);
  std::vector<std::vector<double>> changes(kStages, known);  // the step times each stage's slope
  for (const Steps& step : time_steps(segment, problem, true)) {
    const double shift = 1 / (kGamma * step.length);
    for (int s = 0; s < kStages; ++s) {
      if (s == 0 || !constant) {
        const double time = step.start + kNodes[s] * step.length;
        generator.factor(terms, axis.state.size_at(time / segment.duration), shift, 1);
      }
      for (std::size_t k = 1; k < u.size(); ++k) {
        known[k] = u[k];
        for (int j = 0; j < s; ++j) known[k] += kTableau[s][j] * changes[j][k];
        stage[k] = shift * known[k] + terms[k][kMutation];
      }
      generator.solve(stage);
      for (std::size_t k = 1; k < u.size(); ++k) changes[s][k] = (stage[k] - known[k]) / kGamma;
    }
    std::copy_n(stage.begin(), u.size(), u.begin());
  }
  context.monitor->poll();
}

}  // namespace warpbio::wf
