// The two fitted functions of the beta maths. tools/beta-coefficients.py makes the polynomials.
#pragma once

#include "elementary.h"

namespace warpbio::beta_math {

// A polynomial p at two points: p(v), and the divided difference (p(w) - p(v)) / (w - v).
template <class V>
struct Secant {
  V value, slope;
};

template <class V>
WARPBIO_INLINE Secant<V> secant(const V&, const V&, double c0) {
  return {V(c0), V(0.0)};
}

template <class V, class... Rest>
WARPBIO_INLINE Secant<V> secant(const V& v, const V& w, double c0, Rest... rest) {
  const Secant<V> inner = secant(v, w, rest...);
  return {inner.value * v + c0, inner.slope * w + inner.value};
}

template <class V>
WARPBIO_INLINE Secant<V> stirling_polynomial(const V& v, const V& w) {
  return secant(v, w, 0.03316287351993629, -0.039402273686735635, 0.007207628764321258,
                -0.0011007011723951532, 0.0001549762613407897, -2.6998177376500215e-05,
                5.110566690285823e-06, -7.25094265019519e-07, 1.421123730050956e-07,
                -3.4119511574178035e-08, 1.7952326582706884e-09, -1.258951223069433e-09,
                3.2580909256063893e-10, 1.0837205299294224e-10, 5.694035631323455e-11,
                7.540667185270215e-12, -2.9257227153778075e-12, -3.927238467085402e-12,
                -2.3286662307959187e-12, -6.365704230376068e-13, 2.2643888444606017e-13,
                2.2256388368567724e-13, 4.78456044902976e-14);
}

// log Gamma(n) - ((n - 1/2) log(n) - n + log(2 pi) / 2) at n = 1 + z, for z >= 0.
template <class V>
WARPBIO_HD inline V stirling_error(const V& z) {
  const V v = (z - 1.5) / (z + 1.5);
  return stirling_polynomial(v, v).value;
}

// stirling_error(z + step) - stirling_error(z), with an error proportional to the step.
template <class V>
WARPBIO_HD inline V stirling_error_change(const V& z, const V& step) {
  const V from = 3.0 / (z + 1.5), to = 3.0 / (z + step + 1.5);
  return stirling_polynomial(1.0 - from, 1.0 - to).slope * (step * from * to * (1.0 / 3));
}

// The normal upper tail over the normal density, for 0 <= z <= 4.
template <class V>
WARPBIO_INLINE V mills_ratio(const V& z) {
  const V inverse = 1.0 / (z + 4.0);
  return inverse * polynomial((3.0 * z - 4.0) * inverse, 2.96603632123805, -1.4621980944304576,
                              0.4779684664585394, -0.09851450698296094, 0.009473225871346445,
                              0.0007008115971584674, -0.0002461620158314817, -7.256050716684307e-06,
                              6.107112548173489e-06, 3.214056529784496e-07, -1.554965832715251e-07,
                              -1.9405112616699774e-08, 3.1192075086796273e-09,
                              9.197494009690694e-10, 1.3640743546752953e-12,
                              -3.0571951370185276e-11, -3.397616913722521e-12,
                              5.010696876377402e-13);
}

}  // namespace warpbio::beta_math
