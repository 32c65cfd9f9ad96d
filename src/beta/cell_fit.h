// Fits the polynomial of one table cell to values at fixed nodes.
#pragma once

#include <array>

#include "beta/kernels.h"

namespace warpbio::beta {

// Chebyshev extrema, rounded so that the argument at every node is an exact double. There are five
// more than terms, and they include the ends, where the error of a fit is largest.
inline constexpr int kNodes = 13;
inline constexpr std::array<double, kNodes> kNodePlaces = {
    -1,   -31. / 32, -28. / 32, -23. / 32, -0.5,     -0.25, 0,
    0.25, 0.5,       23. / 32,  28. / 32,  31. / 32, 1};

Cell empty_cell();

// The least-squares cell for values[kNodes], or an empty one if it misses any of them by more than
// `tolerance`: relative to the value, or in an additive table to the larger of the value and 1.
Cell fit_cell(const double* values, bool additive, double tolerance);

}  // namespace warpbio::beta
