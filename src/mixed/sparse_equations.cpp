// Henderson's equations for v_k, where u_k = (I (x) T_k) v_k and T_k T_k' = S_k. With the design W
// of b and the v_k,
//
//   C = W' inverse(R) W + the blocks inverse(K_k) (x) I,
//
// which stays well conditioned as S_k becomes singular (Bates et al. 2015). The traces come from
// the elements of inverse(C) on the pattern of C (Misztal and Perez-Enciso 1993).
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/memory.h"
#include "core/parallel.h"
#include "mixed/equations.h"

namespace warpbio::mixed {
namespace {

// A node is one fixed effect, or all components of one level.
struct Graph {
  std::vector<std::size_t> first_node;  // of each term
  std::vector<int> widths;
  SparseRows edges;
};

const SparsePrecision& precision_of(const RelationshipPointer& relationship) {
  return dynamic_cast<const SparsePrecision&>(*relationship);
}

Graph make_graph(const Context& context, const Model& model, const Relationships& relationships) {
  Graph graph;
  graph.widths.assign(model.x.columns, 1);
  for (const Term& term : model.terms) {
    graph.first_node.push_back(graph.widths.size());
    graph.widths.insert(graph.widths.end(), term.levels, term.width());
  }
  SparseRows by_record(graph.widths.size());
  for (std::size_t r = 0; r < model.records(); ++r) {
    for (std::size_t a = 0; a < model.traits; ++a) {
      model.x.for_row(r * model.traits + a, [&](int column, double) { by_record.add(column, 1); });
    }
    for (std::size_t k = 0; k < model.terms.size(); ++k) {
      const Term& term = model.terms[k];
      for (std::size_t at = r * term.coefficients; at < (r + 1) * term.coefficients; ++at) {
        if (term.level[at] >= 0) by_record.add(graph.first_node[k] + term.level[at], 1);
      }
    }
    by_record.end_row();
  }
  const SparseRows shared = product(context, transpose(by_record), by_record);
  graph.edges = SparseRows(shared.columns);
  std::vector<std::size_t> last_row(shared.columns, shared.columns);
  for (std::size_t node = 0; node < shared.rows(); ++node) {
    const auto link = [&](std::size_t other) {
      if (std::exchange(last_row[other], node) != node) graph.edges.add(other, 1);
    };
    shared.for_row(node, [&](int other, double) { link(other); });
    for (std::size_t k = 0; k < model.terms.size(); ++k) {
      const std::size_t first = graph.first_node[k];
      if (node < first || node >= first + model.terms[k].levels) continue;
      precision_of(relationships[k]).entries().for_row(node - first, [&](int other, double) {
        link(first + other);
      });
    }
    graph.edges.end_row();
  }
  return graph;
}

// The columns of W that one record touches: for each, its equation and its value for each trait. An
// equation may occur twice.
struct RecordDesign {
  std::vector<int> equations;
  std::vector<double> values;
};

class Sparse : public Equations {
 public:
  Sparse(const Context& context, const Model& model, const Relationships& relationships,
         const linalg::Factoriser& factoriser, const Graph& graph, const linalg::Ordering& ordering)
      : context_(context),
        model_(model),
        t_(model.traits),
        relationships_(relationships),
        first_node_(graph.first_node),
        cholesky_(context, factoriser, graph.edges, graph.widths, ordering),
        prior_(cholesky_.entries()) {
    for (std::size_t k = 0; k < model.terms.size(); ++k) {
      const std::size_t d = model.terms[k].width();
      log_determinant_k_ += d * precision_of(relationships[k]).log_determinant();
      for_each_relationship(k, [&](int i, int j, double value) {
        for (std::size_t a = 0; a < d; ++a) prior_[cholesky_.position(i + a, j + a)] = value;
      });
    }
  }

  std::optional<Evaluation> evaluate(const Variances& variances) override {
    residual_.emplace(model_, variances.back());
    roots_.clear();
    for (std::size_t k = 0; k < model_.terms.size(); ++k)
      roots_.push_back(square_root(variances[k]));
    inverse_.clear();
    if (!cholesky_.factorise(coefficients())) return {};

    Evaluation result{{}, {}, log_determinant(cholesky_.factor()) + log_determinant_k_};
    long double residual_part = 0;
    for (std::size_t r = 0; r < model_.records(); ++r)
      residual_part += residual_->log_determinant(r);
    result.log_determinant += residual_part;
    const DenseMatrix solved = solve(linalg::row_view(model_.y));
    for (std::size_t j = 0; j < model_.x.columns; ++j) {
      result.solution.fixed.push_back(solved[cholesky_.first_equation(j)]);
    }
    for (std::size_t k = 0; k < model_.terms.size(); ++k) {
      DenseMatrix v(model_.terms[k].width(), model_.terms[k].levels);
      for (std::size_t level = 0; level < v.columns(); ++level) {
        std::copy_n(solved.data() + equation(k, level), v.rows(), &v(0, level));
      }
      result.solution.values.push_back(roots_[k] * v);
    }
    const DenseMatrix py = residual_->times(linalg::row_view(residuals(model_, result.solution)));
    result.py.assign(py.data(), py.data() + py.size());
    return result;
  }

