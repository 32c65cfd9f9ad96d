#include "model/sparse_lu.h"

#include <map>
#include <set>

namespace warpbio::model {
namespace {

using Row = std::map<int, Id>;

// The part of the matrix that is still to be eliminated.
struct Remainder {
  std::vector<Row> rows;
  std::vector<std::set<int>> columns;
  std::set<int> left;

  int cheapest_pivot() const {
    int best = -1;
    std::size_t least = 0;
    for (const int i : left) {
      const std::size_t fill = (rows[i].size() - 1) * (columns[i].size() - 1);
      if (best < 0 || fill < least) {
        best = i;
        least = fill;
      }
    }
    return best;
  }
};

Remainder shifted_matrix(Graph& graph, int size, const std::vector<Entry>& jacobian) {
  Remainder matrix{std::vector<Row>(size), std::vector<std::set<int>>(size), {}};
  for (int i = 0; i < size; ++i) {
    matrix.rows[i][i] = graph.time();
    matrix.columns[i].insert(i);
    matrix.left.insert(i);
  }
  for (std::size_t k = 0; k < jacobian.size(); ++k) {
    const Entry& entry = jacobian[k];
    const Id value = graph.input(Source::argument, static_cast<int>(k));
    matrix.rows[entry.row][entry.column] =
        entry.row == entry.column ? graph.subtract(graph.time(), value) : graph.negate(value);
    matrix.columns[entry.column].insert(entry.row);
  }
  return matrix;
}

}  // namespace

// The factors are L D U with unit triangles, except that L is kept unscaled: then each pivot's
// reciprocal is used once in a solve, and back substitution is a chain of bare multiply-adds.
SparseLu sparse_lu(Graph& graph, int size, const std::vector<Entry>& jacobian) {
  Remainder matrix = shifted_matrix(graph, size, jacobian);
  std::vector<Row> lower(size), upper(size);  // `lower` by position in `order`
  std::vector<int> order;
  Ids reciprocal(size);
  while (!matrix.left.empty()) {
    const int pivot = matrix.cheapest_pivot();
    reciprocal[pivot] = graph.divide(graph.constant(1), matrix.rows[pivot][pivot]);
    for (const auto& [column, value] : matrix.rows[pivot]) {
      matrix.columns[column].erase(pivot);
      if (column != pivot) upper[pivot][column] = graph.multiply(value, reciprocal[pivot]);
    }
    for (const int row : matrix.columns[pivot]) {
      const Id below = lower[row][static_cast<int>(order.size())] = matrix.rows[row][pivot];
      matrix.rows[row].erase(pivot);
      for (const auto& [column, ratio] : upper[pivot]) {
        Id& cell = matrix.rows[row].try_emplace(column, graph.constant(0)).first->second;
        cell = graph.subtract(cell, graph.multiply(below, ratio));
        matrix.columns[column].insert(row);
      }
    }
    matrix.left.erase(pivot);
    order.push_back(pivot);
  }

  SparseLu lu;
  std::unordered_map<Id, Id> stored;
  const auto store = [&](Id value) {
    const auto [entry, is_new] = stored.try_emplace(value, kNone);
    if (is_new) {
      entry->second = graph.input(Source::factor, static_cast<int>(lu.factors.size()));
      lu.factors.push_back(value);
    }
    return entry->second;
  };
  Ids& x = lu.solution = Ids(size);
  const auto eliminate = [&](Id sum, Id factor, Id known) {
    const bool negative = graph[factor].op == Op::negate;
    const Id product = graph.multiply(store(negative ? graph[factor].operands[0] : factor), known);
    return negative ? graph.add(sum, product) : graph.subtract(sum, product);
  };
  for (const int row : order) {
    Id sum = graph.input(Source::argument, row);
    for (const auto& [position, value] : lower[row])
      sum = eliminate(sum, value, x[order[position]]);
    x[row] = graph.multiply(sum, store(reciprocal[row]));
  }
  for (auto row = order.rbegin(); row != order.rend(); ++row) {
    for (const auto& [column, value] : upper[*row]) x[*row] = eliminate(x[*row], value, x[column]);
  }
  return lu;
}

}  // namespace warpbio::model
