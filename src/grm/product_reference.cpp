// The product from its definition, sharing no arithmetic with the other back ends.
#include <vector>

#include "core/memory.h"
#include "grm/product.h"

namespace warpbio::grm {
namespace {

double score(Score kind, double x, double centre) {
  if (std::isnan(x)) return 0;
  if (kind == Score::called) return 1;
  if (kind == Score::additive) return x - centre;
  const double p = centre / 2, q = 1 - p;
  return x == 0 ? -2 * p * p : x == 1 ? 2 * p * q : -2 * q * q;
}

// A row of scores for each animal.
std::vector<double> score_all(const Context& context, const Genotypes& genotypes,
                              const Coding& coding, bool weighted) {
  require_host_memory(context, 8.0 * genotypes.animals * genotypes.snps, "The reference back end");
  std::vector<double> scores(genotypes.animals * genotypes.snps);
  for (std::size_t i = 0; i < genotypes.animals; ++i) {
    context.monitor->poll();
    for (std::size_t k = 0; k < genotypes.snps; ++k) {
      scores[i * genotypes.snps + k] = (weighted ? coding.weight[k] : 1) *
                                       score(coding.score, genotypes.at(i, k), coding.centre[k]);
    }
  }
  return scores;
}

// Calls use(element of the result, its sum over SNPs).
template <class Use>
void for_each_sum(const Context& context, const Product& product, const Coding& coding,
                  Matrix result, Use use) {
  const std::size_t m = product.rows.snps;
  const std::vector<double> left = score_all(context, product.rows, coding, true);
  const std::vector<double> right = score_all(context, product.columns, coding, false);
  context.monitor->begin("Multiplying genotypes", result.columns);
  for (std::size_t j = 0; j < result.columns; ++j) {
    for (std::size_t i = product.symmetric ? j : 0; i < result.rows; ++i) {
      double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
      for (std::size_t k = 0; k < m; ++k) sum += left[i * m + k] * right[j * m + k];
      use(result(i, j), sum);
      if (product.symmetric) result(j, i) = result(i, j);
    }
    context.monitor->advance();
    context.monitor->poll();
  }
}

}  // namespace

const char* multiply_reference(const Context& context, const Product& product, Matrix result) {
  for_each_sum(context, product, product.coding, result,
               [&](double& element, double sum) { element = product.scale * sum; });
  if (product.divisor) {
    for_each_sum(context, product, *product.divisor, result,
                 [](double& element, double sum) { element = sum == 0 ? 0 : element / sum; });
  }
  return "serial dot products";
}

}  // namespace warpbio::grm