  std::vector<DenseMatrix> traces() const override {
    std::vector<DenseMatrix> result;
    for (std::size_t k = 0; k < model_.terms.size(); ++k) result.push_back(term_traces(k));
    result.push_back(residual_traces());
    return result;
  }

  // P v = inverse(R) (v - W inverse(C) W' inverse(R) v).
  DenseMatrix project(const DenseMatrix& v) const override {
    const DenseMatrix solved = solve(v.view());
    DenseMatrix left = v;
    for_each_record([&](std::size_t r, const RecordDesign& w) {
      for (std::size_t j = 0; j < w.equations.size(); ++j) {
        for (std::size_t a = 0; a < t_; ++a) {
          for (std::size_t i = 0; i < v.rows(); ++i) {
            left(i, r * t_ + a) -= w.values[j * t_ + a] * solved(i, w.equations[j]);
          }
        }
      }
    });
    return residual_->times(left.view());
  }

  DenseMatrix fixed_covariance() const override {
    std::vector<int> equations;
    for (std::size_t j = 0; j < model_.x.columns; ++j)
      equations.push_back(cholesky_.first_equation(j));
    return cholesky_.inverse_block(equations);
  }

  std::vector<double> prior_variances(std::size_t term) const override {
    std::vector<double>& known = prior_variances_[term];
    if (known.empty()) known = precision_of(relationships_[term]).variances();
    return known;
  }

  DenseMatrix explained_variances(std::size_t term) const override {
    const std::vector<double> prior = prior_variances(term);
    const DenseMatrix& root = roots_[term];
    DenseMatrix result(root.rows(), prior.size());
    for (std::size_t level = 0; level < prior.size(); ++level) {
      const int first = equation(term, level);
      for (std::size_t b = 0; b < root.rows(); ++b) {
        for (std::size_t c = 0; c < root.rows(); ++c) {
          const double explained = (b == c) * prior[level] - inverse(first + b, first + c);
          for (std::size_t a = 0; a < root.rows(); ++a) {
            result(a, level) += root(a, b) * explained * root(a, c);
          }
        }
      }
    }
    return result;
  }

 private:
  int equation(std::size_t term, std::size_t level) const {
    return cholesky_.first_equation(first_node_[term] + level);
  }

  double inverse(int i, int j) const {
    if (inverse_.empty()) inverse_ = cholesky_.inverse_on_pattern();
    return inverse_[cholesky_.position(i, j)];
  }

  // Calls visit(i, j, value) for one triangle of inverse(K), with the levels' first equations.
  template <class Visit>
  void for_each_relationship(std::size_t term, Visit visit) const {
    const SparseRows& entries = precision_of(relationships_[term]).entries();
    for (std::size_t row = 0; row < entries.rows(); ++row) {
      const int j = equation(term, row);
      entries.for_row(row, [&](int column, double value) {
        if (const int i = equation(term, column); i >= j) visit(i, j, value);
      });
    }
  }

  template <class Visit>
  void for_each_record(Visit visit) const {
    RecordDesign w;
    for (std::size_t r = 0; r < model_.records(); ++r) {
      w.equations.clear();
      w.values.clear();
      const auto add_column = [&](int equation) {
        w.equations.push_back(equation);
        w.values.resize(w.values.size() + t_);
        return &w.values[w.values.size() - t_];
      };
      for (std::size_t a = 0; a < t_; ++a) {
        model_.x.for_row(r * t_ + a, [&](int column, double value) {
          add_column(cholesky_.first_equation(column))[a] = value;
        });
      }
      for (std::size_t k = 0; k < model_.terms.size(); ++k) {
        const std::size_t d = model_.terms[k].width();
        int last_level = -1;
        model_.terms[k].for_record(r, [&](int trait, int level, std::size_t component, double z) {
          for (std::size_t b = 0; b < d && level != last_level; ++b)
            add_column(equation(k, level) + b);
          last_level = level;
          double* values = &w.values[w.values.size() - d * t_];
          for (std::size_t b = 0; b < d; ++b) values[b * t_ + trait] += z * roots_[k](component, b);
        });
      }
      visit(r, w);
      if (r % 4096 == 0) context_.monitor->poll();
    }
  }

  // inverse(R) W for one record, laid out as its design.
  void weigh(std::size_t record, const RecordDesign& w, std::vector<double>& weighted) const {
    const DenseMatrix& precision = residual_->of_record(record);
    weighted.assign(w.values.size(), 0);
    for (std::size_t j = 0; j < w.values.size(); j += t_) {
      for (std::size_t a = 0; a < t_; ++a) {
        for (std::size_t b = 0; b < t_; ++b) {
          weighted[j + a] += model_.weight[record] * precision(a, b) * w.values[j + b];
        }
      }
    }
  }

