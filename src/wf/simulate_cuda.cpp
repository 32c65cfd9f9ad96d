// Runs the plan in chunks. Their survivors wait on the card, while it has room, until their total
// is known and they can go straight into R's vectors; or they are summed into a spectrum there.
#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "cuda/staging.h"
#include "wf/kernels.h"
#include "wf/simulate.h"
#include "wf/spectrum_sum_cuda.h"

namespace warpbio::wf {
namespace {

// A chunk takes some 60 ms on an H100, and under a second on a small card.
constexpr double kChunkMutations = 1 << 30, kChunkSteps = 1e10;

constexpr std::size_t kCounterWords = sizeof(ChunkCounters) / sizeof(u64);

// Room for rows, as a multiple of the forecast. A chunk that overflows is run again.
constexpr double kHeadroom = 1.25, kSpareRows = 256;

// Room for the survivors of the kernel for rare alleles. A neutral mutation becomes common with a
// chance of 1 in 45, and others live until a sample.
constexpr double kSurvivorShare = 1.0 / 24;

// For each cohort, the first block that holds a sample or a generation that the table does not
// serve.
std::vector<u32> rare_stops(const Plan& plan) {
  std::vector<u32> stops(plan.cohorts.size() - 1);
  auto sample = plan.request.sample_at.rbegin();
  i32 t = plan.model.generations + 1, stop = t;
  for (std::size_t c = stops.size(); c-- > 0;) {
    for (; t > plan.cohorts[c].born; --t) {
      if (plan.model.stage_of[t] != plan.drift_table.stage) stop = t;
      if (sample != plan.request.sample_at.rend() && *sample == t - 1) stop = *sample++;
    }
    stops[c] = std::max(stop - 1, 0) / kBlock;
  }
  return stops;
}

// The ordered rows of one chunk: ids, then counts as [column][row].
class Piece {
 public:
  Piece(const Context& context, std::size_t rows, std::size_t width)
      : rows(rows),
        width_(width),
        device_(context, rows * (sizeof(double) + width * sizeof(i32))) {}

  double* ids() const { return reinterpret_cast<double*>(device_.data()); }
  i32* counts() const { return reinterpret_cast<i32*>(ids() + rows); }
  std::size_t device_bytes() const { return device_.bytes(); }

  void move_to_host(const Context& context) {
    if (device_bytes() == 0) return;
    host_ = HostBuffer<char>(device_.size());
    cuda::download(context, host_.data(), device_.data(), device_.size());
    device_ = {};
  }

  void deliver(const Context& context, const Table& table, std::size_t at) const {
    const std::size_t column = rows * sizeof(i32);
    if (device_bytes() > 0) {
      cuda::download(context, table.ids + at, ids(), rows);
      cuda::download(context, table.counts + at, counts(),
                     {column, width_, table.rows * sizeof(i32), column});
      return;
    }
    const char* from = host_.data() + rows * sizeof(double);
    parallel_copy(context, table.ids + at, host_.data(), rows * sizeof(double));
    for (std::size_t c = 0; c < width_; ++c) {
      parallel_copy(context, table.counts + c * table.rows + at, from + c * column, column);
    }
  }

  std::size_t rows;

