// The algebra that turns a product of centred scores into an exact integer product.
//
// Let u = x - 1 and c = 1 for a call, u = c = 0 for a missing one, and m = centre - 1. The additive
// score is z = u - m c, and with t = w (m u - m^2 c / 2),
//
//   w z_i z_j = w u_i u_j - c_i t_j - t_i c_j.
//
// Summed over SNPs, the first term is a product of values -1, 0 and 1. Each of the others is the
// sum of an animal's t over all SNPs, less its sum over the few SNPs that the other animal lacks.
#pragma once

#include <vector>

#include "grm/product.h"

namespace warpbio::grm {

// The corrections for missing calls cost in proportion to their share. Above this one, the plain
// product in floating point is faster.
inline constexpr double kMostMissing = 0.1;

struct Plan {
  Plan(const Product& product, const Coding& coding);

  // sqrt(weight) * score, for the product in floating point.
  Quadratic root_score(std::size_t snp) const;
  // t above, as a function of x.
  Quadratic centring(std::size_t snp) const;

  Coding coding;
  std::vector<std::size_t> snps;  // those with a weight
  double largest_weight = 0;
  bool equal_weights = true;
  bool integer;      // the form above applies, and too few calls are missing to make it slow
  bool centred;      // it needs the sums of t
  bool has_missing;  // and the sums over missing calls
};

}  // namespace warpbio::grm
