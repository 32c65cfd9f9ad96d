#include "linalg/sparse_cholesky.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "linalg/blas.h"

namespace warpbio::linalg {

SparseCholesky::SparseCholesky(const Context& context, Factoriser factoriser,
                               const SparseRows& graph, const std::vector<int>& widths,
                               const Ordering& ordering)
    : context_(context),
      factoriser_(std::move(factoriser)),
      flops_(ordering.flops),
      first_equation_(graph.rows()),
      starts_{0} {
  if (!std::isfinite(ordering.entries)) {
    fail("memory", "The sparse Cholesky factor would have more than a billion elements.");
  }
  require_host_memory(context, cholesky_bytes(ordering), "The sparse Cholesky factor");
  int next = 0;
  for (const int node : ordering.nodes) {
    first_equation_[node] = next;
    next += widths[node];
  }
  std::vector<int> below;
  for (const int node : ordering.nodes) {
    const int first = first_equation_[node], end = first + widths[node];
    below.clear();
    graph.for_row(node, [&](int other, double) {
      if (first_equation_[other] <= first) return;
      for (int k = 0; k < widths[other]; ++k) below.push_back(first_equation_[other] + k);
    });
    std::sort(below.begin(), below.end());
    for (int column = first; column < end; ++column) {
      for (int row = column; row < end; ++row) rows_.push_back(row);
      rows_.insert(rows_.end(), below.begin(), below.end());
      starts_.push_back(static_cast<int>(rows_.size()));
    }
  }
}

SparseCholesky SparseCholesky::of(const Context& context, Factoriser factoriser,
                                  const SparseRows& matrix, const char* name) {
  const std::vector<int> widths(matrix.rows(), 1);
  SparseCholesky result(context, std::move(factoriser), matrix, widths,
                        order_for_cholesky(context, matrix, widths));
  std::vector<double> values(result.entries());
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const int i = result.first_equation(row);
    matrix.for_row(row, [&](int column, double value) {
      const int j = result.first_equation(column);
      if (j >= i) values[result.position(j, i)] = value;
    });
  }
  if (!result.factorise(values)) fail("singular", name, " is not positive definite.");
  return result;
}

std::size_t SparseCholesky::position(int i, int j) const {
  if (i < j) std::swap(i, j);
  const int *begin = rows_.data() + starts_[j], *end = rows_.data() + starts_[j + 1];
  const bool contiguous = i - j < end - begin && begin[i - j] == i;
  return (contiguous ? begin + (i - j) : std::lower_bound(begin, end, i)) - rows_.data();
}

bool SparseCholesky::factorise(const std::vector<double>& values) {
  const BlasThreads threads(flops_ > 1e10 ? context_.threads : 1);
  factor_.reset();
  factor_ = factoriser_(starts_, rows_, values);
  context_.monitor->poll();
  return factor_.has_value();
}

void SparseCholesky::solve(Matrix x) const {
  linalg::solve(context_, *factor_, all_but(factor_->supernodes), x);
}

std::vector<double> SparseCholesky::inverse_on_pattern() const {
  const SupernodalFactor& factor = *factor_;
  const HostBuffer<double> inverse(factor.value_starts[factor.supernodes]);
  selected_inverse(context_, factor, inverse.data());
  std::vector<double> result(entries());
  parallel_ranges(context_, factor.supernodes, 256, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t k = begin; k < end; ++k) {
      const Supernode s = factor[k];
      for (int j = 0; j < s.width; ++j) {
        const int* row = s.rows + j;
        for (int at = starts_[s.first + j]; at < starts_[s.first + j + 1]; ++at, ++row) {
          if (*row != rows_[at]) row = std::lower_bound(row, s.rows + s.height, rows_[at]);
          result[at] = inverse[s.offset + std::size_t(j) * s.height + (row - s.rows)];
        }
      }
    }
  });
  return result;
}

DenseMatrix SparseCholesky::inverse_block(const std::vector<int>& equations) const {
  const SupernodalFactor& factor = *factor_;
  const std::vector<int> supernode_of = supernode_of_columns(factor);
  std::vector<bool> needed(factor.supernodes);
  for (const int equation : equations) needed[supernode_of[equation]] = true;
  std::vector<int> visited;
  for (std::size_t k = 0; k < factor.supernodes; ++k) {
    if (!needed[k]) continue;
    visited.push_back(k);
    const Supernode s = factor[k];
    if (s.height > s.width) needed[supernode_of[s.rows[s.width]]] = true;
  }
  const std::size_t count = equations.size(), step = std::min<std::size_t>(count, 64);
  DenseMatrix result(count, count);
  const HostBuffer<double> work(step * size());
  for (std::size_t first = 0; first < count; first += step) {
    const Matrix x{work.data(), std::min(step, count - first), size(), step};
    for (const int k : visited) std::fill_n(&x(0, factor[k].first), step * factor[k].width, 0.0);
    for (std::size_t v = 0; v < x.rows; ++v) x(v, equations[first + v]) = 1;
    linalg::solve(context_, factor, visited, x);
    for (std::size_t j = 0; j < count; ++j) {
      std::copy_n(&x(0, equations[j]), x.rows, &result(first, j));
    }
  }
  return result;
}

}  // namespace warpbio::linalg
