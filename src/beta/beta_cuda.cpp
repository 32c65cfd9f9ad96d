// Streams a job through the card in chunks, alone or with the CPU working beside it.
#include <algorithm>
#include <utility>

#include "beta/beta_cpu.h"
#include "beta/device.h"
#include "core/parallel.h"
#include "cuda/staging.h"

namespace warpbio::beta {
namespace {

struct Range {
  std::size_t begin = 0, count = 0;
};

// A slot holds a header, a chunk of x and then a chunk of each shape that varies. The results
// replace x, and the header's first value comes back with them to say whether NaNs were produced.
constexpr std::size_t kHeader = 32;  // doubles, to keep what follows aligned

// Up to this length the kernel works in the pinned slot itself, which is quicker than allocating
// memory on the card.
constexpr std::size_t kLongestInPlace = 1 << 18;

class CardEvaluator {
 public:
  CardEvaluator(const Context& context, const Job& job, std::size_t largest_chunk)
      : context_(context), job_(job) {
    if (job.size <= kLongestInPlace) {
      chunk_ = largest_chunk;
      return;
    }
    const std::size_t columns = 1 + (job.shape1.size() > 1) + (job.shape2.size() > 1);
    const std::size_t room =
        std::min(cuda::kSlotBytes, cuda::memory_budget(context) / cuda::kSlots) / sizeof(double);
    chunk_ = std::clamp<std::size_t>((room - std::min(room, kHeader)) / columns, 1, largest_chunk);
    slot_size_ = kHeader + columns * chunk_;
    const std::size_t slots = std::min<std::size_t>(cuda::kSlots, divide_up(job.size, chunk_));
    memory_ = cuda::Buffer<double>(context, slots * slot_size_);
  }

  std::size_t chunk() const { return chunk_; }
  bool produced_nan() const { return produced_nan_; }

  // Passes the job through the ring. `next` gives the range for each slot as it comes free, and may
  // give empty ones; `queued` is called once that range is on its way.
  template <class Next, class Queued>
  void run(Next next, Queued queued) {
    const auto fill = [&](std::size_t, const cuda::Slot& slot) {
      submit(in_flight_[slot.index] = next(), slot);
      queued(slot.stream);
    };
    const auto drain = [&](std::size_t, const cuda::Slot& slot) {
      finish(in_flight_[slot.index], slot);
    };
    cuda::run_pipeline(context_, divide_up(job_.size, chunk_), fill, drain);
  }

 private:
  void submit(Range range, const cuda::Slot& slot) const {
    if (range.count == 0) return;
    double* pinned = reinterpret_cast<double*>(slot.pinned);
    const bool in_place = memory_.size() == 0;
    double* device = in_place ? pinned : memory_.data() + slot.index * slot_size_;
    std::fill_n(pinned, kHeader, 0.0);
    std::size_t filled = kHeader;
    const std::size_t grain =
        std::max<std::size_t>(divide_up(range.count, 2 * context_.threads), 1 << 14);
    const auto stage = [&](const Argument& argument) {
      parallel_ranges(context_, range.count, grain, [&](std::size_t from, std::size_t to, int) {
        argument.copy(range.begin + from, to - from, pinned + filled + from);
      });
      return device + std::exchange(filled, filled + range.count);
    };
    const auto stage_shape = [&](const Argument& shape) {
      return DeviceShape{shape.size() > 1 ? stage(shape) : nullptr, shape[0]};
    };
    double* x = stage(job_.x);
    const DeviceShape a = stage_shape(job_.shape1);
    const DeviceShape b = stage_shape(job_.shape2);
    if (in_place) return launch(job_.request, x, a, b, range.count, device, slot.stream);
    cuda::check(cudaMemcpyAsync(device, pinned, filled * sizeof(double), cudaMemcpyHostToDevice,
                                slot.stream),
                "copying to the card");
    launch(job_.request, x, a, b, range.count, device, slot.stream);
    cuda::check(cudaMemcpyAsync(pinned, device, (kHeader + range.count) * sizeof(double),
                                cudaMemcpyDeviceToHost, slot.stream),
                "copying from the card");
  }

  void finish(Range range, const cuda::Slot& slot) {
    if (range.count == 0) return;
    const double* pinned = reinterpret_cast<const double*>(slot.pinned);
    produced_nan_ = produced_nan_ || pinned[0] != 0;
    parallel_copy(context_, job_.result + range.begin, pinned + kHeader,
                  range.count * sizeof(double));
    context_.monitor->advance(range.count);
  }

  const Context& context_;
  const Job& job_;
  std::size_t chunk_ = 0, slot_size_ = 0;
  cuda::Buffer<double> memory_;
  Range in_flight_[cuda::kSlots];
  bool produced_nan_ = false;
};

// The values that nobody has begun.
struct Remaining {
  std::size_t begin, end;

  bool empty() const { return begin == end; }
  Range take_front(std::size_t most) {
    const std::size_t count = std::min(most, end - begin);
    return {std::exchange(begin, begin + count), count};
  }
  Range take_back(std::size_t most) {
    const std::size_t count = std::min(most, end - begin);
    end -= count;
    return {end, count};
  }
};

}  // namespace

bool evaluate_cuda(const Context& context, const Job& job) {
  // A job that would fit one slot is cut up too, so that its copies and kernels overlap.
  const std::size_t chunk =
      std::max<std::size_t>(divide_up(job.size, cuda::kSlots), kLongestInPlace);
  CardEvaluator card(context, job, std::min(job.size, chunk));
  Remaining remaining = {0, job.size};
  card.run([&] { return remaining.take_front(card.chunk()); }, [](cudaStream_t) {});
  return card.produced_nan();
}

// The card takes chunks from the front. After queuing one, the CPU takes a piece from the back, and
// more for as long as the card has not reached that chunk, so neither waits for the other.
bool evaluate_hybrid(const Context& context, const Job& job) {
  CardEvaluator card(context, job, divide_up(job.size, 2 * cuda::kSlots));
  CpuEvaluator cpu(context, job);
  // A table makes a value cheaper to compute than to send.
  const std::size_t piece =
      cpu.has_table() ? card.chunk() : std::min<std::size_t>(card.chunk(), 512 * context.threads);
  Remaining remaining = {0, job.size};
  cudaStream_t previous = nullptr;
  const auto compute_meanwhile = [&](cudaStream_t stream) {
    while (!remaining.empty()) {
      const Range range = remaining.take_back(piece);
      cpu.run(range.begin, range.begin + range.count);
      if (previous == nullptr || cudaStreamQuery(previous) != cudaErrorNotReady) break;
    }
    previous = stream;
  };
  card.run([&] { return remaining.take_front(card.chunk()); }, compute_meanwhile);
  return card.produced_nan() || cpu.produced_nan();
}

}  // namespace warpbio::beta
