// The records of a group have the same levels and the same missing traits. Times the roots of their
// weights they have independent residuals of equal variance, and so has any rotation of them.
// Householder reflections gather the random terms' covariates into the first few. The rotated
// records keep the old weights in their old order, which keeps log|R|.
#include <algorithm>
#include <cmath>

#include "mixed/model.h"

namespace warpbio::mixed {
namespace {

std::vector<std::vector<int>> group_records(const Model& model) {
  std::map<std::pair<std::uint64_t, std::vector<int>>, std::size_t> known;
  std::vector<std::vector<int>> groups;
  for (std::size_t r = 0; r < model.records(); ++r) {
    std::vector<int> levels;
    for (const Term& term : model.terms) {
      levels.insert(levels.end(), &term.level[r * term.coefficients],
                    &term.level[r * term.coefficients] + term.coefficients);
    }
    const auto [at, is_new] = known.try_emplace({model.observed[r], levels}, groups.size());
    if (is_new) groups.emplace_back();
    groups[at->second].push_back(r);
  }
  return groups;
}

// Makes the first `count` columns upper triangular, and returns their rank.
std::size_t triangularise(DenseMatrix& a, std::size_t count) {
  std::size_t rank = 0;
  for (std::size_t j = 0; j < count && rank + 1 < a.rows(); ++j) {
    double whole = 0, rest = 0;
    for (std::size_t i = 0; i < a.rows(); ++i) (i < rank ? whole : rest) += a(i, j) * a(i, j);
    if (rest <= 1e-24 * whole) continue;
    std::vector<double> v(&a(rank, j), &a(rank, j) + (a.rows() - rank));
    v[0] += std::copysign(std::sqrt(rest), v[0]);
    const double half_square = std::sqrt(rest) * std::abs(v[0]);
    for (std::size_t k = j; k < a.columns(); ++k) {
      double dot = 0;
      for (std::size_t i = 0; i < v.size(); ++i) dot += v[i] * a(rank + i, k);
      for (std::size_t i = 0; i < v.size(); ++i) a(rank + i, k) -= v[i] * dot / half_square;
    }
    ++rank;
  }
  return rank + 1 == a.rows() && rank < count ? a.rows() : rank;
}

// Appends one group's records to `to`.
void rotate_group(const Model& from, const std::vector<int>& records, Model& to) {
  const std::size_t t = from.traits;
  std::size_t covariates = 0;
  for (const Term& term : from.terms) covariates += term.coefficients;
  // The columns are the covariates, the traits, and the fixed effects of each trait that occur.
  std::map<std::pair<std::size_t, int>, std::size_t> fixed;
  for (const int r : records) {
    for (std::size_t a = 0; a < t; ++a) {
      from.x.for_row(r * t + a, [&](int column, double) {
        fixed.try_emplace({a, column}, covariates + t + fixed.size());
      });
    }
  }
  DenseMatrix table(records.size(), covariates + t + fixed.size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::size_t r = records[i];
    const double root = std::sqrt(from.weight[r]);
    std::size_t j = 0;
    for (const Term& term : from.terms) {
      for (std::size_t c = 0, at = r * term.coefficients; c < term.coefficients; ++c, ++at) {
        table(i, j++) = term.level[at] >= 0 ? root * term.covariate[at] : 0;
      }
    }
    for (std::size_t a = 0; a < t; ++a) {
      table(i, j++) = root * from.y[r * t + a];
      from.x.for_row(r * t + a, [&](int column, double value) {
        table(i, fixed[{a, column}]) = root * value;
      });
    }
  }
  const std::size_t rank = triangularise(table, covariates);
  for (std::size_t i = 0; i < records.size(); ++i) {
    const std::size_t r = records[i];
    const double root = std::sqrt(from.weight[r]);
    to.weight.push_back(from.weight[r]);
    to.observed.push_back(from.observed[r]);
    std::size_t j = 0;
    for (std::size_t k = 0; k < from.terms.size(); ++k) {
      for (std::size_t c = 0, width = from.terms[k].coefficients; c < width; ++c) {
        to.terms[k].level.push_back(i < rank ? from.terms[k].level[r * width + c] : -1);
        to.terms[k].covariate.push_back(table(i, j++) / root);
      }
    }
    auto entry = fixed.begin();
    for (std::size_t a = 0; a < t; ++a) {
      to.y.push_back(table(i, j++) / root);
      for (; entry != fixed.end() && entry->first.first == a; ++entry) {
        to.x.add(entry->first.second, table(i, entry->second) / root);
      }
      to.x.end_row();
    }
  }
}

}  // namespace

Model absorb_repeated_records(const Model& model) {
  Model result{model.traits, {}, {}, {}, SparseRows(model.x.columns), {}};
  for (const Term& term : model.terms) {
    result.terms.push_back({term.levels, term.coefficients, term.traits, {}, {}});
  }
  for (const std::vector<int>& group : group_records(model)) rotate_group(model, group, result);
  return result;
}

}  // namespace warpbio::mixed
