#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <limits>
#include <utility>

#include "core/system.h"
#include "core/thread_limit.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace warpbio {
namespace {

thread_local int most_workers = std::numeric_limits<int>::max();

#ifdef _OPENMP
// OpenMP hangs in a forked child once its parent has run a parallel region. The fork may have come
// before this library was loaded, or after.
const long home_process = os::is_forked_copy() ? 0 : os::process_id();

bool under_cran_check() {
  const char* set = std::getenv("_R_CHECK_LIMIT_CORES_");
  const std::string value = set == nullptr ? "" : set;
  return !value.empty() && value != "false" && value != "FALSE";
}

// The calling thread keeps polling until the others are done, since their items may be long.
void wait_for_team(const Context& context, const std::atomic<int>& finished) {
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  while (finished < omp_get_num_threads() - 1) {
    context.monitor->poll();
    if (std::chrono::steady_clock::now() < patience) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

void run_team(const Context& context, int team, std::size_t items,
              const std::function<void(std::size_t, int)>& body) {
  std::atomic<std::size_t> next{0};
  std::atomic<bool> stopped{false};
  std::atomic<int> finished{0};
  std::exception_ptr failure;
  const int workers = most_workers;
#pragma omp parallel num_threads(team)
  {
    // An exception that leaves a parallel region aborts the process.
    try {
      const int worker = omp_get_thread_num();
      for (std::size_t item = worker < workers ? next++ : items; item < items && !stopped;
           item = next++) {
        body(item, worker);
        context.monitor->poll();
      }
      if (worker == 0) wait_for_team(context, finished);
    } catch (...) {
      if (!stopped.exchange(true)) failure = std::current_exception();
    }
    ++finished;
  }
  if (failure) std::rethrow_exception(failure);
}
#endif

}  // namespace

int limit_workers(int most) { return std::exchange(most_workers, most); }

bool has_openmp() {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

int usable_threads([[maybe_unused]] int requested) {
#ifdef _OPENMP
  if (os::process_id() != home_process) return 1;
  static const int cores = os::core_limit().value_or(omp_get_num_procs());
  const int wanted = requested > 0 ? requested : std::min(omp_get_max_threads(), cores);
  return std::min({wanted, omp_get_thread_limit(), under_cran_check() ? 2 : wanted});
#else
  return 1;
#endif
}

void parallel_for(const Context& context, std::size_t items,
                  const std::function<void(std::size_t, int)>& body) {
#ifdef _OPENMP
  // Always the whole team: libgomp ends and restarts its threads when the size changes.
  if (context.threads > 1 && items > 1) return run_team(context, context.threads, items, body);
#endif
  for (std::size_t item = 0; item < items; ++item) {
    body(item, 0);
    context.monitor->poll();
  }
}

void parallel_ranges(const Context& context, std::size_t size, std::size_t grain,
                     const std::function<void(std::size_t, std::size_t, int)>& body) {
  parallel_for(context, divide_up(size, grain), [&](std::size_t item, int worker) {
    body(item * grain, std::min(size, (item + 1) * grain), worker);
  });
}

void parallel_pages(const Context& context, const void* data, std::size_t bytes,
                    const std::function<void(std::size_t, std::size_t)>& body) {
  // Pieces are whole pages if there are enough to keep every thread busy.
  std::size_t piece = 1 << 21;
  while (piece > 1 << 18 && piece * context.threads > 2 * bytes) piece /= 2;
  const std::size_t skew = bytes > piece ? reinterpret_cast<std::uintptr_t>(data) % piece : 0;
  parallel_ranges(context, skew + bytes, piece, [&](std::size_t begin, std::size_t end, int) {
    body(std::max(begin, skew) - skew, end - skew);
  });
}

void parallel_copy(const Context& context, void* to, const void* from, std::size_t bytes) {
  parallel_pages(context, to, bytes, [&](std::size_t begin, std::size_t end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                end - begin);
  });
}

void touch_pages(const Context& context, void* data, std::size_t bytes) {
  parallel_pages(context, data, bytes, [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; at += 4096) static_cast<char*>(data)[at] = 0;
  });
}

}  // namespace warpbio
