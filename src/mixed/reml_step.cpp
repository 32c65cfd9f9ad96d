// The quadratic model is concave and the constraints are convex, so a barrier method finds the step
// (Boyd and Vandenberghe 2004, chapter 11). Unlike a step in Cholesky factors, it is Newton's step
// wherever that is feasible, and it converges as fast on the boundary as inside.
#include "linalg/armadillo.h"
#include "mixed/reml.h"

namespace warpbio::mixed {
namespace {

class Barrier {
 public:
  Barrier(const std::vector<Parameter>& parameters, const Variances& slack)
      : parameters_(parameters) {
    for (const DenseMatrix& s : slack) slack_.emplace_back(s.data(), s.rows(), s.columns());
  }

  // Moves to slack + step. False if a matrix is then not positive definite.
  bool move_to(const arma::vec& step) {
    inverses_ = slack_;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const Parameter& p = parameters_[i];
      inverses_[p.matrix](p.row, p.column) += step[i];
    }
    for (arma::mat& s : inverses_) {
      arma::mat factor;
      if (!arma::chol(factor, arma::symmatl(s)) || !arma::inv(s, arma::trimatu(factor)))
        return false;
      s = s * s.t();
    }
    return true;
  }

  // Adds `weight` times the gradient of the sum of the log determinants, and its negative Hessian.
  void add_derivatives(double weight, arma::vec& gradient, arma::mat& curvature) const {
    const auto copies = [](const Parameter& p) { return p.row == p.column ? 1.0 : 2.0; };
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const Parameter& p = parameters_[i];
      const arma::mat& w = inverses_[p.matrix];
      gradient[i] += weight * copies(p) * w(p.row, p.column);
      for (std::size_t j = 0; j < parameters_.size(); ++j) {
        const Parameter& q = parameters_[j];
        if (q.matrix != p.matrix) continue;
        curvature(i, j) +=
            weight * copies(p) * copies(q) / 2 *
            (w(p.row, q.row) * w(p.column, q.column) + w(p.row, q.column) * w(p.column, q.row));
      }
    }
  }

 private:
  const std::vector<Parameter>& parameters_;
  std::vector<arma::mat> slack_, inverses_;
};

// Zero if `a` is not positive definite.
arma::vec solve_positive(const arma::mat& a, const arma::vec& b) {
  arma::mat factor;
  arma::vec half, x;
  const auto fast = arma::solve_opts::fast;
  const bool solved = arma::chol(factor, arma::symmatl(a + 1e-14 * arma::diagmat(a))) &&
                      arma::solve(half, arma::trimatl(factor.t()), b, fast) &&
                      arma::solve(x, arma::trimatu(factor), half, fast);
  return solved ? x : arma::vec(b.n_elem, arma::fill::zeros);
}

}  // namespace

std::pair<std::vector<double>, bool> constrained_step(const std::vector<double>& gradient,
                                                      const DenseMatrix& curvature,
                                                      const std::vector<Parameter>& parameters,
                                                      const Variances& slack) {
  const arma::vec g(gradient);
  const arma::mat h(curvature.data(), g.n_elem, g.n_elem);
  Barrier barrier(parameters, slack);
  arma::vec step = solve_positive(h, g);
  if (barrier.move_to(step)) return {{step.begin(), step.end()}, false};

  for (std::size_t i = 0; i < parameters.size(); ++i) {
    step[i] = parameters[i].row == parameters[i].column ? 1e-2 : 0;
  }
  if (!barrier.move_to(step)) return {std::vector<double>(g.n_elem), true};
  const double size = std::max(1.0, arma::norm(g, "inf"));
  for (double weight = size; weight > 5e-12 * size; weight /= 10) {
    for (int iteration = 0; iteration < 100; ++iteration) {
      arma::vec slope = g - h * step;
      arma::mat hessian = h;
      barrier.add_derivatives(weight, slope, hessian);
      arma::vec newton = solve_positive(hessian, slope);
      const double decrement = std::sqrt(std::max(arma::dot(newton, slope), 0.0) / weight);
      if (decrement > 0.25) newton /= 1 + decrement;
      while (!barrier.move_to(step + newton)) newton /= 2;
      step += newton;
      if (decrement < 1e-2) break;
    }
  }
  return {{step.begin(), step.end()}, true};
}

}  // namespace warpbio::mixed
