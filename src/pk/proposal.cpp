#include "pk/proposal.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/parallel.h"
#include "linalg/armadillo.h"
#include "ode/sets.h"

namespace warpbio::pk {
namespace {

// Finds each subject's mode of log p(y | eta) - eta' inverse(Omega) eta / 2, by Fisher scoring with
// backtracking. All subjects step together: a round solves each at its trial point and, for forward
// differences, at one point beside it for each eta.
class ModeSearch {
 public:
  ModeSearch(const Context& context, Engine& engine, const std::vector<double>& thetas,
             const double* omega, double* etas, double* covariances)
      : context_(context),
        engine_(engine),
        study_(engine.study()),
        n_(study_.program.shape.effects - static_cast<int>(thetas.size())),
        points_(n_ + 1),
        block_size_(points_ * (n_ + study_.program.shape.terms)),
        etas_(etas),
        covariances_(covariances),
        searches_(study_.subjects(), Search{arma::zeros(n_)}),
        blocks_(block_size_ * study_.subjects()),
        predictions_(2 * points_ * study_.first_slot.back()),
        outcomes_(points_ * study_.subjects()),
        solves_{thetas,
                std::vector<int>(thetas.size(), -1),
                n_ + 1,
                n_,
                blocks_.data(),
                outcomes_.data(),
                predictions_.data()} {
    const arma::mat prior(omega, n_, n_);
    if (!invert(precision_, prior)) fail("input", "Omega is not positive definite.");
    spacing_ = kSpacing * arma::sqrt(prior.diag());
    for (int j = 0; j < n_; ++j) {
      solves_.fixed.push_back(0);
      solves_.source.push_back(j);
    }
    for (std::size_t i = 0; i < searches_.size(); ++i) {
      std::copy_n(omega, n_ * n_, covariances + i * n_ * n_);
      write_points(i);
    }
  }

  // LAPACK is called from this thread alone, since not every build of it can be called from
  // several.
  void run() {
    const auto done = [](const Search& search) { return search.done; };
    for (int round = 0; round < kMostRounds; ++round) {
      engine_.solve(context_, solves_);
      parallel_ranges(context_, searches_.size(), 64, [&](std::size_t begin, std::size_t end, int) {
        for (std::size_t i = begin; i < end; ++i) {
          if (!searches_[i].done) searches_[i].information = information(i);
        }
      });
      for (std::size_t i = 0; i < searches_.size(); ++i) {
        if (!searches_[i].done) update(i);
        context_.monitor->poll();
      }
      if (std::all_of(searches_.begin(), searches_.end(), done)) return;
    }
  }

 private:
  static constexpr int kMostRounds = 60;
  static constexpr double kSpacing = 1e-3;     // of the differences, in prior SDs
  static constexpr double kLongestStep = 1.5;  // in prior SDs
  static constexpr double kLeastStep = 0.15;   // in posterior SDs; sampling corrects the rest
  static constexpr double kBacktrack = 0.3;    // what is kept of a step that does not gain

  struct Search {
    arma::vec step;           // from the best point to the trial point
    arma::mat information{};  // at the trial point
    double best = -HUGE_VAL;  // the log posterior at the best point
    double length = 0;        // of the step, in posterior SDs
    bool done = false;
  };

  static bool invert(arma::mat& inverse, const arma::mat& matrix) {
    arma::mat factor;
    if (!matrix.is_finite() || !arma::chol(factor, arma::symmatl(matrix))) return false;
    if (!arma::inv(inverse, arma::trimatu(factor))) return false;
    inverse = inverse * inverse.t();
    return true;
  }

  void write_points(std::size_t subject) {
    double* block = &blocks_[subject * block_size_];
    for (int j = 0; j < n_; ++j) {
      std::fill_n(block + j * points_, points_,
                  etas_[subject * n_ + j] + searches_[subject].step[j]);
      block[j * points_ + 1 + j] += spacing_[j];
    }
  }

