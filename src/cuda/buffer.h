// Device memory that owns itself and counts against the user's limit.
#pragma once

#include <cstddef>
#include <memory>

#include "cuda/runtime.h"

namespace warpbio::cuda {

// The bytes that further buffers may take: what is free on the card less a reserve for libraries,
// or what is left of warpbio.gpu_memory. Size chunks from this. Fails on a card that is all but
// full.
std::size_t memory_budget(const Context& context);

struct DeviceFree {
  std::size_t bytes = 0;
  bool pooled = false;
  void operator()(void* data) const;
};
std::unique_ptr<void, DeviceFree> allocate(const Context& context, std::size_t bytes);

// Not initialised. Freeing waits for the card, so unwinding past running kernels is safe.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Context& context, std::size_t size)
      : data_(allocate(context, size * sizeof(T))), size_(size) {}

  T* data() const { return static_cast<T*>(data_.get()); }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }
  void clear(cudaStream_t stream) const {
    if (size_ > 0) check(cudaMemsetAsync(data(), 0, bytes(), stream), "clearing memory");
  }

 private:
  std::unique_ptr<void, DeviceFree> data_;
  std::size_t size_ = 0;
};

}  // namespace warpbio::cuda
