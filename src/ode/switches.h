// Turns the discontinuities of a model into switches; warpbio/ode/switches.h locates them.
#pragma once

#include "ode/system.h"

namespace warpbio::ode {

struct Switch {
  Id value;    // its true value now, in terms of the frozen values of earlier switches
  Id margin;   // positive while the frozen value is right
  Id surface;  // the smooth quantity that decides it
};

// The frozen value of switch k is parameter `first + k`.
class SwitchFinder {
 public:
  SwitchFinder(Graph& graph, int first) : graph_(graph), first_(first) {}

  // The same expressions, with each discontinuous operation that varies read from its switch.
  Ids freeze(const Ids& roots);
  std::vector<Switch>& switches() { return switches_; }

  // Rates for extra states, the probes. A step can hide a whole oscillation of sin(t) > 0.9 unless
  // the error control sees it, so each surface that is not linear gets one.
  Ids probe_rates();

 private:
  Id add_switch(Op op, Id a, Id b);

  Graph& graph_;
  int first_;
  std::vector<Switch> switches_;
  std::unordered_map<Id, Id> frozen_;
};

}  // namespace warpbio::ode
