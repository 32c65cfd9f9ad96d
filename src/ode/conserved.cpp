#include "ode/conserved.h"

#include <algorithm>
#include <cmath>

namespace warpbio::ode {
namespace {

using model::Id;
using model::Op;
using Combination = std::map<int, double>;

// What is left of a cancellation, relative to the terms, is rounding.
constexpr double kCancelled = 1e-10;

void add_to(Combination& sum, const Combination& terms, double weight) {
  for (const auto& [key, value] : terms) {
    double& total = sum[key];
    total += weight * value;
    if (std::fabs(total) <= kCancelled * std::fabs(weight * value)) sum.erase(key);
  }
}

// Each root as a sum of numbers times nodes that are not sums: its reaction rates.
std::vector<Combination> expand(const model::Graph& graph, const model::Ids& roots) {
  std::vector<Combination> terms(graph.size());
  for (const Id id : graph.schedule(roots)) {
    const model::Node node = graph[id];
    const auto [a, b, c] = node.operands;
    if (node.op == Op::add || node.op == Op::subtract) {
      terms[id] = terms[a];
      add_to(terms[id], terms[b], node.op == Op::add ? 1 : -1);
    } else if (node.op == Op::negate) {
      add_to(terms[id], terms[a], -1);
    } else if (node.op == Op::multiply && (graph.is_constant(a) || graph.is_constant(b))) {
      const bool first = graph.is_constant(a);
      add_to(terms[id], terms[first ? b : a], graph[first ? a : b].value);
    } else if (node.op == Op::divide && graph.is_constant(b)) {
      add_to(terms[id], terms[a], 1 / graph[b].value);
    } else if (node.op == Op::constant) {
      add_to(terms[id], {{model::kNone, 1}}, node.value);
    } else {
      terms[id] = {{id, 1}};
    }
  }
  std::vector<Combination> rows;
  for (const Id root : roots) rows.push_back(terms[root]);
  return rows;
}

}  // namespace

// Gaussian elimination on the stoichiometry, keeping track of which rows each new row is made of.
std::map<int, Combination> dependent_states(const model::Graph& graph, const model::Ids& rates) {
  struct Reduced {
    Id pivot;
    Combination terms, states;
  };
  std::vector<Reduced> basis;
  std::map<int, Combination> dependent;
  std::vector<Combination> rows = expand(graph, rates);
  for (int state = 0; state < static_cast<int>(rows.size()); ++state) {
    Combination& terms = rows[state];
    Combination states{{state, 1}};
    for (const Reduced& row : basis) {
      const auto shared = terms.find(row.pivot);
      if (shared == terms.end()) continue;
      const double weight = -shared->second / row.terms.at(row.pivot);
      add_to(terms, row.terms, weight);
      add_to(states, row.states, weight);
    }
    if (terms.empty()) {
      states.erase(state);
      add_to(dependent[state], states, -1);
    } else {
      const auto largest = std::max_element(terms.begin(), terms.end(), [](auto a, auto b) {
        return std::fabs(a.second) < std::fabs(b.second);
      });
      basis.push_back({largest->first, terms, states});
    }
  }
  return dependent;
}

}  // namespace warpbio::ode
