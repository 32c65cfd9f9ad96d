#include "wf/simulate.h"

#include <cmath>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "cuda/dispatch.h"

namespace warpbio::wf {
namespace {

// Seconds for one binomial draw, on one core with AVX2 and on an H100. Selection makes it dearer.
constexpr double kCpuStep = 8e-9, kSelectedCpuStep = 2e-8;
constexpr double kCudaStep = 1e-11, kCudaCall = 3e-3;

Backend draw_and_choose(const Context& context, Plan& plan) {
  plan.draw(context, [](double mean, u32 bits) { return draw_poisson(mean, bits); });
  // A GPU thread takes some 0.4 microseconds for a draw, however few mutations there are.
  const double latency = 4e-7 * plan.model.generations * plan.model.populations;
  const double cpu_step = plan.model.selected ? kSelectedCpuStep : kCpuStep;
  return choose_backend(context, {plan.steps * cpu_step / processor(context).threads,
                                  kCudaCall + latency, 0, plan.steps * kCudaStep});
}

Outcome run_plan(const Context& context, Plan& plan, const Output& output) {
  if (context.backend == Backend::reference) {
    return {Backend::reference, {}, simulate_reference(context, plan, output)};
  }
  Outcome outcome{draw_and_choose(context, plan), {}, {}};
  if constexpr (build::kCuda) {
    const auto on_card = [&] { outcome.fixations = simulate_cuda(context, plan, output); };
    if (outcome.backend == Backend::cuda && try_cuda(context, on_card)) return outcome;
    if (output.spectrum != nullptr) output.spectrum->clear();
  }
  return {Backend::cpu, {}, simulate_cpu(context, plan, output)};
}

}  // namespace

Backend simulate_spectrum(const Context& context, const Model& model, u64 seed,
                          SpectrumSum& spectrum) {
  Request request{true, {}, {model.generations}, seed, 0};
  request.keeps_mutations = false;
  Plan plan(context, model, std::move(request));
  return run_plan(context, plan, {nullptr, &spectrum}).backend;
}

Outline outline(const Context& context, const Model& model, Request request) {
  constexpr double kRanges = 1 << 14;
  Plan plan(context, model, std::move(request));
  Outline result{draw_and_choose(context, plan), plan.steps, 0, {0}};
  do {
    const Range range =
        plan.range_from(result.cuts.back(), {HUGE_VAL, plan.steps / kRanges, HUGE_VAL});
    result.cuts.push_back(range.end);
    result.bytes += range.survivors * plan.row_bytes();
  } while (result.cuts.back() < plan.mutations());
  return result;
}

Outcome simulate(const Context& context, const Model& model, Request request,
                 const Allocate& allocate) {
  Plan plan(context, model, std::move(request));
  Table table{};
  const Allocate keep = [&](std::size_t rows) { return table = allocate(rows); };
  Outcome outcome = run_plan(context, plan, {keep});
  if (table.effects != nullptr) {
    parallel_ranges(context, table.rows, 1 << 14, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t i = begin; i < end; ++i) {
        table.effects[i] = plan.effect_of(static_cast<u64>(table.ids[i]) - 1);
      }
    });
  }
  outcome.cohorts = std::move(plan.cohorts);
  return outcome;
}

void gather(const Context& context, const Plan& plan, std::vector<Rows> pieces,
            const Allocate& allocate) {
  std::vector<std::size_t> starts{0};
  for (const Rows& piece : pieces) starts.push_back(starts.back() + piece.mutations.size());
  const Table table = allocate(starts.back());
  const std::size_t width = plan.sample_sizes.size();
  parallel_for(context, pieces.size(), [&](std::size_t i, int) {
    const Rows piece = std::move(pieces[i]);
    const std::size_t rows = piece.mutations.size();
    for (std::size_t row = 0; row < rows; ++row)
      table.ids[starts[i] + row] = piece.mutations[row] + 1;
    for (std::size_t column = 0; column < width; ++column) {
      i32* out = table.counts + column * table.rows + starts[i];
      for (std::size_t row = 0; row < rows; ++row) out[row] = piece.counts[row * width + column];
    }
  });
}

void check_rows(const Context& context, const Plan& plan, std::size_t rows, u64 reached) {
  const Tag tag = plan.tag_of(reached - 1);
  require_host_memory(
      context, rows * (8 + 4.0 * plan.sample_sizes.size()),
      concat("Keeping the ", rows, " mutations that survive up to those of population ",
             tag.origin + 1, " in generation ", tag.born));
}

void draw_binomials(const Context& context, int size, const std::vector<double>& means,
                    const std::vector<u32>& bits, i32* draws) {
  [[maybe_unused]] const Backend backend = choose_backend(context, {0, 1});
  if constexpr (build::kCuda) {
    if (backend == Backend::cuda) return draw_binomials_cuda(context, size, means, bits, draws);
  }
  draw_binomials_cpu(context, size, means, bits, draws);
}

}  // namespace warpbio::wf
