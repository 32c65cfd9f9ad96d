// The description of the machine from which every cost is estimated. It exists in every build.
#pragma once

#include <optional>

#include "core/context.h"

namespace warpbio {

struct Processor {
  int threads;
  Simd simd;
};

struct Card {
  int multiprocessors;
  int cores;  // single-precision units in each multiprocessor
  double gigahertz;
  int double_ratio;         // the single-precision rate over the double-precision rate
  bool time_limit = false;  // a display's watchdog ends any launch that lasts a few seconds

  constexpr double single_rate() const { return multiprocessors * cores * gigahertz; }
  constexpr double double_rate() const { return single_rate() / double_ratio; }
};

// The card on which the families measure their kernels.
inline constexpr Card kH100{132, 128, 1.98, 2};

// Replaces the real machine in every estimate; see assume_machine().
struct Machine {
  Processor processor;
  std::optional<Card> card;
};

namespace cuda {

// Nothing if no such card can be used. It loads the driver, but makes no context.
std::optional<Card> describe_card(int device);

}  // namespace cuda
}  // namespace warpbio
