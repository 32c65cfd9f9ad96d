// Lets kernels that run on the host stop when the user interrupts.
#pragma once

#include <warpbio/ode/control.h>

#include <exception>

#include "core/context.h"

namespace warpbio::ode {

// No exception may cross generated code, so an interrupt is kept until the kernel has returned.
class HostWatch {
 public:
  explicit HostWatch(const Context& context) : monitor_(*context.monitor) {}

  Watch watch() { return {ask, this, nullptr}; }

  // Call this after the kernel.
  void rethrow() const {
    if (interrupt_) std::rethrow_exception(interrupt_);
  }

 private:
  static bool ask(void* data) {
    HostWatch& self = *static_cast<HostWatch*>(data);
    try {
      if (!self.monitor_.stopped()) self.monitor_.poll();
    } catch (...) {
      self.interrupt_ = std::current_exception();
    }
    return self.monitor_.stopped();
  }

  Monitor& monitor_;
  std::exception_ptr interrupt_;
};

}  // namespace warpbio::ode
