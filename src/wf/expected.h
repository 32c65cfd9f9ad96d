// The expected spectrum in the last generation, without simulation. Both engines start from
// equilibrium and fill `spectrum`, whose two monomorphic corners are meaningless.
//
// A sample of offspring without replacement is a sample with replacement from the gametes that made
// them, plus new singletons. So both engines serve it by leaving out the last drift.
#pragma once

#include <string>
#include <vector>

#include "wf/model.h"

namespace warpbio::wf {

// Why neither engine below can give this spectrum, as the end of "There is no exact spectrum for",
// or empty if one can.
std::string exact_obstacle(const Parameters& model, const std::vector<int>& sample);

// By the moments where they apply, and otherwise by the chain. Only populations that exist together
// count towards the limits of those.
void expected_exactly(const Context& context, const Parameters& model,
                      const std::vector<int>& sample, bool with_replacement, double* spectrum);

// One population under any selection.
void expected_by_chain(const Context& context, const Model& model, int sample,
                       bool with_replacement, double* spectrum);

// Up to three neutral populations, with up to 140 chromosomes sampled in all.
void expected_by_moments(const Context& context, const Model& model, const std::vector<int>& sample,
                         bool with_replacement, double* spectrum);

}  // namespace warpbio::wf
