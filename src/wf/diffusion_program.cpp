#include "wf/diffusion_program.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/memory.h"
#include "wf/diffusion_basis.h"
#include "wf/diffusion_single.h"

namespace warpbio::wf {
namespace {

// An operation cannot be interrupted, so it repeats a step only up to this many coefficients.
constexpr std::size_t kOperationSize = 1 << 18;

using Lines = std::vector<std::vector<double>>;

class Compiler {
 public:
  Compiler(const Context& context, const Problem& problem, int lanes, Program& program)
      : context_(context), problem_(problem), lanes_(lanes), program_(program) {}

  void compile() {
    const std::vector<Segment>& segments = problem_.segments;
    std::size_t next = 1;
    Lines start;
    if (std::isinf(segments[0].duration)) {
      for (const Axis& axis : segments[0].axes) start.push_back(single_equilibrium(axis));
      while (start.size() == 1 && next < segments.size() && segments[next].axes.size() == 1) {
        advance_single(context_, problem_, segments[next++], start[0]);
      }
    }
    add_layout(segments[next - 1], start);
    add_operation(Operation::start);
    if (start.empty()) add_steps(segments[0]);
    for (; next < segments.size(); ++next) {
      add_layout(segments[next], {});
      add_operation(Operation::reshape);
      add_steps(segments[next]);
    }
    program_.last_places = places_;
  }

 private:
  Operation& add_operation(Operation::Kind kind) {
    if (program_.operations.size() % 65536 == 65535) {
      require_host_memory(context_, 2.0 * sizeof(Operation) * program_.operations.size(),
                          "The diffusion's time steps");
    }
    const u32 layout = static_cast<u32>(program_.layouts.size() - 1);
    return program_.operations.emplace_back(Operation{kind, layout, 1, 0, {}});
  }

  // The axis of the highest degree comes first, where it fills the SIMD lanes best.
  void add_layout(const Segment& segment, const Lines& start) {
    const int axes = static_cast<int>(segment.axes.size());
    std::vector<int> order(axes), places(axes);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return segment.axes[a].degree > segment.axes[b].degree; });
    for (int i = 0; i < axes; ++i) places[order[i]] = i;

    Layout layout{};
    layout.axes = axes;
    layout.size = 1;
    layout.mixed = -1;
    layout.lanes = lanes_;
    layout.gegenbauer = problem_.basis == Basis::gegenbauer;
    for (const Flow& flow : segment.migration) {
      layout.migration[places[flow.to]][places[flow.from]] += flow.share;
      layout.receives[places[flow.to]] = true;
    }
    for (std::size_t j = 0; j < segment.mixture.size(); ++j) {
      layout.mixture[places_[j]] = segment.mixture[j];
    }
    for (int i = 0; i < axes; ++i) {
      const Axis& axis = segment.axes[order[i]];
      layout.extent[i] = axis.degree + 1;
      layout.stride[i] = layout.size;
      if (i > 0 && i < kMostAxes) layout.inverse_stride[i] = ~u64{0} / layout.size + 1;
      layout.size *=
          i == 0 ? static_cast<u32>(round_up(layout.extent[0], lanes_)) : layout.extent[i];
      layout.previous[i] = axis.previous < 0 || places_.empty() ? -1 : places_[axis.previous];
      if (axis.previous < 0 && !segment.mixture.empty()) layout.mixed = i;
      layout.selected |= axis.state.strongest_selection() > 0;
      layout.dominance |= axis.state.selection_slope != 0;
      add_table(layout, i, axis, start.empty() ? std::vector<double>() : start[order[i]]);
    }
    places_ = places;
    program_.largest = std::max<std::size_t>(program_.largest, layout.size);
    if (segment.duration > 0) {
      program_.most_axes = std::max(program_.most_axes, axes);
      program_.guard = std::max(program_.guard, round_up(2 * layout.stride[axes - 1], 16));
    }
    program_.layouts.push_back(layout);
    if (program_.layouts.size() % 1024 == 0) {
      require_host_memory(context_, 16.0 * program_.tables.size(), "The diffusion's tables");
      context_.monitor->poll();
    }
  }

  void add_table(Layout& layout, int i, const Axis& axis, const std::vector<double>& start) {
    const double* rates = layout.migration[std::min(i, kMostAxes - 1)];
    const double immigration = i < kMostAxes ? std::accumulate(rates, rates + kMostAxes, 0.0) : 0;
    const AxisTerms terms = axis_terms(problem_.basis, axis, immigration);
    const int width = block_width(i, lanes_), copies = i == 0 ? 1 : width;
    std::vector<double>& tables = program_.tables;
    layout.table[i] = tables.size();
    tables.resize(tables.size() + round_up(terms.size() * copies, width) * kTableRowCount);
    for (u32 k = 0; k < terms.size(); ++k) {
      double* column = &tables[layout.table[i] + table_column(i, lanes_, k)];
      for (int row = 0; row < kTermCount; ++row)
        std::fill_n(column + row * width, copies, terms[k][row]);
      if (!start.empty()) std::fill_n(column + kStartRow * width, copies, start[k]);
    }
  }

  void add_steps(const Segment& segment) {
    const std::size_t most =
        std::max<std::size_t>(kOperationSize / program_.layouts.back().size, 1);
    for (const Steps& steps : time_steps(segment, problem_, false)) {
      for (std::size_t done = 0; done < steps.count; done += most) {
        Operation& operation = add_operation(Operation::step);
        operation.repeats = static_cast<u32>(std::min(most, steps.count - done));
        operation.length = steps.length;
        for (std::size_t i = 0; i < segment.axes.size(); ++i) {
          for (int half = 0; half < 3 && !segment.axes[i].frozen(); ++half) {
            const double fraction = (steps.start + half * steps.length / 2) / segment.duration;
            operation.drift[half][places_[i]] = 1 / segment.axes[i].state.size_at(fraction);
          }
        }
      }
    }
  }

  const Context& context_;
  const Problem& problem_;
  const int lanes_;
  Program& program_;
  std::vector<int> places_;  // of the last segment's axes in its layout
};

}  // namespace

Program compile_program(const Context& context, const Problem& problem, int lanes) {
  Program program;
  Compiler(context, problem, lanes, program).compile();
  for (const Operation& operation : program.operations) program.work += program.work_of(operation);
  return program;
}

double Program::work_of(const Operation& operation) const {
  const Layout& layout = layouts[operation.layout];
  if (operation.kind == Operation::step) return 4.0 * operation.repeats * layout.size;
  if (operation.kind == Operation::start || layout.mixed < 0) return layout.size;
  return layout.size + 1.0 * layout.extent[layout.mixed] * layouts[operation.layout - 1].size;
}

std::vector<double> Program::unpack(const double* state) const {
  const Layout& layout = layouts.back();
  std::vector<std::size_t> offsets{0};
  for (const int place : last_places) {
    const std::size_t block = offsets.size();
    for (u32 k = 1; k < layout.extent[place]; ++k) {
      for (std::size_t j = 0; j < block; ++j)
        offsets.push_back(offsets[j] + k * layout.stride[place]);
    }
  }
  std::vector<double> values(offsets.size());
  for (std::size_t j = 0; j < values.size(); ++j) values[j] = state[offsets[j]];
  return values;
}

}  // namespace warpbio::wf
