// Only the observations that have random effects, the "related" ones, enter the dense matrix; V is
// R for the rest. P = inverse(V) - H' H is never formed, where H = inverse(L) X' inverse(V) and L
// L' = X' inverse(V) X.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/memory.h"
#include "core/parallel.h"
#include "linalg/blas.h"
#include "linalg/dense.h"
#include "linalg/inverse.h"
#include "mixed/equations.h"

namespace warpbio::mixed {
namespace {

// The element of Z that one coefficient of a term has in a related observation; its value is 0 if
// there is none.
struct Incidence {
  int place = 0, component = 0;  // `place` is a row of TermData::k
  double value = 0;
};

struct TermData {
  const Covariance* relationship;
  bool independent;
  std::vector<int> levels;  // those that `k` covers
  ConstMatrix k;            // not set if the levels are independent
  DenseMatrix own_k;
  std::vector<std::vector<Incidence>> coefficients;

  // Calls visit(i, incidence of i, K between its level and that at `place`) from observation
  // `first`.
  template <class Visit>
  void for_column(int place, std::size_t first, Visit visit) const {
    for (const std::vector<Incidence>& z : coefficients) {
      if (independent) {
        for (std::size_t i = first; i < z.size(); ++i) {
          if (z[i].place == place) visit(i, z[i], 1.0);
        }
      } else {
        const double* column = &k(0, place);
        for (std::size_t i = first; i < z.size(); ++i) visit(i, z[i], column[z[i].place]);
      }
    }
  }
};

class Dense : public DenseEquations {
 public:
  Dense(const Context& context, const Model& model, const Relationships& relationships)
      : context_(context),
        cpu_(make_executor(context, Backend::cpu)),
        model_(model),
        t_(model.traits),
        p_(model.x.columns),
        place_(model.y.size(), -1) {
    for (std::size_t r = 0; r < model.records(); ++r) {
      bool related = false;
      for (const Term& term : model.terms) term.for_record(r, [&](auto...) { related = true; });
      for (std::size_t a = 0; a < t_ && related; ++a) {
        if (!model.has(r, a)) continue;
        place_[r * t_ + a] = related_.size();
        related_.push_back(r * t_ + a);
      }
    }
    n_ = related_.size();
    require_host_memory(context, 8.0 * n_ * n_ + 40.0 * (p_ + 1) * (model.y.size() + p_),
                        "The dense covariance of the records");
    inverse_ = cpu_->allocate(n_, n_);
    terms_.reserve(relationships.size());
    for (std::size_t k = 0; k < relationships.size(); ++k) {
      add_term(model.terms[k], dynamic_cast<const Covariance&>(*relationships[k]));
    }
    x_and_y_ = {p_ + 1, model.y.size()};
    for (std::size_t i = 0; i < model.y.size(); ++i) {
      model.x.for_row(i, [&](int column, double value) { x_and_y_(column, i) = value; });
      x_and_y_(p_, i) = model.y[i];
    }
  }

  std::optional<Evaluation> evaluate(const Variances& variances) override {
    variances_ = variances;
    residual_.emplace(model_, variances.back());
    fill_covariance();
    const linalg::Elimination elimination =
        invert(context_, inverse_, "V", 0, inverse_).elimination;
    if (elimination.failed_pivot != 0) return {};
    Evaluation result{{}, {}, elimination.log_determinant};
    for (std::size_t r = 0; r < model_.records(); ++r) {
      if (!is_related(r)) result.log_determinant += residual_->log_determinant(r);
    }

    const DenseMatrix solved = times_inverse(x_and_y_);
    const ConstMatrix b = solved.view().block(0, 0, p_, solved.columns());
    inverse_factor_ = product(x_and_y_.view().block(0, 0, p_, b.columns), b, Use::transposed);
    result.log_determinant += invert_cholesky_factor(inverse_factor_);
    if (std::isnan(result.log_determinant)) return {};
    h_ = product(inverse_factor_.view(), b);

    const DenseMatrix hy = product(linalg::row_view(model_.y), h_.view(), Use::transposed);
    const DenseMatrix fixed = product(hy.view(), inverse_factor_.view());
    const DenseMatrix through_fixed = product(hy.view(), h_.view());
    result.solution.fixed.assign(fixed.data(), fixed.data() + p_);
    for (std::size_t i = 0; i < b.columns; ++i)
      result.py.push_back(solved(p_, i) - through_fixed[i]);
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      const DenseMatrix sums = variances[k] * model_.sum_by_level(k, result.py);
      DenseMatrix& values = result.solution.values.emplace_back(sums.rows(), sums.columns());
      terms_[k].relationship->apply(sums.view(), values.view());
    }
    return result;
  }

