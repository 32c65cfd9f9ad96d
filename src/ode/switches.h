// Turns the discontinuities of a model into switches; warpbio/ode/switches.h locates them.
#pragma once

#include "ode/system.h"

namespace warpbio::ode {

struct Switch {
  Id value;    // what it should hold now, in terms of the held values of earlier switches
  Id margin;   // positive while the held value is right
  Id surface;  // the smooth quantity that decides it
};

// Switch k is held in parameter `first + k`.
class SwitchFinder {
 public:
  SwitchFinder(Graph& graph, int first) : graph_(graph), first_(first) {}

  // The same expressions, with each discontinuous operation that varies read from its switch.
  Ids freeze(const Ids& roots);
  const std::vector<Switch>& switches() const { return switches_; }

  // Rates for extra states. A step can hide a whole oscillation of sin(t) > 0.9 unless the error
  // control sees it, so each surface that is not linear gets one.
  Ids probe_rates();

 private:
  Id hold(Op op, Id a, Id b);

  Graph& graph_;
  int first_;
  std::vector<Switch> switches_;
  std::unordered_map<Id, Id> held_;
};

}  // namespace warpbio::ode
