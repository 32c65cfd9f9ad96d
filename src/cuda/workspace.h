// One allocation cut into arrays, as each cudaMalloc and cudaFree costs as much as a small job.
#pragma once

#include <vector>

#include "cuda/buffer.h"

namespace warpbio::cuda {

class Workspace {
 public:
  // reset() adds kPadding, which lets up to 16 arrays be aligned.
  static constexpr std::size_t kAlignment = 256, kPadding = 16 * kAlignment;

  std::size_t size() const { return memory_.size(); }

  // Forgets the arrays, and makes room for new ones of `bytes` in all.
  void reset(const Context& context, std::size_t bytes) {
    used_ = 0;
    if (bytes + kPadding <= size()) return;
    memory_ = {};
    memory_ = Buffer<char>(context, bytes + kPadding);
  }

  template <class T>
  T* take(std::size_t count) {
    T* array = reinterpret_cast<T*>(memory_.data() + used_);
    used_ += round_up(count * sizeof(T), kAlignment);
    return array;
  }

  template <class T>
  T* copy(const std::vector<T>& host, cudaStream_t stream) {
    T* device = take<T>(host.size());
    check(cudaMemcpyAsync(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice,
                          stream),
          "copying the model's inputs");
    return device;
  }

 private:
  Buffer<char> memory_;
  std::size_t used_ = 0;
};

}  // namespace warpbio::cuda
