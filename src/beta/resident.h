// The beta functions of arrays that are already on a card, with a location and a scale.
#pragma once

#include <cstdint>

#include "beta/request.h"
#include "core/context.h"

namespace warpbio::beta {

inline constexpr int kMostAxes = 8;

// An array whose strides count elements, and are 0 along an axis where it repeats. If `values` is
// null, every element is `constant`.
struct Strided {
  double* values;
  double constant;
  std::int64_t strides[kMostAxes];
};

struct ResidentJob {
  Request request;
  Strided x, shape1, shape2, location, scale, result;
  int axes;
  std::int64_t lengths[kMostAxes];
};

// Runs on the card that holds the result, after all the work that is queued there. Only CUDA builds
// define it.
void evaluate_resident(const Context& context, const ResidentJob& job);

}  // namespace warpbio::beta
