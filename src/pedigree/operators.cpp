#include "pedigree/operators.h"

#include <algorithm>

namespace warpbio::pedigree {

using linalg::ConstMatrix;
using linalg::Matrix;
using linalg::SparseRows;

std::vector<std::size_t> generation_starts(const Pedigree& pedigree) {
  std::vector<std::size_t> starts{0};
  for (std::size_t i = 1; i <= pedigree.animals(); ++i) {
    const std::size_t later_parent = std::max(pedigree.sire[i], pedigree.dam[i]);
    if (later_parent > starts.back()) starts.push_back(i - 1);
  }
  starts.push_back(pedigree.animals());
  return starts;
}

TracedPedigree prune(const TracedPedigree& pedigree, std::vector<int>& animals) {
  const Pedigree& parents = pedigree.parents;
  std::vector<bool> kept(parents.sire.size());
  for (const int animal : animals) kept[animal + 1] = true;
  for (std::size_t i = pedigree.animals(); i > 0; --i) {
    if (kept[i]) kept[parents.sire[i]] = kept[parents.dam[i]] = true;
  }
  TracedPedigree result{{{0}, {0}}, {0}};
  std::vector<int> number(kept.size());
  for (std::size_t i = 1; i < kept.size(); ++i) {
    if (!kept[i]) continue;
    number[i] = result.sampling_variance.size();
    result.parents.sire.push_back(number[parents.sire[i]]);
    result.parents.dam.push_back(number[parents.dam[i]]);
    result.sampling_variance.push_back(pedigree.sampling_variance[i]);
  }
  for (int& animal : animals) animal = number[animal + 1] - 1;
  return result;
}

RelationshipBlock::RelationshipBlock(const linalg::Executor& executor,
                                     const TracedPedigree& pedigree, const std::vector<int>& rows,
                                     const std::vector<int>& columns)
    : executor_(executor) {
  std::vector<int> animals = rows;
  animals.insert(animals.end(), columns.begin(), columns.end());
  const TracedPedigree pruned = prune(pedigree, animals);
  ancestors_ = pruned.animals();
  const auto subset = [&](const std::vector<int>& positions) {
    const SparseRows gather = linalg::selection(positions, ancestors_);
    return Subset{executor.store(gather), executor.store(transpose(gather))};
  };
  rows_ = subset({animals.begin(), animals.begin() + rows.size()});
  columns_ = subset({animals.begin() + rows.size(), animals.end()});

  SparseRows parents(ancestors_);  // T = inverse(I - parents)
  for (std::size_t i = 1; i <= ancestors_; ++i) {
    for (const int parent : {pruned.parents.sire[i], pruned.parents.dam[i]}) {
      if (parent != 0) parents.add(parent - 1, 0.5);
    }
    parents.end_row();
  }
  inheritance_ = std::make_unique<linalg::LevelTriangle>(executor, std::move(parents),
                                                         generation_starts(pruned.parents));
  sampling_variance_ = executor.copy({pruned.sampling_variance.data() + 1, 1, ancestors_, 1});
}

void RelationshipBlock::add_product(double alpha, ConstMatrix x, linalg::Use use, Matrix y) const {
  const bool plain = use == linalg::Use::plain;
  const Matrix all = work_.get(executor_, x.rows, ancestors_);
  (plain ? columns_ : rows_).scatter->multiply(1, x, 0, all);
  inheritance_->solve_transposed(all);
  executor_.scale_columns(all, sampling_variance_.data, all);
  inheritance_->solve(all);
  (plain ? rows_ : columns_).gather->multiply(alpha, all, 1, y);
}

SubsetInverse::SubsetInverse(const linalg::Executor& executor, const linalg::Factoriser& factoriser,
                             const TracedPedigree& pedigree, std::vector<int> animals)
    : executor_(executor) {
  const TracedPedigree pruned = prune(pedigree, animals);
  const SparseRows whole = inverse(executor.context(), pruned.parents, pruned.sampling_variance);
  const std::vector<int> others = linalg::all_but(pruned.animals(), animals);
  const SparseRows a22 = submatrix(whole, animals, animals);
  a22_ = executor.store(a22);
  diagonal_ = diagonal(a22);
  if (others.empty()) return;

  const SparseRows a11 = submatrix(whole, others, others), a21 = submatrix(whole, animals, others);
  a21_ = executor.store(a21);
  a12_ = executor.store(transpose(a21));
  a11_inverse_ = sparse_inverse(executor, factoriser, a11, "The inverse of A");
  const std::vector<double> pivots = diagonal(a11);
  for (std::size_t i = 0; i < animals.size(); ++i) {
    a21.for_row(i, [&](int j, double value) { diagonal_[i] -= value * value / pivots[j]; });
  }
}

void SubsetInverse::add_product(double alpha, ConstMatrix x, Matrix y) const {
  a22_->multiply(alpha, x, 1, y);
  if (!a11_inverse_) return;
  const Matrix right = right_.get(executor_, x.rows, a11_inverse_->size());
  const Matrix solved = solved_.get(executor_, x.rows, a11_inverse_->size());
  a12_->multiply(1, x, 0, right);
  a11_inverse_->apply(right, solved);
  a21_->multiply(-alpha, solved, 1, y);
}

}  // namespace warpbio::pedigree
