// A "part" is those coefficients of a term that share their levels; the direct and the maternal
// effect are two. For one part, others that have the same levels, such as a permanent environment,
// are absorbed exactly. The rest, and the fixed effects, add to each record's residual variance by
// as much as the other records leave them unknown.
#include <algorithm>

#include "core/parallel.h"
#include "linalg/armadillo.h"
#include "linalg/blas.h"
#include "mixed/reliability.h"

namespace warpbio::mixed {
namespace {

struct Part {
  std::size_t term;
  const Term* design;
  std::vector<std::size_t> coefficients;
  arma::uvec components;
  arma::mat covariance;
  std::vector<int> counts;  // the records of each level

  int level(std::size_t record) const {
    return design->level[record * design->coefficients + coefficients[0]];
  }
  // Traits x components.
  arma::mat incidence(std::size_t record, std::size_t traits) const {
    const std::size_t t = design->traits.size();
    arma::mat z(traits, components.n_elem, arma::fill::zeros);
    for (std::size_t j = 0; j < z.n_cols && level(record) >= 0; ++j) {
      z(design->traits[j % t], j) =
          design->covariate[record * design->coefficients + coefficients[j / t]];
    }
    return z;
  }
};

std::vector<Part> find_parts(const Model& model, const Variances& variances) {
  std::vector<Part> parts;
  for (std::size_t k = 0; k < model.terms.size(); ++k) {
    const Term& term = model.terms[k];
    for (std::size_t c = 0; c < term.coefficients; ++c) {
      bool same = c > 0;
      for (std::size_t at = c; same && at < term.level.size(); at += term.coefficients) {
        same = term.level[at] == term.level[at - 1];
      }
      if (!same) parts.push_back({k, &term, {}, {}, {}, std::vector<int>(term.levels)});
      parts.back().coefficients.push_back(c);
    }
  }
  for (Part& part : parts) {
    const std::size_t t = part.design->traits.size(), d = part.design->width();
    part.components = arma::regspace<arma::uvec>(t * part.coefficients[0],
                                                 t * (part.coefficients.back() + 1) - 1);
    part.covariance =
        arma::mat(variances[part.term].data(), d, d)(part.components, part.components);
    for (std::size_t r = 0; r < model.records(); ++r) {
      if (part.level(r) >= 0) ++part.counts[part.level(r)];
    }
  }
  return parts;
}

// Whether two parts divide the records in the same way.
bool same_levels(const Part& a, const Part& b, std::size_t records) {
  std::vector<int> partner(a.counts.size(), -1);
  for (std::size_t r = 0; r < records; ++r) {
    const int i = a.level(r), j = b.level(r);
    if (i < 0 && j < 0) continue;
    if (i < 0 || j < 0 || a.counts[i] != b.counts[j] || (partner[i] >= 0 && partner[i] != j))
      return false;
    partner[i] = j;
  }
  return true;
}

// For each observation, the fixed effect in which it has the highest leverage, and that leverage.
std::vector<std::pair<double, int>> leverages(const Model& model) {
  std::vector<double> squares(model.x.columns);
  std::vector<std::pair<double, int>> result(model.y.size(), {0, -1});
  const auto weight = [&](std::size_t i) { return model.weight[i / model.traits]; };
  for (std::size_t i = 0; i < result.size(); ++i) {
    model.x.for_row(i, [&](int j, double x) { squares[j] += weight(i) * x * x; });
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    model.x.for_row(i, [&](int j, double x) {
      result[i] = std::max(result[i], {weight(i) * x * x / squares[j], j});
    });
  }
  return result;
}

class PartInformation {
 public:
  PartInformation(const Model& model, const Variances& variances, const std::vector<Part>& parts,
                  const Part& own)
      : model_(model),
        residual_(variances.back().data(), model.traits, model.traits),
        leverages_(leverages(model)),
        absorbed_{&own} {
    for (const Part& other : parts) {
      if (&other == &own) continue;
      (same_levels(own, other, model.records()) ? absorbed_ : crossed_).push_back(&other);
    }
    for (const Part* part : absorbed_) size_ += part->components.n_elem;
  }

