#include "mixed/model.h"

#include <cmath>

#include "core/error.h"

namespace warpbio::mixed {

std::size_t Model::observed_values() const {
  std::size_t count = 0;
  for (const std::uint64_t bits : observed) count += __builtin_popcountll(bits);
  return count;
}

DenseMatrix Model::sum_by_level(std::size_t term, const std::vector<double>& v) const {
  DenseMatrix sums(terms[term].width(), terms[term].levels);
  for (std::size_t r = 0; r < records(); ++r) {
    terms[term].for_record(r, [&](int trait, int level, std::size_t component, double z) {
      sums(component, level) += z * v[r * traits + trait];
    });
  }
  return sums;
}

void Model::add_effects(std::size_t term, double alpha, const DenseMatrix& u,
                        std::vector<double>& v) const {
  for (std::size_t r = 0; r < records(); ++r) {
    terms[term].for_record(r, [&](int trait, int level, std::size_t component, double z) {
      if (has(r, trait)) v[r * traits + trait] += alpha * z * u(component, level);
    });
  }
}

ResidualPrecision::ResidualPrecision(const Model& model, const DenseMatrix& r) : model_(model) {
  for (std::size_t record = 0; record < model.records(); ++record) {
    const std::uint64_t pattern = model.observed[record];
    if (by_pattern_.count(pattern) > 0) continue;
    DenseMatrix factor = r;
    for (std::size_t a = 0; a < model.traits; ++a) {
      for (std::size_t b = 0; b < model.traits; ++b) {
        if (!model.has(record, a) || !model.has(record, b)) factor(a, b) = a == b;
      }
    }
    log_determinants_[pattern] = invert_cholesky_factor(factor);
    if (std::isnan(log_determinants_[pattern])) {
      fail("singular", "The residual covariance matrix is not positive definite.");
    }
    for (std::size_t a = 0; a < model.traits; ++a) {
      if (!model.has(record, a)) factor(a, a) = 0;
    }
    by_pattern_[pattern] = transpose(factor) * factor;
  }
}

DenseMatrix ResidualPrecision::times(ConstMatrix v) const {
  const std::size_t t = model_.traits;
  DenseMatrix result(v.rows, v.columns);
  for (std::size_t r = 0; r < model_.records(); ++r) {
    const DenseMatrix& precision = of_record(r);
    for (std::size_t a = 0; a < t; ++a) {
      for (std::size_t b = 0; b < t; ++b) {
        const double factor = model_.weight[r] * precision(a, b);
        for (std::size_t i = 0; i < v.rows; ++i) result(i, r * t + a) += factor * v(i, r * t + b);
      }
    }
  }
  return result;
}

double ResidualPrecision::log_determinant(std::size_t record) const {
  const std::uint64_t pattern = model_.observed[record];
  return log_determinants_.at(pattern) -
         __builtin_popcountll(pattern) * std::log(model_.weight[record]);
}

std::vector<double> residuals(const Model& model, const Solution& solution) {
  std::vector<double> e = model.y;
  for (std::size_t i = 0; i < e.size(); ++i) {
    model.x.for_row(i, [&](int column, double value) { e[i] -= value * solution.fixed[column]; });
  }
  for (std::size_t k = 0; k < model.terms.size(); ++k) {
    model.add_effects(k, -1, solution.values[k], e);
  }
  return e;
}

}  // namespace warpbio::mixed
