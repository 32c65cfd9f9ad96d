#include "mixed/reliability.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "linalg/armadillo.h"
#include "linalg/blas.h"
#include "mixed/low_rank.h"

namespace warpbio::mixed {
namespace {

// A root T of S for which T' (the mean information) T is diagonal. The components v of u = T v are
// then independent given records that all have the same traits, and nearly so otherwise.
arma::mat canonical_root(const DenseMatrix& s, const DenseMatrix& information) {
  const std::size_t d = s.rows();
  const arma::mat root(square_root(s).data(), d, d);
  arma::mat total(d, d, arma::fill::zeros), vectors;
  for (std::size_t i = 0; i < information.size(); ++i) total[i % (d * d)] += information[i];
  arma::vec values;
  arma::eig_sym(values, vectors, arma::symmatl(root.t() * total * root));
  return root * vectors;
}

// Calls body(level, its square matrix in `table`).
template <class Body>
void for_each_block(const Context& context, DenseMatrix& table, std::size_t d, Body body) {
  const linalg::BlasThreads serial(1);
  parallel_ranges(context, table.columns(), 4096, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t level = begin; level < end; ++level) {
      arma::mat block(&table(0, level), d, d, false, true);
      body(level, block);
    }
  });
}

// The information on one canonical component.
DenseMatrix component(const DenseMatrix& information, std::size_t d, std::size_t a) {
  return DenseMatrix(information.view().block(a * d + a, 0, 1, information.columns()));
}

// For each canonical component and level, the precision that the genotypes add.
class GenomicGain {
 public:
  GenomicGain(const Executor& executor, const Structure& structure, const FamilyMessages* families,
              const DenseMatrix& information, std::size_t d)
      : genotyped_(families ? structure.genotyped : linalg::all_but(information.columns())),
        families_(families),
        gains_(d, information.columns()) {
    std::vector<std::vector<double>> weights(d);
    for (std::size_t a = 0; a < d; ++a) {
      DenseMatrix own = component(information, d, a);
      if (families) own = families->from_descendants(own, genotyped_);
      for (const int animal : genotyped_) weights[a].push_back(std::max(own[animal], 0.0));
    }
    std::vector<std::vector<double>> errors =
        error_variances(executor, *structure.genomic, weights);
    for (std::size_t a = 0; a < d; ++a) {
      for (std::size_t k = 0; k < genotyped_.size(); ++k) {
        const double prior = structure.genomic->variances[k];
        errors[a][k] = prior > 0 ? errors[a][k] / prior : 1;
        if (!families) gains_(a, k) = 1 / errors[a][k] - 1 - weights[a][k];
      }
      if (families) spread(a, component(information, d, a), weights[a], errors[a]);
    }
  }

  double operator()(std::size_t a, std::size_t level) const { return gains_(a, level); }

 private:
  void spread(std::size_t a, const DenseMatrix& information, const std::vector<double>& weights,
              const std::vector<double>& with_g) {
    DenseMatrix on_genotyped(1, information.columns());
    for (std::size_t k = 0; k < genotyped_.size(); ++k) on_genotyped[genotyped_[k]] = weights[k];
    const DenseMatrix with_a22 = families_->errors(on_genotyped);
    const DenseMatrix before = families_->errors(information);
    std::vector<double> targets(information.columns(), NAN);
    for (std::size_t k = 0; k < genotyped_.size(); ++k) {
      const int i = genotyped_[k];
      targets[i] = 1 / std::max(1 / before[i] + 1 / with_g[k] - 1 / with_a22[i], 1.0);
    }
    const DenseMatrix after = families_->errors_given(information, targets);
    for (std::size_t i = 0; i < after.size(); ++i) gains_(a, i) = 1 / after[i] - 1 / before[i];
  }

  const std::vector<int> genotyped_;
  const FamilyMessages* families_;
  DenseMatrix gains_;
};

// For each animal, the variance that it shares with the mean of the recorded animals, (A z)^2 / z'
// A z, times the degree to which the fixed effects tell the generations apart.
std::vector<double> drift_shares(const Context& context, const Model& model, const Term& term,
                                 const TracedPedigree& pedigree) {
  const std::vector<std::size_t> starts = pedigree::generation_starts(pedigree.parents);
  std::vector<double> generations(model.records(), NAN), z(term.levels), shares(term.levels);
  for (std::size_t r = 0; r < model.records(); ++r) {
    const int level = term.level[r * term.coefficients];
    if (level < 0) continue;
    z[level] = 1;
    generations[r] = std::upper_bound(starts.begin(), starts.end(), level) - starts.begin();
  }
  const auto cpu = make_executor(context, Backend::cpu);
  const std::vector<int> all = linalg::all_but(term.levels);
  pedigree::RelationshipBlock(*cpu, pedigree, all, all)
      .add_product(1, linalg::row_view(z), Use::plain, linalg::row_view(shares));
  const double factor = share_between_classes(model, generations) /
                        std::max(cpu->dot(z.data(), shares.data(), z.size()), 1.0);
  for (double& share : shares) share *= factor * share;
  return shares;
}

}  // namespace

DenseMatrix approximate_reliabilities(const Executor& executor, const Model& model,
                                      const Variances& variances, std::size_t term,
                                      const Relationship& relationship) {
  const Context& context = executor.context();
  const Structure structure = relationship.structure();
  if (!structure.independent && !structure.pedigree && !structure.genomic) return {};
  const std::size_t d = model.terms[term].width();
  DenseMatrix information = record_information(context, model, variances, term);
  const arma::mat root = canonical_root(variances[term], information);
  for_each_block(context, information, d, [&](std::size_t, arma::mat& block) {
    block = arma::mat(root.t() * block * root);
  });

  std::optional<FamilyMessages> families;
  if (structure.pedigree) families.emplace(context, structure.pedigree->parents);
  std::optional<GenomicGain> gain;
  if (structure.genomic)
    gain.emplace(executor, structure, families ? &*families : nullptr, information, d);
  DenseMatrix errors = families ? families->errors(information) : std::move(information);

  std::vector<double> drift(errors.columns());
  if (families) drift = drift_shares(context, model, model.terms[term], *structure.pedigree);
  for (const int animal : structure.genotyped) drift[animal] = 0;  // step 3 allows for the mean

  DenseMatrix result(d, errors.columns());
  for_each_block(context, errors, d, [&](std::size_t level, arma::mat& block) {
    if (!families) block = arma::mat(arma::inv(arma::eye(d, d) + block));
    for (std::size_t a = 0; a < d && gain; ++a) {
      // By the Sherman-Morrison formula. A loss may at most halve the precision.
      const double added = std::max((*gain)(a, level), -0.5 / block(a, a));
      block -= arma::mat(block.col(a) * block.row(a) * (added / (1 + added * block(a, a))));
    }
    const arma::vec error = arma::sum((root * block) % root, 1);
    for (std::size_t a = 0; a < d; ++a) {
      const double prior = variances[term](a, a);
      result(a, level) =
          prior > 0 ? std::clamp((1 - error[a] / prior) * (1 - drift[level]), 0.0, 1.0) : 0;
    }
  });
  return result;
}

}  // namespace warpbio::mixed