  // M_aa - M_ab inverse(M_bb + inverse(S_b)) M_ba, where b stands for the absorbed parts.
  arma::mat of_level(const int* begin, const int* end) const {
    arma::mat m(size_, size_, arma::fill::zeros);
    for (const int* record = begin; record < end; ++record) add_record(*record, m);
    for (std::size_t k = absorbed_.size() - 1; k > 0; --k) {
      const arma::mat& s = absorbed_[k]->covariance;
      const arma::span a(0, m.n_rows - s.n_rows - 1), b(m.n_rows - s.n_rows, m.n_rows - 1);
      const arma::mat error = s * arma::inv(arma::eye(arma::size(s)) + m(b, b) * s);
      m = arma::mat(m(a, a) - m(a, b) * error * m(b, a));
    }
    return m;
  }

 private:
  void add_record(std::size_t r, arma::mat& m) const {
    const std::size_t t = model_.traits;
    arma::mat noise = residual_ / model_.weight[r], z(t, 0);
    arma::vec total = noise.diag();
    for (const auto* parts : {&absorbed_, &crossed_}) {
      for (const Part* part : *parts) {
        const arma::mat incidence = part->incidence(r, t);
        total += arma::sum((incidence * part->covariance) % incidence, 1);
        if (parts == &absorbed_) z = arma::join_rows(z, incidence);
      }
    }
    for (const Part* part : crossed_) {
      if (part->level(r) < 0) continue;
      const arma::mat incidence = part->incidence(r, t);
      const arma::mat variance = incidence * part->covariance * incidence.t();
      const arma::vec others = (part->counts[part->level(r)] - 1) * variance.diag();
      const arma::vec unknown = arma::sqrt(1 - others / (others + total - variance.diag()));
      noise += variance % (unknown * unknown.t());
    }
    for (std::size_t a = 0; a < t; ++a) {
      const double h = std::min(leverages_[r * t + a].first, 1 - 1e-6);
      noise(a, a) += total[a] * h / (1 - h);
      if (model_.has(r, a)) continue;
      z.row(a).zeros();
      noise.row(a).zeros();
      noise.col(a).zeros();
      noise(a, a) = 1;
    }
    m += z.t() * arma::inv(noise, arma::inv_opts::tiny) * z;
  }

  const Model& model_;
  const arma::mat residual_;
  const std::vector<std::pair<double, int>> leverages_;
  std::vector<const Part*> absorbed_, crossed_;  // the first begins with the part itself
  std::size_t size_ = 0;
};

}  // namespace

double share_between_classes(const Model& model, const std::vector<double>& values) {
  const std::vector<std::pair<double, int>> classes = leverages(model);
  std::vector<arma::running_stat<double>> within(model.x.columns);
  arma::running_stat<double> all;
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const double value = values[i / model.traits];
    if (classes[i].second < 0 || std::isnan(value)) continue;
    within[classes[i].second](value);
    all(value);
  }
  double squares = 0;
  for (const arma::running_stat<double>& one : within) squares += one.var(1) * one.count();
  return all.var(1) > 0 ? 1 - squares / (all.var(1) * all.count()) : 0;
}

DenseMatrix record_information(const Context& context, const Model& model,
                               const Variances& variances, std::size_t term) {
  const std::size_t d = model.terms[term].width(), levels = model.terms[term].levels;
  DenseMatrix result(d * d, levels);
  const std::vector<Part> parts = find_parts(model, variances);
  const linalg::BlasThreads serial(1);
  for (const Part& part : parts) {
    if (part.term != term) continue;
    SparseRows level_of(levels);
    for (std::size_t r = 0; r < model.records(); ++r) {
      if (part.level(r) >= 0) level_of.add(part.level(r), 1);
      level_of.end_row();
    }
    const SparseRows records = transpose(level_of);
    const PartInformation information(model, variances, parts, part);
    parallel_ranges(context, levels, 1024, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t level = begin; level < end; ++level) {
        const int* first = records.indices.data() + records.starts[level];
        arma::mat(&result(0, level), d, d, false, true)(part.components, part.components) =
            information.of_level(first, first + records.length(level));
      }
    });
  }
  return result;
}

}  // namespace warpbio::mixed
