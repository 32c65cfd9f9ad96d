#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "core/error.h"
#include "core/parallel.h"
#include "cuda/staging.h"

namespace warpbio::cuda {
namespace {

// Pinning is slow, so a slot is pinned when first needed and kept for the life of the process.
struct Ring {
  char* pinned[kSlots] = {};
  Stream streams[kSlots];
  bool busy = false;

  Slot slot(std::size_t chunk) {
    const int index = static_cast<int>(chunk % kSlots);
    if (pinned[index] == nullptr) {
      check(cudaMallocHost(reinterpret_cast<void**>(&pinned[index]), kSlotBytes),
            "pinning host memory");
    }
    return {index, pinned[index], streams[index]};
  }
};

// Holds a device's ring, and leaves it idle even when an error or an interrupt unwinds.
class RingLease {
 public:
  explicit RingLease(int device) {
    static std::mutex mutex;
    static std::map<int, Ring*> rings;  // never destroyed: CUDA may be gone by then
    const std::lock_guard<std::mutex> lock(mutex);
    Ring*& ring = rings[device];
    if (ring == nullptr) ring = new Ring;
    if (ring->busy) fail("internal", "The staging ring is already in use.");
    ring->busy = true;
    ring_ = ring;
  }
  ~RingLease() {
    for (const Stream& stream : ring_->streams) cudaStreamSynchronize(stream);
    ring_->busy = false;
  }
  RingLease(const RingLease&) = delete;
  RingLease& operator=(const RingLease&) = delete;
  Ring* operator->() const { return ring_; }

 private:
  Ring* ring_;
};

// The part of a layout that one slot carries: several whole lines, or a piece of a long one.
struct Piece {
  std::size_t bytes, lines, host_offset, device_offset, device_stride;
};

class Pieces {
 public:
  explicit Pieces(const Layout& layout)
      : layout_(layout),
        per_line_(divide_up(layout.bytes, kSlotBytes)),
        lines_each_(per_line_ == 1 ? kSlotBytes / layout.bytes : 1) {}

  std::size_t size() const { return per_line_ * divide_up(layout_.lines, lines_each_); }

  Piece operator[](std::size_t i) const {
    const std::size_t line = i / per_line_ * lines_each_, start = i % per_line_ * kSlotBytes;
    const std::size_t bytes = std::min(kSlotBytes, layout_.bytes - start);
    const std::size_t lines = std::min(lines_each_, layout_.lines - line);
    return {bytes, lines, line * layout_.host_stride + start, line * layout_.device_stride + start,
            lines == 1 ? bytes : layout_.device_stride};
  }

 private:
  Layout layout_;
  std::size_t per_line_, lines_each_;
};

void copy_lines(const Context& context, char* to, std::size_t to_stride, const char* from,
                std::size_t from_stride, const Piece& piece) {
  if (piece.lines == 1) return parallel_copy(context, to, from, piece.bytes);
  const std::size_t grain =
      std::max(divide_up(piece.lines, context.threads), divide_up(1 << 18, piece.bytes));
  parallel_ranges(context, piece.lines, grain, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t line = begin; line < end; ++line) {
      std::memcpy(to + line * to_stride, from + line * from_stride, piece.bytes);
    }
  });
}

}  // namespace

void run_pipeline(const Context& context, std::size_t chunks, const Stage& submit,
                  const Stage& finish) {
  const RingLease ring(context.device);
  std::size_t finished = 0;
  const auto finish_oldest = [&] {
    const Slot slot = ring->slot(finished);
    ring->streams[slot.index].wait(context);
    if (finish) finish(finished, slot);
    ++finished;
    context.monitor->poll();
  };
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    if (chunk >= kSlots) finish_oldest();
    submit(chunk, ring->slot(chunk));
  }
  while (finished < chunks) finish_oldest();
}

void upload(const Context& context, void* device, const void* host, const Layout& layout) {
  const Pieces pieces(layout);
  const auto submit = [&](std::size_t i, const Slot& slot) {
    const Piece piece = pieces[i];
    copy_lines(context, slot.pinned, piece.bytes,
               static_cast<const char*>(host) + piece.host_offset, layout.host_stride, piece);
    check(cudaMemcpy2DAsync(static_cast<char*>(device) + piece.device_offset, piece.device_stride,
                            slot.pinned, piece.bytes, piece.bytes, piece.lines,
                            cudaMemcpyHostToDevice, slot.stream),
          "copying to the card");
  };
  run_pipeline(context, pieces.size(), submit, nullptr);
}

void download(const Context& context, void* host, const void* device, const Layout& layout) {
  const Pieces pieces(layout);
  const auto submit = [&](std::size_t i, const Slot& slot) {
    const Piece piece = pieces[i];
    check(cudaMemcpy2DAsync(
              slot.pinned, piece.bytes, static_cast<const char*>(device) + piece.device_offset,
              piece.device_stride, piece.bytes, piece.lines, cudaMemcpyDeviceToHost, slot.stream),
          "copying from the card");
  };
  const auto finish = [&](std::size_t i, const Slot& slot) {
    const Piece piece = pieces[i];
    copy_lines(context, static_cast<char*>(host) + piece.host_offset, layout.host_stride,
               slot.pinned, piece.bytes, piece);
  };
  run_pipeline(context, pieces.size(), submit, finish);
}

std::size_t await_touching(const Context& context, const Event& event, double* host,
                           std::size_t count) {
  const std::size_t most = static_cast<std::size_t>(context.threads) << 18;  // 2 MB a thread
  std::size_t touched = 0;
  while (touched < count && !event.done()) {
    const std::size_t piece = std::min(most, count - touched);
    touch_pages(context, host + touched, piece * sizeof(double));
    touched += piece;
  }
  event.wait(context);
  return touched;
}

}  // namespace warpbio::cuda