  std::vector<double> coefficients() const {
    std::vector<double> values = prior_, weighted;
    for_each_record([&](std::size_t r, const RecordDesign& w) {
      weigh(r, w, weighted);
      for (std::size_t j = 0; j < w.equations.size(); ++j) {
        for (std::size_t i = 0; i < w.equations.size(); ++i) {
          if (w.equations[i] < w.equations[j]) continue;
          double sum = 0;
          for (std::size_t a = 0; a < t_; ++a) sum += w.values[i * t_ + a] * weighted[j * t_ + a];
          values[cholesky_.position(w.equations[i], w.equations[j])] += sum;
        }
      }
    });
    return values;
  }

  // inverse(C) W' inverse(R) v for each vector.
  DenseMatrix solve(ConstMatrix v) const {
    const DenseMatrix weighted = residual_->times(v);
    DenseMatrix right(v.rows, cholesky_.size());
    for_each_record([&](std::size_t r, const RecordDesign& w) {
      for (std::size_t j = 0; j < w.equations.size(); ++j) {
        for (std::size_t a = 0; a < t_; ++a) {
          for (std::size_t i = 0; i < v.rows; ++i) {
            right(i, w.equations[j]) += w.values[j * t_ + a] * weighted(i, r * t_ + a);
          }
        }
      }
    });
    cholesky_.solve(right.view());
    return right;
  }

  // inverse(T)' (q I - M) inverse(T) for q levels, where M_ab = tr(inverse(K) inverse(C)_ab).
  DenseMatrix term_traces(std::size_t term) const {
    const std::size_t d = model_.terms[term].width();
    std::vector<long double> half(d * d);
    for_each_relationship(term, [&](int i, int j, double value) {
      for (std::size_t b = 0; b < d; ++b) {
        for (std::size_t a = 0; a < d; ++a) {
          half[b * d + a] += (i == j ? 0.5 : 1) * value * inverse(i + a, j + b);
        }
      }
    });
    DenseMatrix middle(d, d);
    for (std::size_t b = 0; b < d; ++b) {
      for (std::size_t a = 0; a < d; ++a) {
        middle(a, b) = (a == b) * model_.terms[term].levels - half[b * d + a] - half[a * d + b];
      }
    }
    const DenseMatrix inverse_root = inverse_of(roots_[term]);
    return transpose(inverse_root) * middle * inverse_root;
  }

  // A record's block of P is inverse(R) - inverse(R) W inverse(C) W' inverse(R).
  DenseMatrix residual_traces() const {
    DenseMatrix result(t_, t_);
    std::vector<double> weighted, row(t_);
    for_each_record([&](std::size_t r, const RecordDesign& w) {
      weigh(r, w, weighted);
      const DenseMatrix& precision = residual_->of_record(r);
      for (std::size_t k = 0; k < result.size(); ++k) result[k] += precision[k];
      for (std::size_t j = 0; j < w.equations.size(); ++j) {
        std::fill(row.begin(), row.end(), 0.0);
        for (std::size_t i = j; i < w.equations.size(); ++i) {
          const double c = (i == j ? 0.5 : 1) * inverse(w.equations[i], w.equations[j]);
          for (std::size_t a = 0; a < t_; ++a) row[a] += c * weighted[i * t_ + a];
        }
        for (std::size_t a = 0; a < t_; ++a) {
          for (std::size_t b = 0; b < t_; ++b) {
            result(a, b) -=
                (row[a] * weighted[j * t_ + b] + row[b] * weighted[j * t_ + a]) / model_.weight[r];
          }
        }
      }
    });
    return result;
  }

  const Context& context_;
  const Model& model_;
  const std::size_t t_;
  const Relationships& relationships_;
  const std::vector<std::size_t> first_node_;
  linalg::SparseCholesky cholesky_;
  std::vector<double> prior_;  // the part of C that the relationships give
  double log_determinant_k_ = 0;
  mutable std::map<std::size_t, std::vector<double>> prior_variances_;

  std::vector<DenseMatrix> roots_;
  std::optional<ResidualPrecision> residual_;
  mutable std::vector<double> inverse_;  // of C, on its pattern
};

bool fits_in_memory(const Context& context, const linalg::Ordering& ordering) {
  try {
    require_host_memory(context, cholesky_bytes(ordering), "");
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::unique_ptr<Equations> sparse_equations(const Context& context, const Model& model,
                                            const Relationships& relationships,
                                            const linalg::Factoriser& factoriser,
                                            double max_flops) {
  const Graph graph = make_graph(context, model, relationships);
  const linalg::Ordering ordering = order_for_cholesky(context, graph.edges, graph.widths);
  if (std::isfinite(max_flops) &&
      !(ordering.flops <= max_flops && fits_in_memory(context, ordering))) {
    return nullptr;
  }
  return std::make_unique<Sparse>(context, model, relationships, factoriser, graph, ordering);
}

}  // namespace warpbio::mixed
