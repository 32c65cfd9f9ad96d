// The normal equations square the condition number, which a polynomial in the year does not
// survive. So each covariate is first freed of earlier columns, wherever that causes no fill. The
// dependencies that remain come from a sparse L D L' of the normal equations.
#include "linalg/least_squares.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <queue>

#include "core/memory.h"

namespace warpbio::linalg {
namespace {

// lm()'s rule: a column is dependent if less than this share of its length is left.
constexpr double kTolerance = 1e-7;

using SparseVector = std::vector<std::pair<int, double>>;

// Gram-Schmidt, against those earlier columns whose rows are all among a column's own.
class Conditioner {
 public:
  explicit Conditioner(const SparseRows& x)
      : x_(x),
        columns_(transpose(x)),
        transform_(x.columns),
        indicator_(x.columns),
        dropped_(x.columns),
        overlap_(x.columns),
        work_(x.rows()) {}

  // Returns false for a dependent column. Columns must be taken in order.
  bool condition(int j) {
    double* begin = columns_.values.data() + columns_.starts[j];
    double* end = begin + columns_.length(j);
    const auto length = [&] { return std::sqrt(std::inner_product(begin, end, begin, 0.0)); };
    const double before = length();
    std::map<int, double> combination{{j, 1}};
    indicator_[j] = std::adjacent_find(begin, end, std::not_equal_to<>()) == end;
    if (!indicator_[j]) {
      columns_.for_row(j, [&](int row, double value) { work_[row] = value; });
      const std::vector<int> earlier = contained_columns(j);
      // Indicators once, so that every covariate gets the same treatment; covariates twice, since
      // once leaves rounding.
      for (const bool indicators : {true, false, false}) {
        for (const int k : earlier) {
          if (indicator_[k] == indicators) project_out(k, combination);
        }
      }
      double* to = begin;
      columns_.for_row(j, [&](int row, double) { *to++ = work_[row]; });
    }
    const double after = length();
    dropped_[j] = !(after > kTolerance * before);
    if (dropped_[j]) return false;
    for (double* value = begin; value < end; ++value) *value /= after;
    for (const auto& [k, factor] : combination) transform_[j].emplace_back(k, factor / after);
    return true;
  }

  // Sets the basis and the transform of `fit`, for the columns that passed.
  void finish(const std::vector<int>& kept, LeastSquares& fit) const {
    SparseRows transform(x_.columns);
    for (const int j : kept) {
      for (const auto& [k, factor] : transform_[j]) transform.add(k, factor);
      transform.end_row();
    }
    fit.transform = transpose(submatrix(transform, all_but(kept.size()), kept));
    fit.basis = transpose(submatrix(columns_, kept, all_but(x_.rows())));
  }

 private:
  std::vector<int> contained_columns(int j) {
    std::vector<int> met, contained;
    columns_.for_row(j, [&](int row, double) {
      x_.for_row(row, [&](int k, double) {
        if (k < j && overlap_[k]++ == 0) met.push_back(k);
      });
    });
    for (const int k : met) {
      if (overlap_[k] == columns_.length(k) && !dropped_[k]) contained.push_back(k);
      overlap_[k] = 0;
    }
    std::sort(contained.begin(), contained.end());
    return contained;
  }

  void project_out(int k, std::map<int, double>& combination) {
    double dot = 0;
    columns_.for_row(k, [&](int row, double value) { dot += value * work_[row]; });
    columns_.for_row(k, [&](int row, double value) { work_[row] -= dot * value; });
    for (const auto& [column, factor] : transform_[k]) combination[column] -= dot * factor;
  }

  const SparseRows& x_;
  SparseRows columns_;
  std::vector<SparseVector> transform_;
  std::vector<bool> indicator_, dropped_;
  std::vector<std::size_t> overlap_;
  std::vector<double> work_;
};

// L D L' of a semidefinite matrix with a unit diagonal, a row at a time. Columns with the fewest
// neighbours go first, which absorbs a factor of many levels without fill.
class SemidefiniteFactor {
 public:
  SemidefiniteFactor(const Context& context, const SparseRows& a)
      : order_(all_but(a.rows())),
        place_(a.rows()),
        rows_(a.rows()),
        columns_(a.rows()),
        pivots_(a.rows()),
        work_(a.rows()),
        queued_(a.rows(), -1) {
    std::stable_sort(order_.begin(), order_.end(),
                     [&](int i, int j) { return a.length(i) < a.length(j); });
    for (std::size_t k = 0; k < order_.size(); ++k) place_[order_[k]] = k;
    double entries = 0, checked = 1e7;
    for (std::size_t k = 0; k < order_.size(); ++k) {
      add_row(a, k);
      entries += rows_[k].size();
      if (entries > checked) require_host_memory(context, 32 * (checked *= 2), "The fixed effects");
      context.monitor->poll();
    }
  }

  // The columns that depend on those before them in the matrix's own order.
  std::vector<int> dependent_columns() const {
    std::vector<int> result;
    for (const auto& [column, vector] : null_space_) result.push_back(column);
    return result;
  }

