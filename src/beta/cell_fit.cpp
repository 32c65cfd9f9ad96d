#include "beta/cell_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace warpbio::beta {
namespace {

using Samples = std::array<double, kNodes>;
using Terms = std::array<double, kCellTerms>;

double dot(const Samples& a, const Samples& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// A polynomial, by its values at the nodes and by its terms.
struct Polynomial {
  Samples values = {};
  Terms terms = {};

  void add(double weight, const Polynomial& other) {
    for (int i = 0; i < kNodes; ++i) values[i] += weight * other.values[i];
    for (int i = 0; i < kCellTerms; ++i) terms[i] += weight * other.terms[i];
  }
};

// The polynomials that are orthonormal over the nodes.
std::array<Polynomial, kCellTerms> make_basis() {
  std::array<Polynomial, kCellTerms> basis;
  for (int degree = 0; degree < kCellTerms; ++degree) {
    Polynomial next;
    next.terms[degree] = 1;
    for (int i = 0; i < kNodes; ++i) next.values[i] = std::pow(kNodePlaces[i], degree);
    for (int lower = 0; lower < degree; ++lower) {
      next.add(-dot(next.values, basis[lower].values), basis[lower]);
    }
    basis[degree].add(1 / std::sqrt(dot(next.values, next.values)), next);
  }
  return basis;
}

// Each degree is fitted to what the lower ones have left, which is small where the basis has large
// terms.
Terms least_squares(const Samples& samples) {
  static const std::array<Polynomial, kCellTerms> basis = make_basis();
  Polynomial shortfall;  // the fit less the samples
  for (int i = 0; i < kNodes; ++i) shortfall.values[i] = -samples[i];
  for (const Polynomial& part : basis) shortfall.add(-dot(shortfall.values, part.values), part);
  return shortfall.terms;
}

}  // namespace

Cell empty_cell() { return {{std::numeric_limits<double>::quiet_NaN()}}; }

Cell fit_cell(const double* values, bool additive, double tolerance) {
  const double centre = values[kNodes / 2];
  if (std::all_of(values, values + kNodes, [&](double value) { return value == centre; })) {
    return {{centre}};
  }
  // Rounding in the exponent costs an error in proportion to its size.
  constexpr double kLargestExponent = 8;
  Samples changes;
  for (int i = 0; i < kNodes; ++i) {
    changes[i] = additive ? values[i] - centre : std::log(values[i] / centre);
    if (!additive && !(std::isnormal(values[i]) && std::abs(changes[i]) <= kLargestExponent)) {
      return empty_cell();
    }
  }
  const Terms terms = least_squares(changes);
  for (int i = 0; i < kNodes; ++i) {
    double fitted = 0;
    for (int k = kCellTerms - 1; k >= 0; --k) fitted = fitted * kNodePlaces[i] + terms[k];
    const double scale = additive ? std::max(1.0, std::abs(values[i])) : 1.0;
    if (!(std::abs(fitted - changes[i]) <= tolerance * scale)) return empty_cell();
  }
  Cell cell;
  std::copy(terms.begin(), terms.end(), cell.terms);
  cell.terms[0] = centre + terms[0] * (additive ? 1 : centre);
  return cell;
}

}  // namespace warpbio::beta
