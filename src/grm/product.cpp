#include "grm/product.h"

#include <algorithm>

#include "cuda/dispatch.h"
#include "grm/plan.h"
#include "linalg/rates.h"

namespace warpbio::grm {
namespace {

Cost estimate(const Context& context, const Product& product) {
  const double rows = product.rows.animals, columns = product.columns.animals;
  const double snps = product.rows.snps;
  const double terms = rows * columns * snps / (product.symmetric ? 2 : 1);
  const double* weight = product.coding.weight;
  const double largest = snps > 0 ? *std::max_element(weight, weight + product.rows.snps) : 0;
  const bool equal = std::all_of(weight, weight + product.rows.snps,
                                 [&](double w) { return w == 0 || w == largest; });
  const bool calls = product.rows.packed != nullptr;
  const bool integer =
      calls && product.coding.score != Score::dominance && product.missing_share <= kMostMissing;
  const double missing_cost = std::min(1.0, 10 * product.missing_share);

  const double cpu_dense = linalg::cpu_double_seconds(context, 2 * terms);
  const double cpu =
      integer && equal ? cpu_dense * (0.07 + missing_cost) : cpu_dense * (calls ? 0.65 : 1);
  return linalg::estimate_with_cuda(
      context, cpu, (rows + columns) * snps * (calls ? 0.25 : 8) + 8 * rows * columns,
      integer ? 0 : 2 * terms, integer ? terms * ((equal ? 2 : 14) + 10 * missing_cost) : 0);
}

}  // namespace

Backend choose_backend(const Context& context, const Product& product) {
  return choose_backend(context, estimate(context, product));
}

Route multiply(const Context& context, const Product& product, Matrix result) {
  const Backend backend = choose_backend(context, product);
  if constexpr (build::kCuda) {
    const char* kernel = nullptr;
    const auto on_card = [&] { kernel = multiply_cuda(context, product, result); };
    if (backend == Backend::cuda && try_cuda(context, on_card)) return {backend, kernel};
  }
  if (backend == Backend::reference) return {backend, multiply_reference(context, product, result)};
  return {Backend::cpu, multiply_cpu(context, product, result)};
}

}  // namespace warpbio::grm
