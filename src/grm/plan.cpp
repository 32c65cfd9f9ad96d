#include "grm/plan.h"

#include <algorithm>

namespace warpbio::grm {
Plan::Plan(const Product& product, const Coding& chosen) : coding(chosen) {
  snps.reserve(product.rows.snps);
  for (std::size_t snp = 0; snp < product.rows.snps; ++snp) {
    const double weight = coding.weight[snp];
    if (weight == 0) continue;
    equal_weights = equal_weights && (snps.empty() || weight == largest_weight);
    largest_weight = std::max(largest_weight, weight);
    snps.push_back(snp);
  }
  centred = coding.score == Score::additive;
  has_missing = centred && product.missing_share > 0;
  integer = product.rows.packed != nullptr &&
            (centred ? product.missing_share <= kMostMissing : coding.score == Score::called);
}

Quadratic Plan::root_score(std::size_t snp) const {
  const double root = std::sqrt(coding.weight[snp]), centre = coding.centre[snp];
  switch (coding.score) {
    case Score::additive:
      return {-root * centre, root, 0};
    case Score::dominance:
      return {-root * centre * centre / 2, root * (1 + centre), -root};
    default:
      return {root, 0, 0};
  }
}

Quadratic Plan::centring(std::size_t snp) const {
  const double weight = coding.weight[snp], m = coding.centre[snp] - 1;
  return {-weight * m * (1 + m / 2), weight * m, 0};
}

}  // namespace warpbio::grm
