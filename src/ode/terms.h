// The names and texts of the ODE family's enumerations.
#pragma once

#include <warpbio/ode/job.h>

#include <string>

namespace warpbio::ode {

struct MethodTerm {
  const char* name;
  const char* stepper;  // its template in warpbio/ode/
};

// By Method.
inline constexpr MethodTerm kMethodTerms[] = {{"auto", "Automatic"},
                                              {"tsit5", "Tsit5"},
                                              {"rosenbrock", "Rosenbrock"},
                                              {"bulirsch_stoer", "BulirschStoer"},
                                              {"rk4", "Rk4"},
                                              {"euler", "Euler"}};

// By Summary.
inline constexpr const char* kSummaryNames[] = {"final", "min",       "max",   "mean",
                                                "auc",   "peak_time", "period"};

struct StatusTerm {
  const char* name;
  const char* remedy;
};

// By Status. An interrupted call returns nothing, so kInterrupted has no name.
inline constexpr StatusTerm kStatusTerms[kInterrupted] = {
    {"ok", ""},
    {"missing input", "A set has a missing value."},
    {"not finite", "The solution blew up, or a rate became NaN."},
    {"step too small", "The solution may blow up there, or the tolerances may be too tight."},
    {"step limit", "Raise `max_steps`, or use a stiff method; or the solution may be diverging."},
    {"endless events", "Events keep triggering each other at one instant."},
    {"too many waiting events", "Delayed events are triggered far more often than they execute."},
    {"tangent vanished", "Use a smaller `step`, or renormalise more often."},
    {"chattering", "The solution is trapped where a condition flips; make that switch smooth."},
    {"no steady state", "The solution keeps changing, or the search began too far from one."},
    {"no likelihood", "A noise is not positive, or an observable is not finite on its scale."},
    {"no consistent state",
     "The algebraic equations or fast reactions have no solution near the start values, or more "
     "than one."},
    {"history too short",
     "A delay spans more steps than are kept. Loosen the tolerances, or use the CPU, which keeps "
     "more."},
    {"simultaneous jumps",
     "Two switches or events fall at the same instant, and are treated as one jump. "
     "Give identical units different start values."}};

Method parse_method(const std::string& name);
Summary parse_summary(const std::string& name);

}  // namespace warpbio::ode
