// The loops of kernels.h, for the namespace isa that the including file has defined.
#pragma once

#include <warpbio/beta/edges.h>
#include <warpbio/beta/quantile.h>

#include "beta/kernels.h"
#include "beta/lanes.h"

namespace warpbio::beta {
namespace {

namespace math = beta_math;

// A short last group repeats its first value, which makes it no slower to converge.
WARPBIO_INLINE Lanes load_group(const double* from, std::size_t left) {
  if (left >= kLanes) return load(from);
  double padded[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i) padded[i] = from[i < left ? i : 0];
  return load(padded);
}

WARPBIO_INLINE void store_group(const Lanes& x, double* to, std::size_t left) {
  if (left >= kLanes) return store(x, to);
  double padded[kLanes];
  store(x, padded);
  __builtin_memcpy(to, padded, left * sizeof(double));
}

Lanes evaluate_regular(Request request, const Lanes& x, const math::Shapes<Lanes>& shapes) {
  switch (request.function) {
    case Function::density:
      return math::density(x, shapes, request.logged);
    case Function::cdf:
      return math::probability(x, shapes, request.lower_tail, request.logged);
    default:
      return math::quantile(x, shapes, request.lower_tail, request.logged);
  }
}

bool evaluate_lanes(Request request, const double* x, const double* a, const double* b, bool shared,
                    std::size_t count, double* result) {
  const double harmless = request.takes_log() ? -0.5 : 0.5;
  math::Shapes<Lanes> shapes;
  LaneMask regular_shapes = {}, unanswered = {};
  for (std::size_t i = 0; i < count; i += kLanes) {
    const std::size_t left = count - i;
    if (i == 0 || !shared) {
      const Lanes shape1 = shared ? Lanes(*a) : load_group(a + i, left);
      const Lanes shape2 = shared ? Lanes(*b) : load_group(b + i, left);
      regular_shapes = math::regular_shapes(shape1, shape2);
      shapes = math::make_shapes(choose(regular_shapes, shape1, 1.0),
                                 choose(regular_shapes, shape2, 1.0));
    }
    const Lanes argument = load_group(x + i, left);
    const LaneMask regular = regular_shapes && math::inside(argument, request.takes_log());
    Lanes value = math::not_a_number();
    if (any(regular)) {
      const Lanes safe = choose(regular, argument, harmless);
      value = choose(regular, evaluate_regular(request, safe, shapes), value);
    }
    unanswered = unanswered || !(value == value);
    store_group(value, result + i, left);
  }
  return any(unanswered);
}

// Finds the cell of each x, and gives its place in that cell.
WARPBIO_INLINE Lanes locate(const TableView& table, const Lanes& x, u64* index) {
  constexpr u64 kSignificand = (1ULL << 52) - 1, kBitsOfTwo = 1ULL << 62;
  const Lanes key = table.takes_log ? -x : at_most(1.0 - x, x);
  const Lanes side = choose(x > 0.5, math::from_bits(1), 0.0);
  Lanes place;
  WARPBIO_EACH_REGISTER {
    const isa::Bits bits = isa::Bits(key.at[i]);
    const isa::Bits cell =
        (((bits >> (52 - kCellBits)) - table.first_key) << 1) | isa::Bits(side.at[i]);
    const isa::Bits empty = isa::Bits() + 2 * table.keys;
    const isa::Bits bounded = cell < empty ? cell : empty;
    __builtin_memcpy(index + i * kRegisterLanes, &bounded, sizeof bounded);
    place.at[i] = isa::Register(((bits << kCellBits) & kSignificand) | kBitsOfTwo) - 3.0;
  }
  return place;
}

WARPBIO_INLINE Lanes interpolate(const TableView& table, const u64* index, const Lanes& place) {
  Lanes lead, change;
  WARPBIO_EACH_REGISTER {
    isa::Register c[kCellTerms];
    isa::load_cells(table.cells, index + i * kRegisterLanes, c);
    const isa::Register d = place.at[i], d2 = d * d;
    lead.at[i] = c[0];
    change.at[i] =
        d * (c[1] + d * ((c[2] + d * c[3]) + d2 * ((c[4] + d * c[5]) + d2 * (c[6] + d * c[7]))));
  }
  if (table.additive) return lead + change;
  const math::Exponential<Lanes> growth = math::split_exp(to_double_double(change));
  const Lanes value = times_power_of_two(lead + lead * growth.excess, growth.power);
  return at_most(table.ceiling, value);  // in this order, a NaN stays
}

// Cells are located for a run of values first, so that their loads need not wait for the indices.
bool look_up_lanes(const TableView& view, const double* x, std::size_t count, double* result) {
  constexpr std::size_t kRun = 8 * kLanes;
  const TableView table = view;
  LaneMask unanswered = {};
  for (std::size_t begin = 0; begin < count; begin += kRun) {
    const std::size_t size = count - begin < kRun ? count - begin : kRun;
    u64 index[kRun];
    Lanes place[kRun / kLanes];
    for (std::size_t i = 0; i < size; i += kLanes) {
      place[i / kLanes] = locate(table, load_group(x + begin + i, size - i), index + i);
    }
    for (std::size_t i = 0; i < size; i += kLanes) {
      const Lanes value = interpolate(table, index + i, place[i / kLanes]);
      unanswered = unanswered || !(value == value);
      store_group(value, result + begin + i, size - i);
    }
  }
  return any(unanswered);
}

// The lowest levels stand for the series and the uniform expansion, and the others for the length
// of the continued fraction, by a rough fit. A wrong guess costs time, never accuracy.
WARPBIO_INLINE Lanes effort_level(const Lanes& x, const Lanes& shape1, const Lanes& shape2) {
  const LaneMask upper = x * at_least(shape2, 1.0) > (1.0 - x) * at_least(shape1, 1.0);
  const Lanes a = choose(upper, shape2, shape1), b = choose(upper, shape1, shape2);
  const Lanes lambda = magnitude(shape1 - (a + b) * x), smaller = at_most(a, b);
  const Lanes sigma = root(smaller);
  const Lanes terms = 90.0 / (lambda + b + 90.0 / at_most(a, 90.0)) +
                      sigma * (8.0 + 2.5 * at_most(sigma, 20.0)) / (sigma + 0.4 * lambda);
  const LaneMask uniform =
      smaller >= math::kUniformShape && lambda < math::kUniformDeviations * sigma;
  const Lanes level = math::clamp_to<Lanes>(2.0 + terms * (1.0 / 3), 2.0, kEffortLevels - 1);
  return choose(a < 1.0, 0.0, choose(uniform, 1.0, level));
}

void rate_lanes(const double* x, const double* a, const double* b, bool shared, std::size_t count,
                double* effort) {
  for (std::size_t i = 0; i < count; i += kLanes) {
    const std::size_t left = count - i;
    const Lanes shape1 = shared ? Lanes(*a) : load_group(a + i, left);
    const Lanes shape2 = shared ? Lanes(*b) : load_group(b + i, left);
    store_group(effort_level(load_group(x + i, left), shape1, shape2), effort + i, left);
  }
}

constexpr Kernels kKernels = {evaluate_lanes, look_up_lanes, rate_lanes};

}  // namespace
}  // namespace warpbio::beta
