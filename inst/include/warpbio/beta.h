// The beta density, distribution function and quantile for host and device code.
//
// Put `LinkingTo: warpbio` in DESCRIPTION and include <warpbio/beta.h>; there is nothing to link.
// It needs C++17 and compiles under g++, clang++, nvcc and NVRTC. The functions take the arguments
// of R's dbeta, pbeta and qbeta, return NaN for invalid ones, keep no state and never call R, so
// any thread may use them.
#pragma once

#include "beta/edges.h"
#include "beta/quantile.h"

namespace warpbio {

WARPBIO_HD inline double beta_pdf(double x, double shape1, double shape2, bool give_log = false) {
  using namespace beta_math;
  return regular_shapes(shape1, shape2) && inside(x)
             ? density(x, make_shapes(shape1, shape2), give_log)
             : limiting_density(x, shape1, shape2, give_log);
}

WARPBIO_HD inline double beta_cdf(double q, double shape1, double shape2, bool lower_tail = true,
                                  bool log_p = false) {
  using namespace beta_math;
  return regular_shapes(shape1, shape2) && inside(q)
             ? probability(q, make_shapes(shape1, shape2), lower_tail, log_p)
             : limiting_probability(q, shape1, shape2, lower_tail, log_p);
}

WARPBIO_HD inline double beta_quantile(double p, double shape1, double shape2,
                                       bool lower_tail = true, bool log_p = false) {
  using namespace beta_math;
  return regular_shapes(shape1, shape2) && inside(p, log_p)
             ? quantile(p, make_shapes(shape1, shape2), lower_tail, log_p)
             : limiting_quantile(p, shape1, shape2, lower_tail, log_p);
}

}  // namespace warpbio
