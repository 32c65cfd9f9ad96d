// One population alone, in the Gegenbauer basis. Its generator is a banded matrix, so equilibria
// are solved directly and time steps are implicit, whatever the strength of selection.
#pragma once

#include <vector>

#include "wf/diffusion_segments.h"

namespace warpbio::wf {

// u[f_k] up to the axis's degree, at mutation-selection balance and without fixed sites.
std::vector<double> single_equilibrium(const Axis& axis);

// Carries u[f_k] through a finite segment with one axis.
void advance_single(const Context& context, const Problem& problem, const Segment& segment,
                    std::vector<double>& coefficients);

}  // namespace warpbio::wf
