// Runs as many programs at once as the card has blocks and memory for.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/memory.h"
#include "core/parallel.h"
#include "cuda/staging.h"
#include "cuda/workspace.h"
#include "wf/diffusion_kernel.h"
#include "wf/diffusion_program.h"

namespace warpbio::wf {
namespace {

// The work of one block in a launch: some 30 ms on an H100, and under a second on a small card.
// A pass counts as at least kLeastPass coefficients.
constexpr double kLaunchWork = 3e6, kLeastPass = 2 * kDiffusionThreads;

template <class T>
std::size_t packed_bytes(const std::vector<T>& values) {
  return round_up(values.size() * sizeof(T), 128);
}

std::size_t input_bytes(const Program& program) {
  return packed_bytes(program.layouts) + packed_bytes(program.operations) +
         packed_bytes(program.tables);
}

std::size_t device_bytes(const Program& program) {
  return input_bytes(program) + sizeof(BlockTask) +
         sizeof(double) * (program.workspace_size() + program.layouts.back().size);
}

// Programs that are on the card together.
class Batch {
 public:
  Batch(const Context& context, const Program* programs, std::size_t count, u32 blocks)
      : context_(context), programs_(programs), count_(count), capacity_(blocks), tasks_(count) {
    for (std::size_t i = 0; i < count; ++i) {
      inputs_at_.push_back(inputs_at_.back() + input_bytes(programs[i]));
      arrays_at_.push_back(arrays_at_.back() + programs[i].workspace_size());
      results_at_.push_back(results_at_.back() + programs[i].layouts.back().size);
    }
    memory_.reset(context, inputs_at_.back() +
                               sizeof(double) * (arrays_at_.back() + results_at_.back()) +
                               sizeof(BlockTask) * blocks + sizeof(u32) * kCounterStride * count);
    arrays_ = memory_.take<double>(arrays_at_.back());
    cuda::check(cudaMemsetAsync(arrays_, 0, arrays_at_.back() * sizeof(double), stream_),
                "clearing memory");
    results_ = memory_.take<double>(results_at_.back());
    device_tasks_ = memory_.take<BlockTask>(blocks);
    counters_ = memory_.take<u32>(kCounterStride * count);
    upload();
  }

  void run(std::vector<double>* results) {
    std::vector<std::size_t> done(count_);
    for (std::vector<BlockTask> tasks; !(tasks = next_launch(done)).empty();) {
      cuda::check(cudaMemsetAsync(counters_, 0, sizeof(u32) * kCounterStride * count_, stream_),
                  "clearing memory");
      cuda::check(cudaMemcpyAsync(device_tasks_, tasks.data(), tasks.size() * sizeof(BlockTask),
                                  cudaMemcpyHostToDevice, stream_),
                  "copying the diffusion's tasks");
      launch_diffusion(device_tasks_, static_cast<u32>(tasks.size()), stream_);
      stream_.wait(context_);
      context_.monitor->poll();
    }
    const HostBuffer<double> states(results_at_.back());
    cuda::download(context_, states.data(), results_, states.size());
    parallel_for(context_, count_, [&](std::size_t i, int) {
      results[i] = programs_[i].unpack(&states[results_at_[i]]);
    });
  }

 private:
  static constexpr std::size_t kCounterStride = 32;  // a cache line for each barrier

  // The programs go in one piece, since a small copy costs as much as a large one.
  void upload() {
    char* device = memory_.take<char>(inputs_at_.back());
    const HostBuffer<char> packed(inputs_at_.back());
    parallel_for(context_, count_, [&](std::size_t i, int) {
      const Program& program = programs_[i];
      std::size_t at = inputs_at_[i];
      const auto pack = [&](const auto& values) {
        std::memcpy(&packed[at], values.data(), values.size() * sizeof values[0]);
        const auto* place = reinterpret_cast<decltype(values.data())>(device + at);
        at += packed_bytes(values);
        return place;
      };
      BlockTask& task = tasks_[i];
      task.work = {pack(program.layouts), pack(program.tables),
                   arrays_ + arrays_at_[i] + program.guard, program.array_stride()};
      task.begin = pack(program.operations);
      task.arrivals = counters_ + i * kCounterStride;
    });
    cuda::upload(context_, device, packed.data(), packed.size());
  }

