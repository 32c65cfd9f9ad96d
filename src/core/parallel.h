// Thread counts and parallel loops. All OpenMP lives behind this header, so nvcc can include it.
#pragma once

#include <cstddef>
#include <functional>

#include "core/context.h"

namespace warpbio {

bool has_openmp();

// The threads that a call may use; `requested` = 0 asks for the default. A forked child gets one.
int usable_threads(int requested);

// Runs body(item, worker) for item in [0, items), handing items out in order as workers come free;
// worker is in [0, context.threads). The monitor is polled between items, so keep each well under a
// second, or poll in it and watch Monitor::stopped(). The first exception stops the loop and is
// rethrown on the calling thread.
void parallel_for(const Context& context, std::size_t items,
                  const std::function<void(std::size_t item, int worker)>& body);

// The same over [0, size) cut into ranges of at most `grain`.
void parallel_ranges(
    const Context& context, std::size_t size, std::size_t grain,
    const std::function<void(std::size_t begin, std::size_t end, int worker)>& body);

// Runs body(begin, end) over the byte offsets of a fresh block, cut where its 2 MB pages are:
// threads that fault on the same page wait for each other.
void parallel_pages(const Context& context, const void* data, std::size_t bytes,
                    const std::function<void(std::size_t begin, std::size_t end)>& body);

// memcpy on all threads. One thread cannot keep up with the page faults of a fresh R vector.
void parallel_copy(const Context& context, void* to, const void* from, std::size_t bytes);

// Takes the page faults of fresh memory on all threads, for when the host would otherwise wait for
// the card. It overwrites a byte of each page.
void touch_pages(const Context& context, void* data, std::size_t bytes);

}  // namespace warpbio
