// Chooses the products that are rounded together with a sum. Compilers are not left to choose, so
// that compiled and interpreted code give the same bits.
#pragma once

#include "model/graph.h"

namespace warpbio::model {

// The same expressions, with the three fused operations. They cannot be differentiated.
Ids fuse_products(Graph& graph, const Ids& roots);

}  // namespace warpbio::model