  // Each unfinished program has a block. Each further one goes to the program that would end last.
  std::vector<u32> share_blocks(const std::vector<std::size_t>& done) const {
    std::vector<u32> blocks(count_);
    std::vector<std::pair<double, std::size_t>> queue;
    for (std::size_t i = 0; i < count_; ++i) {
      if (done[i] == programs_[i].operations.size()) continue;
      blocks[i] = 1;
      queue.emplace_back(programs_[i].work, i);
    }
    std::make_heap(queue.begin(), queue.end());
    for (std::size_t used = queue.size(); used < capacity_ && !queue.empty();) {
      std::pop_heap(queue.begin(), queue.end());
      const std::size_t i = queue.back().second;
      queue.pop_back();
      if (blocks[i] * kDiffusionThreads >= programs_[i].largest) continue;
      ++used;
      queue.emplace_back(programs_[i].work / ++blocks[i], i);
      std::push_heap(queue.begin(), queue.end());
    }
    return blocks;
  }

  // `done` counts the operations of each program that have been launched.
  std::vector<BlockTask> next_launch(std::vector<std::size_t>& done) const {
    const std::vector<u32> blocks = share_blocks(done);
    std::vector<BlockTask> tasks;
    for (std::size_t i = 0; i < count_; ++i) {
      if (blocks[i] == 0) continue;
      const Program& program = programs_[i];
      BlockTask task = tasks_[i];
      task.begin += done[i];
      for (double work = 0; done[i] < program.operations.size() && work < kLaunchWork; ++done[i]) {
        const Operation& operation = program.operations[done[i]];
        work +=
            std::max(program.work_of(operation) / blocks[i], 4 * kLeastPass * operation.repeats);
        context_.monitor->advance(static_cast<u64>(program.work_of(operation)));
      }
      task.end = tasks_[i].begin + done[i];
      task.result = done[i] == program.operations.size() ? results_ + results_at_[i] : nullptr;
      task.blocks = blocks[i];
      for (task.rank = 0; task.rank < task.blocks; ++task.rank) tasks.push_back(task);
    }
    return tasks;
  }

  const Context& context_;
  const Program* programs_;
  const std::size_t count_;
  const u32 capacity_;
  std::vector<BlockTask> tasks_;  // for each program, from its first operation
  std::vector<std::size_t> inputs_at_{0}, arrays_at_{0}, results_at_{0};
  cuda::Workspace memory_;
  double *arrays_, *results_;
  BlockTask* device_tasks_;
  u32* counters_;
  cuda::Stream stream_;
};

}  // namespace

Coefficients run_programs_cuda(const Context& context, const std::vector<Program>& programs) {
  const u32 blocks = resident_diffusion_blocks(context.device);
  const std::size_t budget = cuda::memory_budget(context);
  const std::size_t overhead = cuda::Workspace::kPadding + (sizeof(BlockTask) + 128) * blocks;
  double total = 0;
  for (const Program& program : programs) total += program.work;
  context.monitor->begin("Solving the diffusion", static_cast<u64>(total));
  Coefficients results(programs.size());
  for (std::size_t first = 0, count; first < programs.size(); first += count) {
    std::size_t bytes = overhead + device_bytes(programs[first]);
    for (count = 1; first + count < programs.size() && count < blocks; ++count) {
      if ((bytes += device_bytes(programs[first + count])) > budget) break;
    }
    Batch(context, &programs[first], count, blocks).run(&results[first]);
  }
  return results;
}

}  // namespace warpbio::wf
