// The product of hard calls with unequal weights or dominance scores, by adding rows from tables.
//
// At a few SNPs an animal has one of a few combinations of calls. For some rows of the result, a
// table holds each combination's sum of score(row) * score(combination). One addition from it then
// does the work of a multiply-add for each of those SNPs (Arlazarov et al. 1970, the method of the
// Four Russians).
#pragma once

#include "grm/plan.h"

namespace warpbio::grm {

// Adds to the result, or at least to its lower triangle if it is symmetric. An element's bits do
// not depend on the other animals.
void add_lookup_product(const Context& context, const Plan& plan, const Product& product,
                        Matrix result);

}  // namespace warpbio::grm
