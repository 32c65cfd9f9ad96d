// What keeps a solution going where a state is used up.
#pragma once

#include "ode/switches.h"

namespace warpbio::ode {

// The same rates, in which a root or a power that is not whole takes a base just below 0 for 0. A
// method's stages get there when no true value does. Further below it is NaN, as before, so the
// step is shortened and a value that is truly negative still fails.
Ids allow_slightly_negative_bases(Graph& graph, const Ids& rates);

// Where the rates on both sides of a condition point at it, the solution slides along it with the
// mixture of them that keeps it there (Filippov's solution). For a surface s that moves at the
// speed g1 < 0 under the rates f1 while the condition is true, and at g0 > 0 under f0 while it is
// false,
//   f = a f1 + (1 - a) f0,  with a = g0 / (g0 - g1).
// Gives such inequalities a third frozen value, for as long as the rates stay of moderate size, and
// returns the new rates. Switch k is frozen in parameter `first + k`.
Ids add_sliding_modes(Graph& graph, Ids rates, std::vector<Switch>& switches, int first);

}  // namespace warpbio::ode
