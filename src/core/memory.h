// Host memory: checks before large allocations, and aligned work space.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <type_traits>

#include "core/context.h"

namespace warpbio {

// "1.5 GB", in decimal units.
std::string format_bytes(double bytes);

// Fails with a "memory" error unless `bytes` more fit in the machine, its container and the user's
// limit. Linux would grant the request and then kill R. `what` starts the message.
void require_host_memory(const Context& context, double bytes, const std::string& what);

// At least 64-byte aligned and not initialised; free with std::free.
void* allocate_aligned(std::size_t bytes);

// Aligned, uninitialised work space.
template <class T>
class HostBuffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HostBuffer() = default;
  explicit HostBuffer(std::size_t size)
      : data_(static_cast<T*>(allocate_aligned(size * sizeof(T)))), size_(size) {}
  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  T& operator[](std::size_t i) const { return data_.get()[i]; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
  std::size_t size_ = 0;
};

}  // namespace warpbio