  // Moves to the trial point if it is better, and sets the next.
  void update(std::size_t subject) {
    Search& search = searches_[subject];
    double* eta = etas_ + subject * n_;
    const double* log_likelihood = &blocks_[subject * block_size_ + n_ * points_];
    const arma::vec trial = arma::vec(eta, n_) + search.step, prior_slope = precision_ * trial;
    const arma::vec gradient =
        (arma::vec(log_likelihood + 1, n_) - log_likelihood[0]) / spacing_ - prior_slope;
    const double log_posterior = log_likelihood[0] - arma::dot(prior_slope, trial) / 2;
    double kept = kBacktrack;
    arma::mat covariance;
    if (log_posterior > search.best && gradient.is_finite() &&
        invert(covariance, search.information)) {
      std::copy(trial.begin(), trial.end(), eta);
      std::copy(covariance.begin(), covariance.end(), covariances_ + subject * n_ * n_);
      search.best = log_posterior;
      search.step = covariance * gradient;
      search.length = std::sqrt(arma::dot(search.step, gradient));
      const double prior_length = std::sqrt(arma::dot(search.step, precision_ * search.step));
      kept = std::min(1.0, kLongestStep / prior_length);
    }
    search.step *= kept;
    search.length *= kept;
    search.done = !(search.length > kLeastStep);
    write_points(subject);
  }

  // The lower triangle of inverse(Omega) + the sum over observations of a a' + (1 + r^2) b b',
  // where a and b are the gradients of the prediction and of the SD, and r the residual, all over
  // the SD. Fisher's information has 2 for 1 + r^2, which here grows as the observed information
  // does.
  arma::mat information(std::size_t subject) const {
    arma::mat sum = precision_;
    arma::vec a(n_), b(n_);
    for (int i = study_.first_record[subject]; i < study_.first_record[subject + 1]; ++i) {
      const Record& record = study_.records[i];
      if (record.action != kObserve || record.weight <= 0) continue;
      const double *f = &predictions_[2 * points_ * record.slot], *sd = f + points_;
      const double r = (std::clamp(f[0], record.lower, record.upper) - f[0]) / sd[0];
      const double margin = std::min(f[0] - record.lower, record.upper - f[0]) / sd[0];
      if (!std::isfinite(r) || margin > 1) continue;  // well inside a censored range
      for (int j = 0; j < n_; ++j) {
        a[j] = (f[1 + j] - f[0]) / (sd[0] * spacing_[j]);
        b[j] = (sd[1 + j] - sd[0]) / (sd[0] * spacing_[j]);
        for (int k = 0; k <= j; ++k) sum.at(j, k) += a[j] * a[k] + (1 + r * r) * b[j] * b[k];
      }
    }
    return sum;
  }

  const Context& context_;
  Engine& engine_;
  const Study& study_;
  int n_;
  std::size_t points_, block_size_;
  double *etas_, *covariances_;
  arma::mat precision_;
  arma::vec spacing_;
  std::vector<Search> searches_;
  std::vector<double> blocks_, predictions_;
  std::vector<Outcome> outcomes_;
  Solves solves_;
};

}  // namespace

std::vector<u32> sobol_points(int dimensions, int length) {
  if (dimensions > sobol::kMostDimensions) {
    fail("input", "At most ", sobol::kMostDimensions, " random effects can be sampled.");
  }
  std::vector<u32> points;
  points.reserve(std::size_t{1} * dimensions * length);
  for (const sobol::Directions& directions : ode::sobol_directions(dimensions)) {
    u32 coordinate = 0;
    for (int k = 0; k < length; ++k) {
      if (k > 0) coordinate = directions.at(k, coordinate);
      points.push_back(reverse_bits(coordinate << (32 - sobol::kBits)));
    }
  }
  return points;
}

// Armadillo stores by columns, so its upper factor is the lower one by rows.
void pack_normal(int n, const double* mean, const double* covariance, double inflation,
                 double* out) {
  constexpr double kLeastVariance = 1e-12;
  const arma::mat inflated = inflation * arma::symmatu(arma::mat(covariance, n, n));
  arma::mat factor, inverse;
  if (!inflated.is_finite() || !arma::chol(factor, inflated) ||
      !arma::inv(inverse, arma::trimatu(factor))) {
    factor = inverse = arma::zeros(n, n);
    for (int i = 0; i < n; ++i) {
      factor(i, i) = std::sqrt(std::fmax(inflated(i, i), inflation * kLeastVariance));
      inverse(i, i) = 1 / factor(i, i);
    }
  }
  out = std::copy_n(mean, n, out);
  out = std::copy(factor.begin(), factor.end(), out);
  out = std::copy(inverse.begin(), inverse.end(), out);
  *out = arma::accu(arma::log(factor.diag()));
}

void find_modes(const Context& context, Engine& engine, const std::vector<double>& thetas,
                const double* omega, double* etas, double* covariances) {
  ModeSearch(context, engine, thetas, omega, etas, covariances).run();
}

}  // namespace warpbio::pk
