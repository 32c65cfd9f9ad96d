// Moves work that depends on parameters alone out of the time step.
#pragma once

#include "model/graph.h"

namespace warpbio::model {

// Regroups products so that their parameter-only factors meet: V k (x / V) / K becomes
// (V k / V / K) x. This changes rounding, so it is not for the operands of a comparison or floor.
Ids gather_coefficients(Graph& graph, const Ids& roots);

// Replaces the parameter-only terms of expressions with further parameters.
class Hoister {
 public:
  // The first term becomes parameter number `first`.
  Hoister(Graph& graph, int first) : graph_(graph), first_(first) {}

  Ids hoist(const Ids& roots);
  const Ids& terms() const { return terms_; }

 private:
  Id as_parameter(Id term);

  Graph& graph_;
  int first_;
  Ids terms_;
  std::unordered_map<Id, Id> parameters_;
};

}  // namespace warpbio::model
