// Moves data between R's memory and the card through a ring of pinned buffers. A plain cudaMemcpy
// into a fresh R vector runs at about 1 GB/s; all threads draining pinned buffers reach 15 or more.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "cuda/buffer.h"

namespace warpbio::cuda {

inline constexpr int kSlots = 4;
inline constexpr std::size_t kSlotBytes = std::size_t{32} << 20;

// One place in the ring. `index` selects any device memory that the caller keeps per slot.
struct Slot {
  int index;
  char* pinned;  // kSlotBytes
  cudaStream_t stream;
};

using Stage = std::function<void(std::size_t chunk, const Slot& slot)>;

// For each chunk in order, `submit` fills the slot and queues copies and kernels on its stream;
// once those are done, `finish` (which may be empty) takes the results out. Up to kSlots chunks are
// in flight, so host work, copies and kernels overlap. Both stages run on the calling thread and
// may use parallel loops, but not the ring. Returns when all is done.
void run_pipeline(const Context& context, std::size_t chunks, const Stage& submit,
                  const Stage& finish);

// `lines` runs of `bytes` bytes whose starts lie a stride apart, as in cudaMemcpy2D.
struct Layout {
  std::size_t bytes;
  std::size_t lines;
  std::size_t host_stride;
  std::size_t device_stride;
};

// These return when the copy is complete. They overlap with kernels in other streams and do not
// wait for them: wait first for whatever still uses or produces the device memory.
void upload(const Context& context, void* device, const void* host, const Layout& layout);
void download(const Context& context, void* host, const void* device, const Layout& layout);

// Waits for an event, and spends the wait on the page faults of a fresh result, which would
// otherwise slow its download. Returns how many of the values it has passed, and may have changed.
std::size_t await_touching(const Context& context, const Event& event, double* host,
                           std::size_t count);

template <class T>
void upload(const Context& context, T* device, const T* host, std::size_t count) {
  upload(context, device, host, Layout{count * sizeof(T), 1, 0, 0});
}

template <class T>
void download(const Context& context, T* host, const T* device, std::size_t count) {
  download(context, host, device, Layout{count * sizeof(T), 1, 0, 0});
}

template <class T>
Buffer<T> to_device(const Context& context, const std::vector<T>& values) {
  Buffer<T> buffer(context, values.size());
  upload(context, buffer.data(), values.data(), values.size());
  return buffer;
}

template <class T>
std::vector<T> to_host(const Context& context, const Buffer<T>& buffer) {
  std::vector<T> values(buffer.size());
  download(context, values.data(), buffer.data(), values.size());
  return values;
}

}  // namespace warpbio::cuda
