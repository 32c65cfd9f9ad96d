#include "mixed/low_rank.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "linalg/inverse.h"

namespace warpbio::mixed {
namespace {

// Calls use(animals, their loadings) for one range of animals after another.
void for_each_chunk(const Executor& executor, const WriteLoadings& write, std::size_t rank,
                    std::size_t animals, const std::function<void(Range, Matrix)>& use) {
  const Context& context = executor.context();
  const std::size_t limit = executor.on_card() ? context.gpu_memory : context.host_memory;
  const std::size_t usual = executor.on_card() ? 250'000'000 : 60'000'000;  // doubles
  const std::size_t doubles = limit > 0 ? std::min(usual, limit / 64) : usual;
  const std::size_t step = round_up(std::min(animals, doubles / rank + 1), 4);
  const Block buffer = executor.allocate(rank, step);
  for (std::size_t first = 0; first < animals; first += step) {
    const Range range{first, std::min(first + step, animals)};
    const Matrix loadings = buffer.block(0, 0, rank, range.size());
    write(range, loadings);
    use(range, loadings);
    executor.wait();
  }
}

}  // namespace

std::vector<std::vector<double>> loading_forms(const Executor& executor, const WriteLoadings& write,
                                               std::size_t animals,
                                               const std::vector<ConstMatrix>& s) {
  std::vector<std::vector<double>> result(s.size());
  for_each_chunk(executor, write, s[0].rows, animals, [&](Range, Matrix loadings) {
    for (std::size_t k = 0; k < s.size(); ++k) {
      const std::vector<double> forms = quadratic_forms(executor, s[k], loadings);
      result[k].insert(result[k].end(), forms.begin(), forms.end());
    }
  });
  return result;
}

std::vector<std::vector<double>> error_variances(
    const Executor& executor, const LowRank& model,
    const std::vector<std::vector<double>>& information) {
  const std::size_t rank = model.precision.rows, animals = model.residuals.size();
  const auto shrinkage = [&](std::size_t set, std::size_t i) {
    return 1 / (1 + information[set][i] * model.residuals[i]);
  };
  std::vector<Block> s;
  for (std::size_t set = 0; set < information.size(); ++set)
    s.push_back(executor.copy(model.precision));
  {
    linalg::Scratch weighted;
    const Block sums = executor.allocate(rank, s.size());
    executor.fill(0, sums);
    std::vector<double> totals(s.size(), 1e-300);
    for_each_chunk(executor, model.write_loadings, rank, animals, [&](Range range, Matrix f) {
      for (std::size_t set = 0; set < s.size(); ++set) {
        std::vector<double> roots;
        for (std::size_t i = range.begin; i < range.end; ++i) {
          roots.push_back(std::sqrt(information[set][i] * shrinkage(set, i)));
          totals[set] += roots.back() * roots.back();
        }
        const Block factors = executor.copy(linalg::row_view(roots));
        const Matrix scaled = weighted.get(executor, rank, range.size());
        executor.scale_columns(f, factors.data, scaled);
        executor.add_gram(scaled, s[set]);
        executor.multiply(1, scaled, Use::plain, factors, Use::transposed, 1,
                          sums.block(0, set, rank, 1));
      }
    });
    for (std::size_t set = 0; set < s.size(); ++set) {
      const ConstMatrix sum = sums.block(0, set, rank, 1);
      executor.multiply(-1 / totals[set], sum, Use::plain, sum, Use::transposed, 1, s[set]);
    }
  }
  const Block host = make_executor(executor.context(), Backend::cpu)->allocate(rank, rank);
  for (const Block& matrix : s) {
    executor.download(matrix, host);
    mirror_lower(executor.context(), host);
    invert_or_fail(executor, host, "The information on the core animals");
    executor.upload(host, matrix);
  }
  auto result = loading_forms(executor, model.write_loadings, animals, {s.begin(), s.end()});
  for (std::size_t set = 0; set < s.size(); ++set) {
    for (std::size_t i = 0; i < animals; ++i) {
      const double k = shrinkage(set, i);
      result[set][i] = k * model.residuals[i] + k * k * result[set][i];
    }
  }
  return result;
}

void invert_or_fail(const Executor& executor, Matrix matrix, const char* what) {
  executor.wait();
  if (invert(executor.context(), matrix, "G", 0, matrix).elimination.failed_pivot != 0) {
    fail("singular", what, " is singular or not positive definite.");
  }
}

std::vector<int> spread_core(std::size_t animals) {
  const std::size_t size = std::min<std::size_t>(animals, 5000);
  std::vector<int> core(size);
  for (std::size_t k = 0; k < size; ++k) core[k] = k * animals / size;
  return core;
}

CoreApproximation::CoreApproximation(const Executor& executor, DenseMatrix among_core,
                                     std::vector<double> diagonal, WriteLoadings write_with_core)
    : among_core_(std::move(among_core)) {
  // A ridge far below the error of approximate reliabilities.
  const double ridge = 1e-3 * *std::max_element(diagonal.begin(), diagonal.end());
  for (std::size_t i = 0; i < among_core_.rows(); ++i) among_core_(i, i) += ridge;
  DenseMatrix inverse = among_core_;
  invert_or_fail(executor, inverse.view(), "The relationship matrix");
  std::vector<double> residuals = loading_forms(executor, write_with_core, diagonal.size(),
                                                {executor.borrow(inverse.view())})[0];
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    residuals[i] = std::max(diagonal[i] - residuals[i], 0.0);
  }
  low_rank_ = {std::move(write_with_core), among_core_.view(), residuals, std::move(diagonal)};
}

}  // namespace warpbio::mixed
