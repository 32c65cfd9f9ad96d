// Streams a job through the card in chunks, alone or with the CPU working beside it.
#include <algorithm>

#include "beta/beta_cpu.h"
#include "beta/device.h"
#include "core/parallel.h"
#include "cuda/staging.h"

namespace warpbio::beta {
namespace {

struct Range {
  std::size_t begin = 0, count = 0;
};

// A slot holds a chunk of x and then of each shape that varies; the results replace x.
class CardEvaluator {
 public:
  CardEvaluator(const Context& context, const Job& job, std::size_t largest_chunk)
      : context_(context),
        job_(job),
        columns_(1 + (job.shape1.size() > 1) + (job.shape2.size() > 1)),
        produced_(cuda::to_device(context, std::vector<int>{0})) {
    const std::size_t slot_bytes =
        std::min(cuda::kSlotBytes, cuda::memory_budget(context) / cuda::kSlots);
    chunk_ = std::clamp<std::size_t>(slot_bytes / (columns_ * sizeof(double)), 1, largest_chunk);
    const std::size_t slots = std::min<std::size_t>(cuda::kSlots, divide_up(job.size, chunk_));
    memory_ = cuda::Buffer<double>(context, slots * columns_ * chunk_);
  }

  std::size_t chunk() const { return chunk_; }
  bool produced_nan() const { return cuda::to_host(context_, produced_)[0] != 0; }

  void submit(Range range, const cuda::Slot& slot) {
    in_flight_[slot.index] = range;
    if (range.count == 0) return;
    double* pinned = reinterpret_cast<double*>(slot.pinned);
    double* device = memory_.data() + slot.index * columns_ * chunk_;
    std::size_t filled = 0;
    const auto stage = [&](const Argument& argument) {
      const std::size_t grain =
          std::max<std::size_t>(divide_up(range.count, context_.threads), 1 << 14);
      parallel_ranges(context_, range.count, grain, [&](std::size_t from, std::size_t to, int) {
        argument.copy(range.begin + from, to - from, pinned + filled + from);
      });
      filled += range.count;
      return device + filled - range.count;
    };
    const auto stage_shape = [&](const Argument& shape) {
      return DeviceShape{shape.size() > 1 ? stage(shape) : nullptr, shape[0]};
    };
    stage(job_.x);
    const DeviceShape a = stage_shape(job_.shape1);
    const DeviceShape b = stage_shape(job_.shape2);
    cuda::check(cudaMemcpyAsync(device, pinned, filled * sizeof(double), cudaMemcpyHostToDevice,
                                slot.stream),
                "copying to the card");
    launch(job_.request, device, a, b, range.count, produced_.data(), slot.stream);
    cuda::check(cudaMemcpyAsync(pinned, device, range.count * sizeof(double),
                                cudaMemcpyDeviceToHost, slot.stream),
                "copying from the card");
  }

  void finish(const cuda::Slot& slot) const {
    const Range range = in_flight_[slot.index];
    if (range.count == 0) return;
    parallel_copy(context_, job_.result + range.begin, slot.pinned, range.count * sizeof(double));
    context_.monitor->advance(range.count);
  }

 private:
  const Context& context_;
  const Job& job_;
  const std::size_t columns_;
  const cuda::Buffer<int> produced_;
  cuda::Buffer<double> memory_;
  std::size_t chunk_;
  Range in_flight_[cuda::kSlots];
};

// Short jobs are cut up too, so that their copies and kernels overlap.
std::size_t overlapping_chunk(const Job& job) {
  return std::min(job.size, std::max<std::size_t>(divide_up(job.size, cuda::kSlots), 1 << 18));
}

}  // namespace

bool evaluate_cuda(const Context& context, const Job& job) {
  CardEvaluator card(context, job, overlapping_chunk(job));
  const auto submit = [&](std::size_t i, const cuda::Slot& slot) {
    const std::size_t begin = i * card.chunk();
    card.submit({begin, std::min(card.chunk(), job.size - begin)}, slot);
  };
  cuda::run_pipeline(context, divide_up(job.size, card.chunk()), submit,
                     [&](std::size_t, const cuda::Slot& slot) { card.finish(slot); });
  return card.produced_nan();
}

// The card takes chunks from the front. After queuing one, the CPU takes a piece from the back, and
// more for as long as the card has not reached that chunk, so neither waits for the other.
bool evaluate_hybrid(const Context& context, const Job& job) {
  CardEvaluator card(context, job, divide_up(job.size, 2 * cuda::kSlots));
  CpuEvaluator cpu(context, job);
  // A table makes a value cheaper to compute than to send.
  const std::size_t piece = cpu.has_table() ? card.chunk() : divide_up(card.chunk(), 32);
  std::size_t front = 0, back = job.size;
  cudaStream_t previous = nullptr;
  const auto submit = [&](std::size_t, const cuda::Slot& slot) {
    const std::size_t count = std::min(card.chunk(), back - front);
    card.submit({front, count}, slot);
    front += count;
    while (front < back) {
      const std::size_t begin = back - std::min(piece, back - front);
      cpu.run(begin, back);
      back = begin;
      if (previous == nullptr || cudaStreamQuery(previous) != cudaErrorNotReady) break;
    }
    previous = slot.stream;
  };
  cuda::run_pipeline(context, divide_up(job.size, card.chunk()), submit,
                     [&](std::size_t, const cuda::Slot& slot) { card.finish(slot); });
  return card.produced_nan() || cpu.produced_nan();
}

}  // namespace warpbio::beta
