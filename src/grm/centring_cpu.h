// The sums of t of plan.h on the CPU.
#pragma once

#include <vector>

#include "grm/plan.h"

namespace warpbio::grm {

// Each animal's sum of t over all SNPs.
std::vector<double> centring_sums(const Context& context, const Plan& plan,
                                  const Genotypes& genotypes);

// Adds to each element (to the lower triangle, if symmetric) either animal's sum of t over the SNPs
// that the other lacks.
void add_missing_sums(const Context& context, const Plan& plan, const Product& product,
                      Matrix result);

}  // namespace warpbio::grm
