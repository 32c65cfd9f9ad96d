// The polynomials f_0 = 1, f_1 = x, f_2, ... in one frequency, and what the generator does to them.
//
// Gegenbauer: f_k is the integral from 0 to x of the Legendre polynomial P_(k-1)(2x - 1). These are
// the eigenfunctions of drift (Kimura 1955), with the eigenvalues -k (k - 1) / (2 M). Multiplying
// by x takes three of them and selection five, so a time step costs a fixed number of operations
// for each coefficient. Dropping the degrees above the last is Galerkin's method, as in Song and
// Steinruecken (2012).
//
// Monomial: f_k = x^k. Strong selection against the allele would need Gegenbauer degrees of about
// sqrt(30 M |s|). It keeps x small, so that a few powers do.
#pragma once

#include <array>
#include <vector>

#include "wf/diffusion_segments.h"
#include "wf/diffusion_terms.h"

namespace warpbio::wf {

// The terms of each degree, from 0 to the axis's.
using AxisTerms = std::vector<std::array<double, kTermCount>>;

// `immigration` is the total rate into the axis.
AxisTerms axis_terms(Basis basis, const Axis& axis, double immigration);

// The spectrum, first axis fastest, from u[f] for the polynomials of the problem's last segment,
// stored likewise.
std::vector<double> sample_spectrum(const Context& context, const Problem& problem,
                                    std::vector<double> coefficients);

}  // namespace warpbio::wf