  std::vector<DenseMatrix> traces() const override {
    DenseMatrix residual(t_, t_);
    for (std::size_t r = 0; r < model_.records(); ++r) {
      for (std::size_t a = 0; a < t_; ++a) {
        for (std::size_t b = 0; b < t_; ++b) {
          if (!model_.has(r, a) || !model_.has(r, b)) continue;
          residual(a, b) += projection_within(r, a, b) / model_.weight[r];
        }
      }
    }
    std::vector<DenseMatrix> result;
    if (has_one_variance()) {
      // tr(P V) is the number of observations less the rank of X, which saves a pass over V.
      const double df = model_.observed_values() - p_;
      result.emplace_back(1, 1)[0] = (df - variances_[1][0] * residual[0]) / variances_[0][0];
    } else {
      result = term_traces();
    }
    result.push_back(residual);
    return result;
  }

  DenseMatrix project(const DenseMatrix& v) const override {
    DenseMatrix result = times_inverse(v);
    cpu_->multiply(-1, product(v.view(), h_.view(), Use::transposed).view(), Use::plain, h_.view(),
                   Use::plain, 1, result.view());
    return result;
  }

  DenseMatrix fixed_covariance() const override {
    return product(transpose(inverse_factor_).view(), inverse_factor_.view());
  }

  std::vector<double> prior_variances(std::size_t term) const override {
    return terms_[term].relationship->diagonal();
  }

  DenseMatrix explained_variances(std::size_t term) const override {
    DenseMatrix result(model_.terms[term].width(), model_.terms[term].levels);
    const std::vector<int> levels = linalg::all_but(
        result.columns(), has_one_variance() ? explain_recorded(result) : std::vector<int>());
    const std::size_t step = divide_up(std::max<std::size_t>(n_, 4096), result.rows());
    for (std::size_t first = 0; first < levels.size(); first += step) {
      explain(term,
              {levels.begin() + first, levels.begin() + std::min(first + step, levels.size())},
              result);
    }
    return result;
  }

  // The regression of products of records on their relationships (Haseman and Elston 1972).
  std::optional<double> moment_estimate() const override {
    if (!has_one_variance()) return {};
    std::vector<double> products(n_), squares(n_);
    for_each_column(context_, inverse_, true, [&](std::size_t j, std::size_t) {
      const Incidence& own = terms_[0].coefficients[0][j];
      double product = 0, square = 0;
      terms_[0].for_column(own.place, j + 1, [&](std::size_t i, const Incidence& z, double k) {
        product += z.value * k * model_.y[related_[i]];
        square += z.value * k * z.value * k;
      });
      products[j] = product * own.value * model_.y[related_[j]];
      squares[j] = square * own.value * own.value;
    });
    const double square = std::accumulate(squares.begin(), squares.end(), 0.0);
    if (!(square > 0)) return {};
    return std::accumulate(products.begin(), products.end(), 0.0) / square;
  }

  void project_on_levels(std::size_t term, Matrix out) const override {
    const TermData& data = terms_[term];
    const std::vector<Incidence>& z = data.coefficients[0];
    std::vector<std::vector<int>> of_level(out.columns);
    DenseMatrix hz(p_, out.columns);
    for (std::size_t i = 0; i < n_; ++i) {
      const int level = data.levels[z[i].place];
      of_level[level].push_back(i);
      for (std::size_t c = 0; c < p_; ++c) hz(c, level) += z[i].value * h_(c, related_[i]);
    }
    cpu_->multiply(-1, hz.view(), Use::transposed, hz.view(), Use::plain, 0, out);
    for_each_column(context_, out, false, [&](std::size_t level, std::size_t) {
      for (const int j : of_level[level]) {
        for (std::size_t i = 0; i < n_; ++i) {
          out(data.levels[z[i].place], level) += z[i].value * z[j].value * inverse_(i, j);
        }
      }
    });
  }

 private:
  bool has_one_variance() const {
    return t_ == 1 && terms_.size() == 1 && model_.terms[0].coefficients == 1;
  }
  bool is_related(std::size_t record) const {
    return place_[record * t_ + __builtin_ctzll(model_.observed[record])] >= 0;
  }

  DenseMatrix product(ConstMatrix a, ConstMatrix b, Use use_b = Use::plain) const {
    DenseMatrix c(a.rows, use_b == Use::plain ? b.columns : b.rows);
    cpu_->multiply(1, a, Use::plain, b, use_b, 0, c.view());
    return c;
  }

