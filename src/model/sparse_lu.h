// The LU factorisation of shift I - J for one sparsity pattern, written out as expressions.
#pragma once

#include "model/derivative.h"

namespace warpbio::model {

struct SparseLu {
  // In terms of the shift, which is Source::time, and Source::argument i, the value of entry i.
  Ids factors;
  // In terms of Source::factor i, which is factors[i], and the right-hand side, Source::argument.
  Ids solution;
};

// Pivots are taken from the diagonal, in the order of Markowitz, which keeps the fill small.
SparseLu sparse_lu(Graph& graph, int size, const std::vector<Entry>& jacobian);

}  // namespace warpbio::model
