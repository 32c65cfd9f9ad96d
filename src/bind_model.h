// Models and the compiler's settings as R stores them; docs/model-compiler.md gives the format.
#pragma once

#include "bind.h"
#include "jit/host.h"
#include "model/model.h"

namespace warpbio::bind {

// Checks everything, as a saved model may have been edited. `nodes`, if given, receives the node of
// the new graph for each node of the stored one.
model::Model read_model(const Rcpp::List& stored, model::Ids* nodes = nullptr);

// The list that new_ode_model() in R takes. Nodes that nothing uses are left out.
Rcpp::List write_model(const model::Model& model);

// From jit_toolchain() in R.
jit::Toolchain read_toolchain(const Rcpp::List& toolchain);

}  // namespace warpbio::bind