 private:
  std::size_t width_;
  cuda::Buffer<char> device_;
  HostBuffer<char> host_;
};

// Device memory that is kept from chunk to chunk, since allocating takes as long as a small chunk.
template <class T>
T* reserve(const Context& context, cuda::Buffer<T>& buffer, std::size_t size) {
  if (buffer.size() < size) {
    buffer = {};
    buffer = cuda::Buffer<T>(context, size);
  }
  return buffer.data();
}

class Simulation {
 public:
  Simulation(const Context& context, const Plan& plan)
      : context_(context), plan_(plan), width_(plan.sample_sizes.size()) {
    const Model& model = plan.model;
    chunk_.model = model.view();
    chunk_.selected = model.selected;
    chunk_.key = plan.key;
    chunk_.table_stage = plan.drift_table.stage;
    chunk_.table_rows = plan.drift_table.rows;
    chunk_.cohort_count = static_cast<u32>(plan.cohorts.size() - 1);
    chunk_.samples = static_cast<i32>(plan.request.sample_at.size());
    tallies_ = cuda::Buffer<u64>(context, kCounterWords + chunk_.samples);
    chunk_.counters = reinterpret_cast<ChunkCounters*>(tallies_.data());
    chunk_.fixations = tallies_.data() + kCounterWords;
    fixations_.resize(chunk_.samples);

    if (chunk_.table_rows > 0) {
      chunk_.rare_limit = std::min(chunk_.table_rows, model.demes[chunk_.table_stage].size.whole);
    }
    if (chunk_.rare_limit > 1) rare_blocks_ = resident_rare_blocks(context.device);
    upload_tables();
    blocks_ = resident_trajectory_blocks(context.device, model.populations, model.selected);
    budget_ = cuda::memory_budget(context);
    if (model.populations > kRegisterPopulations) {
      const std::size_t per_block = std::size_t{2} * model.populations * kChunkThreads;
      blocks_ = static_cast<int>(std::clamp<std::size_t>(budget_ / 16 / per_block, 1, blocks_));
      chunk_.scratch = reserve(context, scratch_, per_block * blocks_);
      budget_ -= std::min(budget_, scratch_.bytes());
    }
  }

  Fixations run(const Output& output) {
    if (output.spectrum != nullptr) {
      DeviceSpectrum spectrum(context_, *output.spectrum, stream_);
      chunk_.tally = spectrum.tally();
      budget_ = std::min(budget_, cuda::memory_budget(context_));
      follow_all([&](u32 found, const Range&) { spectrum.add(chunk_, found); });
      spectrum.finish();
      return fixations_;
    }
    std::size_t rows = 0;
    follow_all([&](u32 found, const Range& range) {
      check_rows(context_, plan_, rows += found, range.end);
      keep(found);
    });
    stream_.wait(context_);
    const Table table = output.allocate(rows);
    std::size_t at = 0;
    for (const Piece& piece : pieces_) {
      piece.deliver(context_, table, at);
      at += piece.rows;
    }
    return fixations_;
  }

 private:
  // Calls take(rows, range) after each chunk whose rows all had room.
  template <class Take>
  void follow_all(const Take& take) {
    // A row is stored unordered and ordered, and may have been uploaded. Half of the memory is for
    // that, a quarter for waiting pieces, an eighth for the list of survivors, and the rest for the
    // sort's own tables.
    const double row_bytes = 44 + 8.0 * width_ + 4.0 * plan_.model.populations;
    const double most_rows = std::clamp(budget_ / 2 / row_bytes, 1.0, 2e9);
    double excess = 1;  // rows found for each one forecast
    context_.monitor->begin("Simulating", plan_.end() - plan_.begin());
    for (u64 begin = plan_.begin(), limit = kChunkMutations; begin < plan_.end();) {
      const Range range = plan_.range_from(
          begin, {static_cast<double>(limit), kChunkSteps, most_rows / (kHeadroom * excess)});
      const auto capacity = static_cast<u32>(std::min(
          {kHeadroom * excess * range.survivors + kSpareRows, most_rows, 1.0 * range.size()}));
      const u32 found = follow(range, chunk_.tally == nullptr ? capacity : 0);
      if (found > capacity) {
        excess = std::max(excess, found / std::max(range.survivors, 1e-3));
        if (found > most_rows) limit = std::max<u64>(range.size() / 2, 1);
        continue;
      }
      take(found, range);
      context_.monitor->advance(range.size());
      begin = range.end;
      limit = std::min<u64>(2 * limit, kChunkMutations);
    }
  }

