#include "ode/used_up.h"

namespace warpbio::ode {
namespace {

// A hundredth of the default absolute tolerance.
constexpr double kSlightlyNegative = -1e-12;

constexpr double kSliding = 0.5;

// A solution is on the surface while it could cross the gap within this time. An event may move it
// off.
constexpr double kOnSurfaceTime = 1e-9;

Ids with_value(Graph& g, const Ids& roots, Id input, double value) {
  return g.rewrite(
      roots, [&](Id id, const model::Node&) { return id == input ? g.constant(value) : kNone; });
}

Id speed_under(Graph& g, Id surface, const Ids& rates) {
  const auto seed = [&](const model::Node& input) {
    if (input.source == Source::time) return g.constant(1);
    return input.source == Source::state ? rates[input.index] : kNone;
  };
  return or_zero(g, directional_derivative(g, {surface}, seed)[0]);
}

}  // namespace

Ids allow_slightly_negative_bases(Graph& g, const Ids& rates) {
  return g.rewrite(rates, [&](Id, const model::Node& node) {
    const auto [base, exponent, unused] = node.operands;
    if ((node.op != Op::pow && node.op != Op::sqrt) || !g.reads(base, Source::state)) return kNone;
    const Id zero = g.constant(0);
    const Id whole =
        node.op == Op::sqrt ? zero : g.make(Op::equal, exponent, g.make(Op::rint, exponent));
    const Id least = g.select(whole, zero, g.constant(kSlightlyNegative));
    const Id if_negative = g.select(g.make(Op::less, base, least), base, zero);
    return g.make(node.op, g.select(g.make(Op::less, base, zero), if_negative, base), exponent);
  });
}

Ids add_sliding_modes(Graph& g, Ids rates, std::vector<Switch>& switches, int first) {
  if (switches.empty()) return rates;
  const std::size_t most_operations = 2 * g.schedule(rates).size() + 200;
  const Id zero = g.constant(0), slides = g.constant(kSliding);
  for (std::size_t k = 0; k < switches.size(); ++k) {
    Switch& each = switches[k];
    const Op op = g[each.value].op;
    if ((op != Op::less && op != Op::less_equal) || !g.reads(each.surface, Source::state)) continue;
    const Id frozen = g.parameter(first + static_cast<int>(k));
    const Ids f1 = with_value(g, rates, frozen, 1), f0 = with_value(g, rates, frozen, 0);
    const Id g1 = speed_under(g, each.surface, f1), g0 = speed_under(g, each.surface, f0);
    if (g0 == g1) continue;

    const Id sliding = g.make(Op::equal, frozen, slides), gap = g.subtract(g0, g1);
    Ids mixed = rates;
    for (std::size_t i = 0; i < rates.size(); ++i) {
      if (f0[i] == f1[i]) continue;
      const Id sum = g.subtract(g.multiply(g0, f1[i]), g.multiply(g1, f0[i]));
      mixed[i] = g.select(sliding, g.divide(sum, gap), g.select(frozen, f1[i], f0[i]));
    }
    if (g.schedule(mixed).size() > most_operations) break;
    rates = mixed;

    const Id attraction = g.make(Op::minimum, g0, g.negate(g1));
    const Id on_surface = g.make(Op::less_equal, g.make(Op::fabs, each.surface),
                                 g.multiply(gap, g.constant(kOnSurfaceTime)));
    const Id reached = g.logical_not(g.make(Op::equal, each.value, frozen));  // or sliding already
    const Id trapped = g.logical_and(g.make(Op::less, zero, attraction), on_surface);
    each.value = g.select(g.logical_and(reached, trapped), slides, each.value);
    each.margin = g.select(sliding, attraction, each.margin);
  }
  return rates;
}

}  // namespace warpbio::ode
