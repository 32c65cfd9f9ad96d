#include "model/lane_tape.h"

#include <algorithm>
#include <numeric>

namespace warpbio::model {
namespace {

// List scheduling: takes the operation with the most nodes whose operands are known, and keeps to
// it for as long as there are any.
Ids order_in_runs(const Graph& graph, const Ids& nodes) {
  // The operations that read node i are readers[first_reader[i]] up to first_reader[i + 1].
  std::vector<int> first_reader(graph.size() + 2), unknown(graph.size());
  const auto each_edge = [&](auto visit) {
    for (const Id id : nodes) {
      const Node node = graph[id];
      for (int i = 0; i < arity(node.op); ++i) visit(node.operands[i], id);
    }
  };
  each_edge([&](Id operand, Id reader) { ++first_reader[operand + 2], ++unknown[reader]; });
  std::partial_sum(first_reader.begin(), first_reader.end(), first_reader.begin());
  Ids readers(first_reader.back());
  each_edge([&](Id operand, Id reader) { readers[first_reader[operand + 1]++] = reader; });

  std::array<Ids, kOperations> ready;
  const auto release_readers = [&](Id id) {
    for (int k = first_reader[id]; k < first_reader[id + 1]; ++k) {
      const Id reader = readers[k];
      if (--unknown[reader] == 0) ready[static_cast<int>(graph[reader].op)].push_back(reader);
    }
  };
  for (const Id id : nodes) {
    if (arity(graph[id].op) == 0) release_readers(id);
  }
  Ids order;
  for (;;) {
    Ids& run = *std::max_element(ready.begin(), ready.end(),
                                 [](const Ids& a, const Ids& b) { return a.size() < b.size(); });
    if (run.empty()) return order;
    for (std::size_t i = 0; i < run.size(); ++i) release_readers(run[i]);  // which may lengthen it
    order.insert(order.end(), run.begin(), run.end());
    run.clear();
  }
}

}  // namespace

// A register is used again once its value has been read for the last time, to stay in the cache.
LaneTape::LaneTape(const Graph& graph, const Routine& routine, std::vector<double>& pool)
    : approximate(routine.approximate) {
  if (routine.results.empty()) return;
  const Ids nodes = graph.schedule(routine.results);
  std::vector<int> place(graph.size()), reads_left(graph.size()), vacant;
  for (const Id id : routine.results) ++reads_left[id];
  for (const Id id : nodes) {
    const Node node = graph[id];
    for (int i = 0; i < arity(node.op); ++i) ++reads_left[node.operands[i]];
    if (node.op == Op::input) {
      loads.push_back({place[id] = registers++, static_cast<int>(node.source), node.index});
    } else if (node.op == Op::constant) {
      pool.push_back(node.value);
      place[id] = -static_cast<int>(pool.size());
    }
  }
  for (const Id id : order_in_runs(graph, nodes)) {
    const Node node = graph[id];
    int from[3] = {};
    for (int i = 0; i < arity(node.op); ++i) {
      from[i] = place[node.operands[i]];
      if (--reads_left[node.operands[i]] == 0 && from[i] >= 0) vacant.push_back(from[i]);
    }
    if (vacant.empty()) vacant.push_back(registers++);
    place[id] = vacant.back();
    vacant.pop_back();
    instructions.push_back({place[id], from[0], from[1], from[2]});
    if (runs.empty() || runs.back().op != node.op) runs.push_back({node.op, 0});
    ++runs.back().length;
  }
  for (const Id id : routine.results) results.push_back(place[id]);
}

}  // namespace warpbio::model
