#include "mixed/low_rank.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace warpbio::mixed {
namespace {

// The animals whose loadings are held at one time. It is the same in every pass, since CoreColumns
// keeps whole chunks, and four chunks fit in the 15% of the card that it leaves.
std::size_t chunk_size(const Executor& executor, std::size_t rank, std::size_t animals) {
  const std::size_t limit = executor.allowed_bytes();
  const std::size_t usual = executor.on_card() ? 250'000'000 : 60'000'000;  // doubles
  const std::size_t doubles = limit > 0 ? std::min(usual, limit / 256) : usual;
  return round_up(std::min(animals, doubles / rank + 1), 4);
}

// Calls use(animals, their loadings) for one range of animals after another.
void for_each_chunk(const Executor& executor, const WriteLoadings& write, std::size_t rank,
                    std::size_t animals, const std::function<void(Range, Matrix)>& use) {
  const std::size_t step = chunk_size(executor, rank, animals);
  const Block buffer = executor.allocate(rank, step);
  for (std::size_t first = 0; first < animals; first += step) {
    const Range range{first, std::min(first + step, animals)};
    const Matrix loadings = buffer.block(0, 0, rank, range.size());
    write(range, loadings);
    use(range, loadings);
    executor.wait();
  }
}

// S and c of error_variances(), for one set of precisions.
class Posterior {
 public:
  Posterior(const Executor& executor, const LowRank& model, const std::vector<double>& information)
      : executor_(executor),
        residuals_(model.residuals),
        information_(information),
        s_(executor.allocate(model.precision.rows, model.precision.rows)),
        centre_(executor.allocate(s_.rows, 1)),
        solved_(executor.allocate(s_.rows, 1)) {
    executor.add(1, model.precision, 0, s_);
    executor.fill(0, centre_);
  }

  // `work` has the shape of the animals' loadings `f`.
  void observe(Range animals, ConstMatrix f, Matrix work) {
    std::vector<double> roots;
    for (std::size_t i = animals.begin; i < animals.end; ++i) {
      roots.push_back(std::sqrt(information_[i] * shrinkage(i)));
      total_ += roots.back() * roots.back();
    }
    const Block factors = executor_.copy(linalg::row_view(roots));
    executor_.scale_columns(f, factors.data, work);
    executor_.add_gram(work, s_);
    executor_.multiply(1, work, Use::plain, factors, Use::transposed, 1, centre_);
  }

  // Follows the last observation. Returns the error of the mean, c' inverse(S) c.
  double invert() {
    executor_.add(1 / total_, centre_, 0, centre_);
    executor_.multiply(-total_, centre_, Use::plain, centre_, Use::transposed, 1, s_);
    s_ = inverse_or_fail(executor_, s_, "The information on the core animals");
    executor_.multiply(1, s_, Use::plain, centre_, Use::plain, 0, solved_);
    return executor_.dot(centre_.data, solved_.data, s_.rows);
  }

  void append_errors(Range animals, ConstMatrix f, Errors& errors) const {
    const std::vector<double> forms = quadratic_forms(executor_, s_, f);
    const Block product = executor_.allocate(1, f.columns);
    executor_.multiply(1, solved_, Use::transposed, f, Use::plain, 0, product);
    const DenseMatrix with_centre = executor_.to_host(product);
    for (std::size_t j = 0; j < f.columns; ++j) {
      const double k = shrinkage(animals.begin + j);
      errors.animals.push_back(k * residuals_[animals.begin + j] + k * k * forms[j] +
                               (1 - k) * (2 * k * with_centre[j] + (1 - k) * errors.mean));
    }
  }

 private:
  double shrinkage(std::size_t i) const { return 1 / (1 + information_[i] * residuals_[i]); }

  const Executor& executor_;
  const std::vector<double>&residuals_, &information_;
  Block s_, centre_, solved_;  // the last is inverse(S) c
  double total_ = 1e-300;
};

}  // namespace

std::vector<double> loading_forms(const Executor& executor, const WriteLoadings& write,
                                  std::size_t animals, ConstMatrix s) {
  std::vector<double> result;
  for_each_chunk(executor, write, s.rows, animals, [&](Range, Matrix loadings) {
    const std::vector<double> forms = quadratic_forms(executor, s, loadings);
    result.insert(result.end(), forms.begin(), forms.end());
  });
  return result;
}

std::vector<Errors> error_variances(const Executor& executor, const LowRank& model,
                                    const std::vector<std::vector<double>>& information) {
  const std::size_t rank = model.precision.rows, animals = model.residuals.size();
  const double bytes =
      8.0 * rank * ((information.size() + 1) * rank + 4 * chunk_size(executor, rank, animals));
  if (executor.on_card() && information.size() > 1 && bytes > executor.spare_bytes()) {
    const auto middle = information.begin() + information.size() / 2;
    std::vector<Errors> result = error_variances(executor, model, {information.begin(), middle});
    const std::vector<Errors> rest = error_variances(executor, model, {middle, information.end()});
    result.insert(result.end(), rest.begin(), rest.end());
    return result;
  }
  std::vector<Posterior> posteriors;
  for (const std::vector<double>& w : information) posteriors.emplace_back(executor, model, w);
  {
    linalg::Scratch work;
    for_each_chunk(executor, model.write_loadings, rank, animals, [&](Range range, Matrix f) {
      for (Posterior& each : posteriors)
        each.observe(range, f, work.get(executor, rank, f.columns));
    });
  }
  std::vector<Errors> result;
  for (Posterior& each : posteriors) result.push_back({{}, each.invert()});
  for_each_chunk(executor, model.write_loadings, rank, animals, [&](Range range, Matrix f) {
    for (std::size_t set = 0; set < result.size(); ++set) {
      posteriors[set].append_errors(range, f, result[set]);
    }
  });
  return result;
}

Block inverse_or_fail(const Executor& executor, ConstMatrix matrix, const char* what) {
  const Block inverse = executor.allocate(matrix.rows, matrix.columns);
  executor.add(1, matrix, 0, inverse);
  if (executor.invert(inverse).failed_pivot != 0) {
    fail("singular", what, " is singular or not positive definite.");
  }
  return inverse;
}

std::vector<int> spread_core(std::size_t animals) {
  const std::size_t size = std::min<std::size_t>(animals, 5000);
  std::vector<int> core(size);
  for (std::size_t k = 0; k < size; ++k) core[k] = k * animals / size;
  return core;
}

CoreApproximation::CoreApproximation(const Executor& executor, Block among_core,
                                     std::vector<double> diagonal, WriteLoadings write_with_core)
    : among_core_(std::move(among_core)) {
  // A ridge far below the error of approximate reliabilities.
  const double ridge = 1e-3 * *std::max_element(diagonal.begin(), diagonal.end());
  const std::vector<double> ridges(among_core_.rows, ridge);
  executor.add(1, executor.borrow(linalg::row_view(ridges)), 1,
               {among_core_.data, 1, among_core_.rows, among_core_.stride + 1});
  const Block inverse = inverse_or_fail(executor, among_core_, "The relationship matrix");
  std::vector<double> residuals =
      loading_forms(executor, write_with_core, diagonal.size(), inverse);
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    residuals[i] = std::max(diagonal[i] - residuals[i], 0.0);
  }
  low_rank_ = {std::move(write_with_core), among_core_, residuals, std::move(diagonal)};
}

}  // namespace warpbio::mixed