  // The model's tables go in one piece, since a small copy costs as much as a large one.
  void upload_tables() {
    const Model& model = plan_.model;
    const std::vector<u32> stops = rare_blocks_ > 0 ? rare_stops(plan_) : std::vector<u32>();
    const auto each_table = [&](const auto& visit) {
      visit(chunk_.model.stage_of, model.stage_of);
      visit(chunk_.model.demes, model.demes);
      visit(chunk_.model.flow, model.flow);
      visit(chunk_.model.curves, model.curves);
      visit(chunk_.model.knots, model.knots);
      visit(chunk_.table_entries, plan_.drift_table.entries);
      visit(chunk_.cohorts, plan_.cohorts);
      visit(chunk_.sample_at, plan_.request.sample_at);
      visit(chunk_.sample_sizes, plan_.sample_sizes);
      visit(chunk_.rare_stops, stops);
    };
    std::size_t bytes = 0;
    each_table(
        [&](auto* to, const auto& from) { bytes += round_up(from.size() * sizeof *to, 16); });
    tables_ = cuda::Buffer<char>(context_, bytes);
    std::vector<char> packed(bytes);
    std::size_t at = 0;
    each_table([&](auto*& to, const auto& from) {
      std::copy_n(reinterpret_cast<const char*>(from.data()), from.size() * sizeof *to,
                  packed.data() + at);
      to = reinterpret_cast<decltype(+to)>(tables_.data() + at);
      at += round_up(from.size() * sizeof *to, 16);
    });
    cuda::upload(context_, tables_.data(), packed.data(), bytes);
  }

  // Sends `count` values that fill(begin, end, out) writes straight into the pinned buffers.
  template <class T, class Fill>
  void generate(T* device, std::size_t count, const Fill& fill) {
    constexpr std::size_t kPerSlot = cuda::kSlotBytes / sizeof(T);
    const auto submit = [&](std::size_t part, const cuda::Slot& slot) {
      const std::size_t first = part * kPerSlot, size = std::min(kPerSlot, count - first);
      parallel_ranges(context_, size, 1 << 15, [&](std::size_t begin, std::size_t end, int) {
        const u64 base = chunk_.first + first;
        fill(base + begin, base + end, reinterpret_cast<T*>(slot.pinned) + begin);
      });
      cuda::check(cudaMemcpyAsync(device + first, slot.pinned, size * sizeof(T),
                                  cudaMemcpyHostToDevice, slot.stream),
                  "copying the standing variation");
    };
    cuda::run_pipeline(context_, divide_up(count, kPerSlot), submit, nullptr);
  }

  void upload_standing() {
    const std::size_t count = chunk_.standing;
    i32* counts = reserve(context_, standing_counts_, count * plan_.model.populations);
    chunk_.standing_counts = counts;
    // Without effects of their own, the mutations of an equilibrium form at most a run for each
    // count.
    if (plan_.request.from_equilibrium && plan_.model.knots.empty()) {
      const std::vector<StandingRun> runs = plan_.standing_runs(chunk_.first, chunk_.first + count);
      StandingRun* device = reserve(context_, standing_runs_, runs.size());
      cuda::upload(context_, device, runs.data(), runs.size());
      return launch_standing(chunk_, device, static_cast<u32>(runs.size()), counts, stream_);
    }
    for (int p = 0; p < plan_.model.populations; ++p) {
      generate(counts + p * count, count,
               [&](u64 begin, u64 end, i32* out) { plan_.standing_counts(begin, end, p, out); });
    }
    if (plan_.model.knots.empty()) return;
    double* effects = reserve(context_, standing_effects_, count);
    chunk_.standing_effects = effects;
    generate(effects, count, [&](u64 begin, u64 end, double* out) {
      while (begin < end) *out++ = plan_.effect_of(begin++);
    });
  }

