// The score test of each SNP under a null model (Chen and Abecasis 2007). With the centred counts
// z, effect = z' P y / z' P z and its standard error is 1 / sqrt(z' P z).
#pragma once

#include "mixed/relationship.h"

namespace warpbio::mixed {

struct Scan {
  Backend backend;
  std::vector<double> effects, errors;  // NaN for a SNP that the fixed effects explain
};

// `projection` and `py` are P and P y, summed over each animal's records.
Scan scan_snps(const Context& context, const grm::Genotypes& genotypes, const double* centres,
               ConstMatrix projection, const double* py);

}  // namespace warpbio::mixed
