// The linear mixed model y = X b + sum of Z_k u_k + e, with var(u_k) = K_k (x) S_k. A record of
// weight w has the residual covariance R / w, cut down to its observed traits.
//
// Observation r t + a is trait a of record r, where t is the number of traits. Vectors by
// observation hold zeros for the traits that are missing.
#pragma once

#include <cstdint>
#include <map>

#include "mixed/relationship.h"

namespace warpbio::mixed {

struct Term {
  std::size_t levels, coefficients;
  std::vector<int> traits;  // those that it affects
  // For each record and coefficient, the coefficient varying fastest. Level -1 has no effect.
  std::vector<int> level;
  std::vector<double> covariate;

  // The rows of S, its "components": the term's traits for each coefficient in turn.
  std::size_t width() const { return traits.size() * coefficients; }

  // Calls visit(trait, level, component, value) for the elements of Z in one record.
  template <class Visit>
  void for_record(std::size_t record, Visit visit) const {
    for (std::size_t c = 0, at = record * coefficients; c < coefficients; ++c, ++at) {
      for (std::size_t a = 0; a < traits.size() && level[at] >= 0; ++a) {
        visit(traits[a], level[at], c * traits.size() + a, covariate[at]);
      }
    }
  }
};

struct Model {
  std::size_t traits;
  std::vector<double> y;
  std::vector<std::uint64_t> observed;  // a bit for each trait of a record
  std::vector<double> weight;
  SparseRows x;  // of full rank
  std::vector<Term> terms;

  std::size_t records() const { return weight.size(); }
  bool has(std::size_t record, std::size_t trait) const { return observed[record] >> trait & 1; }
  std::size_t observed_values() const;

  // Z' v as a matrix of components x levels; and v += alpha Z u.
  DenseMatrix sum_by_level(std::size_t term, const std::vector<double>& v) const;
  void add_effects(std::size_t term, double alpha, const DenseMatrix& u,
                   std::vector<double>& v) const;
};

// The S_k in order, and then R.
using Variances = std::vector<DenseMatrix>;
using Relationships = std::vector<RelationshipPointer>;

// The inverse of the residuals' covariance.
class ResidualPrecision {
 public:
  ResidualPrecision(const Model& model, const DenseMatrix& r);

  // For a weight of 1, with zeros for the missing traits.
  const DenseMatrix& of_record(std::size_t record) const {
    return by_pattern_.at(model_.observed[record]);
  }
  // Multiplies each vector of a block.
  DenseMatrix times(ConstMatrix v) const;
  // Of the covariance of one record.
  double log_determinant(std::size_t record) const;

 private:
  const Model& model_;
  std::map<std::uint64_t, DenseMatrix> by_pattern_;
  std::map<std::uint64_t, double> log_determinants_;
};

struct Solution {
  std::vector<double> fixed;
  std::vector<DenseMatrix> values;  // of each term, components x levels
};

// y - X b - Z u.
std::vector<double> residuals(const Model& model, const Solution& solution);

// A model with the same likelihood and solutions, in which records that share all their levels are
// rotated so that as few as possible have random effects. Eight records of an animal become their
// mean and seven contrasts.
Model absorb_repeated_records(const Model& model);

}  // namespace warpbio::mixed