  // These two need a matrix of full rank.
  double log_determinant() const {
    double sum = 0;
    for (const double pivot : pivots_) sum += std::log(pivot);
    return sum;
  }
  std::vector<double> solve(const std::vector<double>& b) const {
    std::vector<double> x(b.size()), result(b.size());
    for (std::size_t k = 0; k < x.size(); ++k) {
      x[k] = b[order_[k]];
      for (const auto& [j, value] : rows_[k]) x[k] -= value * x[j];
    }
    for (std::size_t k = x.size(); k-- > 0;) {
      x[k] /= pivots_[k];
      for (const auto& [i, value] : columns_[k]) x[k] -= value * x[i];
      result[order_[k]] = x[k];
    }
    return result;
  }

 private:
  void add_row(const SparseRows& a, int k) {
    std::priority_queue<int, std::vector<int>, std::greater<>> pending;
    const auto add = [&](int j, double value) {
      if (queued_[j] != k) pending.push(j), work_[j] = 0;
      queued_[j] = k;
      work_[j] += value;
    };
    a.for_row(order_[k], [&](int column, double value) {
      if (place_[column] < k && pivots_[place_[column]] > 0) add(place_[column], value);
    });
    double pivot = 1;
    while (!pending.empty()) {
      const int j = pending.top();
      pending.pop();
      for (const auto& [i, value] : columns_[j]) add(i, -value * work_[j]);
      rows_[k].emplace_back(j, work_[j] / pivots_[j]);
      pivot -= work_[j] * work_[j] / pivots_[j];
    }
    if (pivot < 1e-5) {
      // The pivot is v' A v, so its rounding error grows with the squared length of v.
      std::vector<double> v = null_vector(k);
      const double rounding = 100 * std::numeric_limits<double>::epsilon() *
                              std::inner_product(v.begin(), v.end(), v.begin(), 0.0);
      if (pivot < kTolerance * kTolerance + rounding) return add_to_null_space(v);
    }
    pivots_[k] = pivot;
    for (const auto& [j, value] : rows_[k]) columns_[j].emplace_back(k, value);
  }

  // The solution of L' v = e_k, in the matrix's own order.
  std::vector<double> null_vector(int k) const {
    std::vector<double> v(order_.size());
    v[order_[k]] = 1;
    for (int i = k; i >= 0; --i) {
      const double known = v[order_[i]];
      if (std::abs(known) < 1e-13) continue;
      for (const auto& [j, value] : rows_[i]) v[order_[j]] -= value * known;
    }
    return v;
  }

  // Keeps the null space in echelon form, each vector under its last column.
  void add_to_null_space(std::vector<double>& v) {
    double largest = 0;
    for (const double value : v) largest = std::max(largest, std::abs(value));
    for (int last = v.size() - 1; last >= 0; --last) {
      if (std::abs(v[last]) <= kTolerance * largest) continue;
      const auto [known, is_new] = null_space_.try_emplace(last);
      const double scale = v[last];
      if (is_new) {
        for (int j = 0; j <= last; ++j) {
          if (std::abs(v[j]) > 1e-13 * largest) known->second.emplace_back(j, v[j] / scale);
        }
        return;
      }
      for (const auto& [j, value] : known->second) v[j] -= scale * value;
    }
  }

  std::vector<int> order_, place_;
  std::vector<SparseVector> rows_, columns_;  // of L
  std::vector<double> pivots_;                // 0 for a column that is passed over
  std::vector<double> work_;
  std::vector<int> queued_;
  std::map<int, SparseVector> null_space_;
};

std::vector<int> pick(const std::vector<int>& values, const std::vector<int>& positions) {
  std::vector<int> result;
  for (const int i : positions) result.push_back(values[i]);
  return result;
}

}  // namespace

LeastSquares fit_least_squares(const Context& context, const SparseRows& x,
                               const std::vector<double>& y) {
  LeastSquares fit;
  fit.kept = all_but(x.columns);
  // Once dependent columns are found, all is done again without them.
  while (true) {
    const SparseRows candidates = submatrix(x, all_but(x.rows()), fit.kept);
    Conditioner conditioner(candidates);
    std::vector<int> passed;
    for (std::size_t j = 0; j < candidates.columns; ++j) {
      if (conditioner.condition(j)) passed.push_back(j);
      context.monitor->poll();
    }
    conditioner.finish(passed, fit);
    fit.kept = pick(fit.kept, passed);
    const SparseRows columns = transpose(fit.basis);
    const SemidefiniteFactor factor(context, product(context, columns, fit.basis));
    const std::vector<int> dependent = factor.dependent_columns();
    if (!dependent.empty()) {
      fit.kept = pick(fit.kept, all_but(fit.kept.size(), dependent));
      continue;
    }
    std::vector<double> right(columns.rows());
    for (std::size_t j = 0; j < right.size(); ++j) {
      columns.for_row(j, [&](int row, double value) { right[j] += value * y[row]; });
    }
    fit.coefficients = factor.solve(right);
    fit.log_determinant = factor.log_determinant();
    return fit;
  }
}

}  // namespace warpbio::linalg
