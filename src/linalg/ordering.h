// An order of elimination that keeps a Cholesky factor sparse, and the size of that factor.
//
// CHOLMOD would order the matrix itself, but Matrix offers no way to learn the size of a factor
// without making it. That size decides between solvers, and may be more than the machine has.
#pragma once

#include "linalg/sparse.h"

namespace warpbio::linalg {

struct Ordering {
  std::vector<int> nodes;  // in order of elimination
  // Of the factor; both are infinite if it has more entries than 32-bit indices allow.
  double entries, flops;
};

// `graph` is a symmetric pattern, in which node i stands for a block of `widths[i]` equations.
Ordering order_for_cholesky(const Context& context, const SparseRows& graph,
                            const std::vector<int>& widths);

}  // namespace warpbio::linalg
