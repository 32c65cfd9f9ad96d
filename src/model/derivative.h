// Symbolic differentiation, in forward mode. A derivative that is structurally zero is kNone.
#pragma once

#include "model/graph.h"

namespace warpbio::model {

// The derivatives of `roots` along a direction, which `seed` gives for each input node.
Ids directional_derivative(Graph& graph, const Ids& roots,
                           const std::function<Id(const Node& input)>& seed);

// With respect to time, or any other single input.
Ids partial_derivative(Graph& graph, const Ids& roots, Id input);

struct Entry {
  int row;
  int column;
  Id value;
};

// The entries of d roots / d states that are not structurally zero, by row and then column.
std::vector<Entry> sparse_jacobian(Graph& graph, const Ids& roots);

inline Id or_zero(Graph& graph, Id id) { return id == kNone ? graph.constant(0) : id; }

}  // namespace warpbio::model
