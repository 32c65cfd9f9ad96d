// Progress and interrupts for one call.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

namespace warpbio {

class Monitor {
 public:
  // Receives the current step and the fraction of it that is done. It throws to stop the call.
  using Listener = std::function<void(const char* step, double fraction)>;

  explicit Monitor(Listener listener) : listener_(std::move(listener)) {}

  // Starts a step of `total` units of work. `step` must be a literal.
  void begin(const char* step, std::uint64_t total) {
    step_ = step;
    total_ = total;
    done_ = 0;
  }

  // Any thread may report work.
  void advance(std::uint64_t units = 1) { done_.fetch_add(units, std::memory_order_relaxed); }

  // Shows progress and throws if the user has interrupted. Call it at least a few times a second.
  // It costs a clock reading, and does nothing on any thread but the one that made the monitor.
  void poll() {
    if (std::this_thread::get_id() != owner_) return;
    const auto now = Clock::now();
    if (now - last_poll_ < std::chrono::milliseconds(50)) return;
    last_poll_ = now;
    try {
      listener_(step_, total_ == 0 ? 0 : static_cast<double>(done_) / static_cast<double>(total_));
    } catch (...) {
      stopped_ = true;
      throw;
    }
  }

  // Whether a poll has thrown. Long work on any thread can look at this and end early.
  bool stopped() const { return stopped_; }

 private:
  using Clock = std::chrono::steady_clock;
  Listener listener_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_poll_ = Clock::now();
  const char* step_ = "";
  std::uint64_t total_ = 0;
  std::atomic<std::uint64_t> done_{0};
  std::atomic<bool> stopped_{false};
};

}  // namespace warpbio
