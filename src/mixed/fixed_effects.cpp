#include "mixed/fixed_effects.h"

#include "core/error.h"
#include "core/parallel.h"
#include "linalg/least_squares.h"

namespace warpbio::mixed {
namespace {

// Replaces one trait with its residuals.
linalg::LeastSquares fit_trait(const Context& context, const SparseRows& design, std::size_t trait,
                               bool must_vary, Model& model) {
  std::vector<int> records;
  std::vector<double> y;
  for (std::size_t r = 0; r < model.records(); ++r) {
    if (!model.has(r, trait)) continue;
    records.push_back(r);
    y.push_back(model.y[r * model.traits + trait]);
  }
  linalg::LeastSquares fit =
      fit_least_squares(context, submatrix(design, records, linalg::all_but(design.columns)), y);
  const std::string of_trait = model.traits > 1 ? concat(" of trait ", trait + 1) : "";
  if (fit.kept.size() >= y.size() && must_vary) {
    fail("input", "The fixed effects explain every record", of_trait,
         ", so nothing is left to fit.");
  }
  double before = 0, after = 0;
  for (std::size_t i = 0; i < y.size(); ++i) {
    before += y[i] * y[i];
    fit.basis.for_row(i,
                      [&](int column, double value) { y[i] -= value * fit.coefficients[column]; });
    after += y[i] * y[i];
    model.y[records[i] * model.traits + trait] = y[i];
  }
  if (after <= 1e-24 * before && must_vary) {
    fail("input", "The records", of_trait, " do not vary once the fixed effects are taken out.");
  }
  return fit;
}

}  // namespace

FixedEffects::FixedEffects(const Context& context, const std::vector<SparseRows>& designs,
                           bool must_vary, Model& model) {
  std::vector<linalg::LeastSquares> fits(model.traits);
  parallel_for(context, model.traits, [&](std::size_t trait, int) {
    fits[trait] = fit_trait(context, designs[trait], trait, must_vary, model);
  });
  std::vector<std::size_t> first_column, next_row(model.traits);
  for (std::size_t trait = 0, columns = 0; trait < model.traits; ++trait) {
    const linalg::LeastSquares& fit = fits[trait];
    const std::size_t first = first_column.emplace_back(estimable_.size());
    for (std::size_t j = 0; j < fit.kept.size(); ++j) {
      estimable_.push_back(columns + fit.kept[j]);
      least_squares_.push_back(fit.coefficients[j]);
      fit.transform.for_row(
          j, [&](int column, double value) { transform_.add(first + column, value); });
      transform_.end_row();
    }
    columns += designs[trait].columns;
    log_determinant_ += fit.log_determinant;
  }
  model.x = SparseRows(estimable_.size());
  for (std::size_t r = 0; r < model.records(); ++r) {
    for (std::size_t trait = 0; trait < model.traits; ++trait) {
      if (model.has(r, trait)) {
        fits[trait].basis.for_row(next_row[trait]++, [&](int column, double value) {
          model.x.add(first_column[trait] + column, value);
        });
      }
      model.x.end_row();
    }
  }
}

DenseMatrix FixedEffects::transform(ConstMatrix vectors) const {
  DenseMatrix result(vectors.rows, vectors.columns);
  for (std::size_t j = 0; j < vectors.columns; ++j) {
    transform_.for_row(j, [&](int column, double value) {
      for (std::size_t i = 0; i < vectors.rows; ++i) result(i, j) += value * vectors(i, column);
    });
  }
  return result;
}

std::vector<double> FixedEffects::coefficients(const std::vector<double>& on_basis) const {
  std::vector<double> whole = least_squares_;
  for (std::size_t j = 0; j < whole.size(); ++j) whole[j] += on_basis[j];
  const DenseMatrix result = transform(linalg::row_view(whole));
  return {result.data(), result.data() + result.size()};
}

DenseMatrix FixedEffects::covariance(const DenseMatrix& on_basis) const {
  return transform(transpose(transform(on_basis.view())).view());
}

}  // namespace warpbio::mixed