  void add_term(const Term& term, const Covariance& relationship) {
    TermData& data = terms_.emplace_back();
    data.relationship = &relationship;
    const std::optional<ConstMatrix> whole = relationship.matrix();
    data.independent = !whole && relationship.structure().independent;
    std::vector<int> place(term.levels, -1);
    if (whole) place = data.levels = linalg::all_but(term.levels);
    data.coefficients.assign(term.coefficients, std::vector<Incidence>(n_));
    for (std::size_t r = 0; r < model_.records(); ++r) {
      term.for_record(r, [&](int trait, int level, std::size_t component, double value) {
        if (!model_.has(r, trait)) return;
        if (place[level] < 0) place[level] = data.levels.size(), data.levels.push_back(level);
        data.coefficients[component / term.traits.size()][place_[r * t_ + trait]] = {
            place[level], static_cast<int>(component), value};
      });
    }
    if (data.levels.empty()) data.levels.push_back(0);
    if (whole) data.k = *whole;
    if (whole || data.independent) return;
    require_host_memory(context_, 8.0 * data.levels.size() * data.levels.size(),
                        "The relationships of the recorded animals");
    data.own_k = {data.levels.size(), data.levels.size()};
    relationship.block(data.levels, data.levels, data.own_k.view());
    data.k = data.own_k.view();
  }

  void fill_covariance() {
    const Matrix v = inverse_;
    for_each_column(context_, v, false, [&](std::size_t j, std::size_t) {
      double* column = &v(0, j);
      std::fill_n(column, n_, 0.0);
      for (std::size_t k = 0; k < terms_.size(); ++k) {
        for (const std::vector<Incidence>& coefficient : terms_[k].coefficients) {
          const Incidence own = coefficient[j];
          if (own.value == 0) continue;
          const double* s = variances_[k].data() + own.component * variances_[k].rows();
          terms_[k].for_column(own.place, 0, [&](std::size_t i, const Incidence& z, double kij) {
            column[i] += z.value * own.value * s[z.component] * kij;
          });
        }
      }
      const std::size_t r = related_[j] / t_, b = related_[j] % t_;
      for (std::size_t a = 0; a < t_; ++a) {
        if (model_.has(r, a))
          column[place_[r * t_ + a]] += variances_.back()(a, b) / model_.weight[r];
      }
    });
  }

  DenseMatrix related_columns(const DenseMatrix& v) const {
    DenseMatrix result(v.rows(), n_);
    for (std::size_t i = 0; i < n_; ++i) {
      std::copy_n(v.data() + related_[i] * v.rows(), v.rows(), result.data() + i * v.rows());
    }
    return result;
  }

  DenseMatrix times_inverse(const DenseMatrix& v) const {
    DenseMatrix result = residual_->times(v.view());
    const DenseMatrix solved = product(related_columns(v).view(), inverse_);
    for (std::size_t i = 0; i < n_; ++i) {
      std::copy_n(solved.data() + i * v.rows(), v.rows(), result.data() + related_[i] * v.rows());
    }
    return result;
  }

  // The element of P for two traits of one record.
  double projection_within(std::size_t record, std::size_t a, std::size_t b) const {
    const std::size_t i = record * t_ + a, j = record * t_ + b;
    double value = place_[i] >= 0 ? inverse_(place_[i], place_[j])
                                  : model_.weight[record] * residual_->of_record(record)(a, b);
    for (std::size_t c = 0; c < p_; ++c) value -= h_(c, i) * h_(c, j);
    return value;
  }

