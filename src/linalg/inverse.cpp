#include "linalg/inverse.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "linalg/rates.h"

namespace warpbio::linalg {

Inversion invert(const Context& context, ConstMatrix matrix, const char* name, double ridge,
                 Matrix result) {
  const double n = matrix.rows;
  const Cost cost =
      estimate_with_cuda(context, cpu_double_seconds(context, n * n * n), 8 * n * n, n * n * n, 0);
  Backend backend = choose_backend(context, cost);
  if constexpr (build::kCuda) {
    Inversion inversion{};
    const auto on_card = [&] { inversion = invert_cuda(context, matrix, name, ridge, result); };
    if (backend == Backend::cuda && try_cuda(context, on_card)) return inversion;
  }
  if (backend != Backend::reference) backend = Backend::cpu;
  return invert_on_host(context, backend, matrix, name, result, [&] {
    return backend == Backend::cpu ? eliminate_cpu(context, matrix, ridge, result)
                                   : eliminate_reference(matrix, ridge, result);
  });
}

Inversion invert_on_host(const Context& context, Backend backend, ConstMatrix matrix,
                         const char* name, Matrix result,
                         const std::function<Elimination()>& eliminate) {
  Inversion inversion{backend, {}, check_symmetric(context, matrix, name), {}};
  inversion.elimination = eliminate();
  if (inversion.elimination.failed_pivot != 0) return inversion;
  inversion.inverse_sums.resize(matrix.rows);
  mirror_lower(context, result, [&](std::size_t column) {
    inversion.inverse_sums[column] = sum_column(result, column);
  });
  return inversion;
}

std::vector<std::pair<std::size_t, std::size_t>> find_duplicate_rows(const Context& context,
                                                                     ConstMatrix matrix,
                                                                     double tolerance) {
  const std::size_t n = matrix.rows;
  std::vector<double> diagonal(n);
  for (std::size_t i = 0; i < n; ++i) diagonal[i] = matrix(i, i);
  // The next duplicate of each animal is enough to name them all.
  std::vector<std::size_t> duplicate(n, n);
  for_each_column(context, matrix, true, [&](std::size_t i, std::size_t) {
    for (std::size_t j = i + 1; j < n && duplicate[i] == n; ++j) {
      const double diagonal_sum = diagonal[i] + diagonal[j];
      if (std::abs(diagonal_sum - 2 * matrix(j, i)) < tolerance * diagonal_sum) duplicate[i] = j;
    }
  });
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t i = 0; i < n; ++i) {
    if (duplicate[i] < n) pairs.emplace_back(i, duplicate[i]);
  }
  return pairs;
}

}  // namespace warpbio::linalg
