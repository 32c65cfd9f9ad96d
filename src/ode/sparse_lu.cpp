#include "ode/sparse_lu.h"

#include <warpbio/ode/sparse.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

namespace warpbio::ode {

using model::Graph;
using model::Id;
using model::Ids;
using model::Source;

namespace {

using Indices = std::vector<int>;  // sorted

// Adds `more` to `indices`, and drops `pivot` and the diagonal `own`.
void merge(Indices& indices, const Indices& more, int pivot, int own) {
  Indices both;
  std::set_union(indices.begin(), indices.end(), more.begin(), more.end(),
                 std::back_inserter(both));
  both.erase(
      std::remove_if(both.begin(), both.end(), [&](int i) { return i == pivot || i == own; }),
      both.end());
  indices.swap(both);
}

// A node with arithmetic. One without a graph is 0.
struct Symbol {
  Graph* graph = nullptr;
  Id id = model::kNone;
};
Symbol operator-(Symbol a) { return {a.graph, a.graph->negate(a.id)}; }
Symbol operator+(Symbol a, Symbol b) {
  return b.graph ? Symbol{a.graph, a.graph->add(a.id, b.id)} : a;
}
Symbol operator*(Symbol a, Symbol b) { return {a.graph, a.graph->multiply(a.id, b.id)}; }
Symbol subtract_product(Symbol a, Symbol b, Symbol from) {
  if (from.graph == nullptr) return -(a * b);
  return {a.graph, a.graph->make(model::Op::subtract_product, a.id, b.id, from.id)};
}
Symbol operator/(int a, Symbol b) { return {b.graph, b.graph->divide(b.graph->constant(a), b.id)}; }

std::vector<Symbol> inputs(Graph& graph, Source source, std::size_t count) {
  std::vector<Symbol> symbols;
  for (std::size_t i = 0; i < count; ++i) symbols.push_back({&graph, graph.input(source, i)});
  return symbols;
}

Ids ids_of(const std::vector<Symbol>& symbols) {
  Ids ids;
  for (const Symbol& symbol : symbols) ids.push_back(symbol.id);
  return ids;
}

}  // namespace

SparseLu plan_lu(int size, const std::vector<model::Entry>& jacobian) {
  // Off the diagonal, of what is not yet eliminated.
  std::vector<Indices> rows(size), columns(size);
  std::vector<std::map<int, int>> entries(size);
  for (std::size_t k = 0; k < jacobian.size(); ++k) {
    const auto [row, column, value] = jacobian[k];
    entries[row][column] = static_cast<int>(k);
    if (row == column) continue;
    rows[row].push_back(column);
    columns[column].push_back(row);
  }
  const auto cost = [&](int i) { return std::make_pair(rows[i].size() * columns[i].size(), i); };
  std::set<std::pair<std::size_t, int>> waiting;
  for (int i = 0; i < size; ++i) waiting.insert(cost(i));

  SparseLu lu;
  std::vector<Indices> lower(size);
  std::vector<int> position(size);
  while (!waiting.empty()) {
    const auto [updates, pivot] = *waiting.begin();
    waiting.erase(waiting.begin());
    position[pivot] = static_cast<int>(lu.pivot.size());
    lu.pivot.push_back(pivot);
    lu.updates += updates;
    const auto fill = [&, pivot = pivot](std::vector<Indices>& lines, int i) {
      waiting.erase(cost(i));
      merge(lines[i], lines[pivot], pivot, i);
      waiting.insert(cost(i));
    };
    for (const int row : columns[pivot]) {
      lower[row].push_back(position[pivot]);
      fill(rows, row);
    }
    for (const int column : rows[pivot]) fill(columns, column);
  }

  lu.start.push_back(0);
  for (const int row : lu.pivot) {
    Indices cells = lower[row];
    lu.diagonal.push_back(lu.start.back() + static_cast<int>(cells.size()));
    cells.push_back(position[row]);
    for (const int column : rows[row]) cells.push_back(position[column]);
    std::sort(cells.begin(), cells.end());
    for (const int cell : cells) {
      const auto entry = entries[row].find(lu.pivot[cell]);
      lu.column.push_back(cell);
      lu.entry.push_back(entry == entries[row].end() ? -1 : entry->second);
    }
    lu.start.push_back(static_cast<int>(lu.column.size()));
  }
  return lu;
}

Ids write_out_factor(Graph& graph, const SparseLu& lu) {
  const std::vector<Symbol> jacobian = inputs(graph, Source::argument, lu.entry.size());
  std::vector<Symbol> factors(lu.column.size()), row(lu.pivot.size());
  sparse_factor(lu.table(), Symbol{&graph, graph.time()}, jacobian.data(), factors.data(),
                row.data());
  return ids_of(factors);
}

Ids write_out_solve(Graph& graph, const SparseLu& lu) {
  const std::vector<Symbol> factors = inputs(graph, Source::factor, lu.column.size());
  const std::vector<Symbol> right_side = inputs(graph, Source::argument, lu.pivot.size());
  std::vector<Symbol> solution(right_side.size()), work(right_side.size());
  sparse_solve(lu.table(), factors.data(), right_side.data(), solution.data(), work.data());
  return ids_of(solution);
}

}  // namespace warpbio::ode