  // Sums P Z K Z' element by element, over a few columns of P at a time.
  std::vector<DenseMatrix> term_traces() const {
    constexpr std::size_t kColumns = 32;
    std::vector<DenseMatrix> zeros;
    for (const Term& term : model_.terms) zeros.emplace_back(term.width(), term.width());
    std::vector<std::vector<DenseMatrix>> parts(divide_up(n_, kColumns), zeros);
    const DenseMatrix h = related_columns(h_);
    const linalg::BlasThreads serial(1);
    parallel_ranges(context_, n_, kColumns, [&](std::size_t begin, std::size_t end, int) {
      const DenseMatrix through_fixed =
          transpose(DenseMatrix(h.view().block(0, begin, p_, end - begin))) * h;
      std::vector<double> p(n_);
      for (std::size_t j = begin; j < end; ++j) {
        // The lower triangle, with half of the diagonal.
        for (std::size_t i = j; i < n_; ++i) p[i] = inverse_(i, j) - through_fixed(j - begin, i);
        p[j] /= 2;
        for (std::size_t k = 0; k < terms_.size(); ++k) {
          for (const std::vector<Incidence>& coefficient : terms_[k].coefficients) {
            const Incidence own = coefficient[j];
            double* sums = &parts[begin / kColumns][k](0, own.component);
            terms_[k].for_column(own.place, j, [&](std::size_t i, const Incidence& z, double kij) {
              sums[z.component] += z.value * own.value * p[i] * kij;
            });
          }
        }
      }
    });
    for (const std::vector<DenseMatrix>& part : parts) {
      for (std::size_t k = 0; k < zeros.size(); ++k) {
        for (std::size_t a = 0; a < zeros[k].rows(); ++a) {
          for (std::size_t b = 0; b < zeros[k].rows(); ++b)
            zeros[k](a, b) += part[k](a, b) + part[k](b, a);
        }
      }
    }
    return zeros;
  }

  // With one variance, Z var(u) Z' = V - R, so a recorded level needs only diagonals:
  // (V - R) P (V - R) = V - 2 R + R inverse(V) R - F' F, where F = inverse(L) X' - H R.
  // Returns the levels that it has done.
  std::vector<int> explain_recorded(DenseMatrix& result) const {
    const TermData& data = terms_[0];
    const DenseMatrix whitened =
        product(inverse_factor_.view(), x_and_y_.view().block(0, 0, p_, x_and_y_.columns()));
    std::vector<int> done;
    for (std::size_t i = 0; i < n_; ++i) {
      const Incidence z = data.coefficients[0][i];
      const double r = variances_[1][0] / model_.weight[related_[i]];
      const double g =
          z.value * z.value * variances_[0][0] * (data.independent ? 1 : data.k(z.place, z.place));
      if (g < 1e-6 * r) continue;  // too much would cancel
      double explained = g - r + r * r * inverse_(i, i);
      for (std::size_t c = 0; c < p_; ++c) {
        explained -= std::pow(whitened(c, related_[i]) - r * h_(c, related_[i]), 2);
      }
      result[done.emplace_back(data.levels[z.place])] = explained / (z.value * z.value);
    }
    return done;
  }

  // c' P c, where c is the covariance of one component of one level with the observations.
  void explain(std::size_t term, const std::vector<int>& levels, DenseMatrix& result) const {
    const TermData& data = terms_[term];
    const std::size_t d = result.rows(), count = levels.size();
    const Block c = cpu_->allocate(d * count, n_);
    {
      const Block k = cpu_->allocate(count, data.levels.size());
      data.relationship->block(levels, data.levels, k);
      for_each_column(context_, c, false, [&](std::size_t j, std::size_t) {
        std::fill_n(&c(0, j), c.rows, 0.0);
        for (const std::vector<Incidence>& coefficient : data.coefficients) {
          const Incidence z = coefficient[j];
          for (std::size_t a = 0; a < d; ++a) {
            const double factor = z.value * variances_[term](a, z.component);
            for (std::size_t i = 0; i < count; ++i) c(a * count + i, j) += factor * k(i, z.place);
          }
        }
      });
    }
    const DenseMatrix through_fixed = product(c, related_columns(h_).view(), Use::transposed);
    std::vector<double> forms(c.rows);
    transform_rows(context_, c, inverse_, forms.data());
    for (std::size_t row = 0; row < c.rows; ++row) {
      for (std::size_t j = 0; j < p_; ++j)
        forms[row] -= through_fixed(row, j) * through_fixed(row, j);
      result(row / count, levels[row % count]) = forms[row];
    }
  }

  const Context& context_;
  const std::unique_ptr<Executor> cpu_;
  const Model& model_;
  const std::size_t t_, p_;
  std::size_t n_;
  std::vector<std::size_t> related_;
  std::vector<int> place_;  // of each observation among the related ones, or -1
  std::vector<TermData> terms_;
  DenseMatrix x_and_y_;  // a row for each column of X, and then y

  Variances variances_;
  std::optional<ResidualPrecision> residual_;
  Block inverse_;  // of V, among the related observations
  DenseMatrix inverse_factor_, h_;
};

}  // namespace

std::unique_ptr<DenseEquations> dense_equations(const Context& context, const Model& model,
                                                const Relationships& relationships) {
  return std::make_unique<Dense>(context, model, relationships);
}

}  // namespace warpbio::mixed
