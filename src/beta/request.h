// Which of the beta functions is wanted. Plain data, so that it can be passed to any kernel.
#pragma once

namespace warpbio::beta {

enum class Function { density, cdf, quantile };

struct Request {
  Function function;
  bool lower_tail;
  bool logged;
  bool positive_shapes = false;  // as in SciPy, a shape of 0 gives NaN and not a point mass

  // Whether the first argument is a logarithm, and so lies below 0 instead of between 0 and 1.
  bool takes_log() const { return function == Function::quantile && logged; }
};

}  // namespace warpbio::beta