  void follow_rare_alleles(const Range& range) {
    chunk_.survivor_capacity = 0;
    const double fresh = chunk_.items - chunk_.standing;
    if (rare_blocks_ == 0 || fresh == 0) return;
    const double blocks = std::min<double>(rare_blocks_, std::ceil(fresh / 4096));
    // Each thread may leave a gap.
    const double wanted = kSurvivorShare * fresh + 2 * (range.survivors - chunk_.standing) +
                          2 * blocks * kChunkThreads;
    chunk_.survivor_capacity = static_cast<u32>(std::min(wanted, budget_ / 8.0 / sizeof(Survivor)));
    if (chunk_.survivor_capacity == 0) return;
    chunk_.survivors = reserve(context_, survivors_, chunk_.survivor_capacity);
    launch_rare_alleles(chunk_, static_cast<int>(blocks), stream_);
  }

  // Returns the number of rows, and counts the fixations if they all had room.
  u32 follow(const Range& range, u32 capacity) {
    chunk_.first = range.begin;
    chunk_.items = static_cast<u32>(range.size());
    chunk_.standing =
        static_cast<u32>(std::clamp(plan_.standing, range.begin, range.end) - range.begin);
    chunk_.capacity = capacity;
    chunk_.row_counts = reserve(context_, unordered_, capacity * (width_ + 1));
    chunk_.row_items = reinterpret_cast<u32*>(chunk_.row_counts + capacity * width_);
    if (capacity > 0) {
      cuda::check(cudaMemsetAsync(chunk_.row_counts, 0, capacity * width_ * sizeof(i32), stream_),
                  "clearing memory");
    }
    tallies_.clear(stream_);
    follow_rare_alleles(range);
    if (chunk_.standing > 0) upload_standing();  // while that kernel runs
    launch_trajectories(chunk_, blocks_, stream_);
    stream_.wait(context_);

    const std::vector<u64> tallies = cuda::to_host(context_, tallies_);
    ChunkCounters counters;
    std::memcpy(&counters, tallies.data(), sizeof counters);
    const u32 rows = counters.rows;
    for (int i = 0; i < chunk_.samples && rows <= capacity; ++i)
      fixations_[i] += tallies[kCounterWords + i];
    return rows;
  }

  void keep(u32 rows) {
    if (rows == 0) return;
    char* work = reserve(context_, ordering_, ordering_bytes(rows));
    Piece& piece = pieces_.emplace_back(context_, rows, width_);
    launch_ordering(chunk_, rows, work, piece.ids(), piece.counts(), stream_);
    if (waiting_bytes_ + piece.device_bytes() > budget_ / 4) {
      stream_.wait(context_);
      piece.move_to_host(context_);
    }
    waiting_bytes_ += piece.device_bytes();
  }

  const Context& context_;
  const Plan& plan_;
  const std::size_t width_;
  Chunk chunk_{};
  int blocks_ = 0, rare_blocks_ = 0;
  std::size_t budget_ = 0, waiting_bytes_ = 0;
  Fixations fixations_;
  cuda::Buffer<char> tables_;
  cuda::Buffer<u64> tallies_;
  cuda::Buffer<i32> scratch_, standing_counts_, unordered_;
  cuda::Buffer<double> standing_effects_;
  cuda::Buffer<StandingRun> standing_runs_;
  cuda::Buffer<Survivor> survivors_;
  cuda::Buffer<char> ordering_;
  std::vector<Piece> pieces_;
  cuda::Stream stream_;
};

}  // namespace

Fixations simulate_cuda(const Context& context, const Plan& plan, const Output& output) {
  return Simulation(context, plan).run(output);
}

void draw_binomials_cuda(const Context& context, int size, const std::vector<double>& means,
                         const std::vector<u32>& bits, i32* draws) {
  const auto device_means = cuda::to_device(context, means);
  const auto device_bits = cuda::to_device(context, bits);
  const cuda::Buffer<i32> out(context, means.size());
  const cuda::Stream stream;
  launch_binomials(size, device_means.data(), device_bits.data(), out.data(),
                   static_cast<u32>(means.size()), stream);
  stream.wait(context);
  cuda::download(context, draws, out.data(), out.size());
}

}  // namespace warpbio::wf
