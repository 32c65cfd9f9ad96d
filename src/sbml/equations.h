// The meaning of an SBML model, as differential equations and events.
#pragma once

#include "core/monitor.h"
#include "sbml/network.h"

namespace warpbio::sbml {

// A species `S` gives the outputs, and unless a rule assigns it the inputs, `S` for its amount and
// `[S]` for its concentration. Any other symbol goes by its id.
model::Model build_model(Monitor& monitor, const Network& network);

}  // namespace warpbio::sbml
