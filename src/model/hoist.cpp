#include "model/hoist.h"

namespace warpbio::model {

Ids gather_coefficients(Graph& graph, const Ids& roots) {
  struct Term {
    Id coefficient;
    Id rest;
  };
  const Id one = graph.constant(1);
  std::vector<Term> terms(graph.size());
  return graph.rewrite(roots, [&](Id id, const Node& rebuilt) {
    const Node node = graph[id];
    const auto [a, b, c] = rebuilt.operands;
    if (!graph.varies(id)) {
      terms[id] = {id, one};
    } else if (node.op == Op::negate) {
      terms[id] = {graph.negate(terms[node.operands[0]].coefficient), terms[node.operands[0]].rest};
    } else if (node.op == Op::multiply || node.op == Op::divide) {
      const Term left = terms[node.operands[0]], right = terms[node.operands[1]];
      // A coefficient over a varying divisor is one division as it stands.
      if (node.op == Op::divide && left.rest == one) {
        terms[id] = {one,
                     graph.divide(graph.divide(left.coefficient, right.coefficient), right.rest)};
      } else {
        terms[id] = {graph.make(node.op, left.coefficient, right.coefficient),
                     graph.make(node.op, left.rest, right.rest)};
      }
    } else {
      terms[id] = {one, node.op == Op::input ? id : graph.make(node.op, a, b, c)};
    }
    return graph.multiply(terms[id].coefficient, terms[id].rest);
  });
}

Id Hoister::as_parameter(Id term) {
  const Node node = graph_[term];
  if (graph_.varies(term) || arity(node.op) == 0) return term;
  if (node.op == Op::negate)
    return graph_.negate(as_parameter(node.operands[0]));  // a sign is free
  const auto [entry, is_new] = parameters_.try_emplace(term, kNone);
  if (is_new) {
    entry->second = graph_.parameter(first_ + static_cast<int>(terms_.size()));
    terms_.push_back(term);
  }
  return entry->second;
}

Ids Hoister::hoist(const Ids& roots) {
  Ids results = graph_.rewrite(roots, [&](Id id, Node node) {
    if (!graph_.varies(id) || node.op == Op::input) return id;
    const Node old = graph_[id];
    for (int i = 0; i < arity(node.op); ++i) {
      if (!graph_.varies(old.operands[i])) node.operands[i] = as_parameter(old.operands[i]);
    }
    return graph_.make(node.op, node.operands[0], node.operands[1], node.operands[2]);
  });
  for (std::size_t i = 0; i < roots.size(); ++i) {
    if (!graph_.varies(roots[i])) results[i] = as_parameter(roots[i]);
  }
  return results;
}

}  // namespace warpbio::model
