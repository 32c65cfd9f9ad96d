// A cap on the threads that work in parallel loops, for libraries that only so many may call at
// once.
#pragma once

namespace warpbio {

// Applies to the loops that the calling thread starts, and returns the cap that it replaces. The
// other threads stay in the team, but take no items.
int limit_workers(int most);

}  // namespace warpbio
