#include "model/fuse.h"

namespace warpbio::model {

// A product is fused if nothing but sums and differences reads it, as it then need not be computed.
Ids fuse_products(Graph& graph, const Ids& roots) {
  std::vector<bool> needed(graph.size());
  for (const Id root : roots) needed[root] = true;
  const auto is_sum = [](const Node& node) {
    return (node.op == Op::add || node.op == Op::subtract) && node.operands[0] != node.operands[1];
  };
  for (const Id id : graph.schedule(roots)) {
    const Node node = graph[id];
    for (int i = 0; !is_sum(node) && i < arity(node.op); ++i) needed[node.operands[i]] = true;
  }
  return graph.rewrite(roots, [&](Id id, const Node& rebuilt) {
    const Node old = graph[id];
    for (int side = 1; is_sum(old) && side >= 0; --side) {
      const Node product = graph[rebuilt.operands[side]];
      if (product.op != Op::multiply || needed[old.operands[side]]) continue;
      const Op difference = side == 0 ? Op::multiply_subtract : Op::subtract_product;
      return graph.make(old.op == Op::add ? Op::multiply_add : difference, product.operands[0],
                        product.operands[1], rebuilt.operands[1 - side]);
    }
    return kNone;
  });
}

}  // namespace warpbio::model
