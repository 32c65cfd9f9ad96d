#include "pedigree/pedigree.h"

#include <algorithm>

#include "core/memory.h"
#include "core/parallel.h"

namespace warpbio::pedigree {

std::vector<int> generations(const Pedigree& pedigree) {
  constexpr int kUnseen = -3, kInProgress = -2, kInLoop = -1;
  std::vector<int> generation(pedigree.sire.size(), kUnseen);
  std::vector<int> path;  // not recursion, since a pedigree may be a million generations deep
  for (std::size_t start = 1; start < generation.size(); ++start) {
    if (generation[start] == kUnseen) path.push_back(start);
    while (!path.empty()) {
      const int animal = path.back();
      generation[animal] = kInProgress;
      int next = 0, result = 0;
      for (const int parent : {pedigree.sire[animal], pedigree.dam[animal]}) {
        if (parent == 0) continue;
        if (generation[parent] == kUnseen) next = parent;
        result = result < 0 || generation[parent] < 0 ? kInLoop
                                                      : std::max(result, generation[parent] + 1);
      }
      if (next != 0) {
        path.push_back(next);
      } else {
        generation[animal] = result;
        path.pop_back();
      }
    }
  }
  return generation;
}

linalg::SparseRows inverse(const Context& context, const Pedigree& pedigree,
                           const std::vector<double>& sampling_variance) {
  linalg::SparseRows b(pedigree.animals());
  for (std::size_t i = 1; i <= pedigree.animals(); ++i) {
    b.add(i - 1, 1);
    for (const int parent : {pedigree.sire[i], pedigree.dam[i]}) {
      if (parent != 0) b.add(parent - 1, -0.5);
    }
    b.end_row();
  }
  linalg::SparseRows left = transpose(b);
  for (std::size_t at = 0; at < left.values.size(); ++at) {
    left.values[at] /= sampling_variance[left.indices[at] + 1];
  }
  return transpose(product(context, left, b));  // which sorts the rows
}

void relationships(const Context& context, const Pedigree& pedigree,
                   const std::vector<double>& sampling_variance, const std::vector<int>& rows,
                   const std::vector<int>& columns, linalg::Matrix result) {
  // Eight columns at a time, so that each visit to a parent uses a whole cache line.
  typedef double Lanes __attribute__((vector_size(64), aligned(16)));
  const std::size_t size = pedigree.sire.size();
  require_host_memory(context, 64.0 * size * context.threads, "Tracing the pedigree");
  const HostBuffer<double> work(8 * size * context.threads);
  context.monitor->begin("Tracing the pedigree", columns.size());
  parallel_ranges(context, columns.size(), 8, [&](std::size_t begin, std::size_t end, int worker) {
    std::fill_n(&work[8 * size * worker], 8 * size, 0.0);
    Lanes* x = reinterpret_cast<Lanes*>(&work[8 * size * worker]);
    for (std::size_t j = begin; j < end; ++j) x[columns[j]][j - begin] = 1;
    // x = T' x, from offspring to parents; then x = T D x, from parents to offspring.
    for (int i = *std::max_element(&columns[begin], columns.data() + end); i > 0; --i) {
      x[pedigree.sire[i]] += 0.5 * x[i];
      x[pedigree.dam[i]] += 0.5 * x[i];
    }
    x[0] = Lanes{};
    for (std::size_t i = 1; i < size; ++i) {
      x[i] = sampling_variance[i] * x[i] + 0.5 * (x[pedigree.sire[i]] + x[pedigree.dam[i]]);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = begin; j < end; ++j) result(i, j) = x[rows[i]][j - begin];
    }
    context.monitor->advance(end - begin);
  });
}

}  // namespace warpbio::pedigree
