// Linear conservation laws, found from the form of the equations.
#pragma once

#include <map>

#include "model/graph.h"

namespace warpbio::ode {

// For each state whose rate is a fixed combination of the rates of earlier, independent states:
// the weights by state. A state that never changes has none.
std::map<int, std::map<int, double>> dependent_states(const model::Graph& graph,
                                                      const model::Ids& rates);

}  // namespace warpbio::ode
