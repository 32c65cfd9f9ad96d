#include "pk/proposal.h"

#include <gsl/gsl_qrng.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/parallel.h"

namespace warpbio::pk {
namespace {

using Values = std::vector<double>;

// GSL's would report a matrix that is not positive definite through its process-wide handler.
bool cholesky(int n, const double* matrix, double* factor) {
  std::fill_n(factor, n * n, 0.0);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j <= i; ++j) {
      double rest = matrix[i * n + j];
      for (int k = 0; k < j; ++k) rest -= factor[i * n + k] * factor[j * n + k];
      if (i == j && !(rest > 0 && std::isfinite(rest))) return false;
      factor[i * n + j] = i == j ? std::sqrt(rest) : rest / factor[j * n + j];
    }
  }
  return true;
}

void invert_lower(int n, const double* factor, double* inverse) {
  std::fill_n(inverse, n * n, 0.0);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j <= i; ++j) {
      double rest = i == j;
      for (int k = j; k < i; ++k) rest -= factor[i * n + k] * inverse[k * n + j];
      inverse[i * n + j] = rest / factor[i * n + i];
    }
  }
}

// Leaves `inverse` alone if the matrix is not positive definite.
bool invert(int n, const double* matrix, double* inverse) {
  Values factor(n * n), root(n * n);
  if (!cholesky(n, matrix, factor.data())) return false;
  invert_lower(n, factor.data(), root.data());
  std::fill_n(inverse, n * n, 0.0);
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n * n; ++i) inverse[i] += root[k * n + i / n] * root[k * n + i % n];
  }
  return true;
}

Values times(int n, const double* matrix, const double* x) {
  Values product(n);
  for (int i = 0; i < n; ++i) product[i] = std::inner_product(x, x + n, matrix + i * n, 0.0);
  return product;
}

double dot(const Values& a, const double* b) {
  return std::inner_product(a.begin(), a.end(), b, 0.0);
}

// Fisher scoring with step halving. All subjects step together: a round solves each at its trial
// point and at one point beside it for each eta.
class ModeSearch {
 public:
  ModeSearch(const Context& context, Engine& engine, const Values& thetas, const double* omega,
             double* etas, double* covariances)
      : context_(context),
        engine_(engine),
        study_(engine.study()),
        n_(study_.program.shape.effects - static_cast<int>(thetas.size())),
        width_(n_ + 1),
        block_size_(width_ * (n_ + study_.program.shape.terms)),
        etas_(etas),
        covariances_(covariances),
        precision_(n_ * n_),
        searches_(study_.subjects(), Search{Values(n_)}),
        blocks_(block_size_ * study_.subjects()),
        predictions_(2 * width_ * study_.first_slot.back()),
        outcomes_(width_ * study_.subjects()),
        solves_{thetas,
                std::vector<int>(thetas.size(), -1),
                n_ + 1,
                n_,
                blocks_.data(),
                outcomes_.data(),
                predictions_.data()} {
    if (!invert(n_, omega, precision_.data())) fail("input", "Omega is not positive definite.");
    for (int j = 0; j < n_; ++j) {
      solves_.fixed.push_back(0);
      solves_.source.push_back(j);
      spacing_.push_back(kSpacing * std::sqrt(omega[j * n_ + j]));
    }
    for (std::size_t i = 0; i < searches_.size(); ++i) {
      std::copy_n(omega, n_ * n_, covariances + i * n_ * n_);
      place(i);
    }
  }

  void run() {
    const auto done = [](const Search& search) { return search.done; };
    for (int round = 0; round < kMostRounds; ++round) {
      engine_.solve(context_, solves_);
      parallel_ranges(context_, searches_.size(), 64, [&](std::size_t begin, std::size_t end, int) {
        for (std::size_t i = begin; i < end; ++i) update(i);
      });
      if (std::all_of(searches_.begin(), searches_.end(), done)) return;
    }
  }

 private:
  static constexpr int kMostRounds = 60;
  static constexpr double kSpacing = 1e-3;     // in prior SDs
  static constexpr double kLongestStep = 1.5;  // likewise
  static constexpr double kLeastStep = 0.15;   // in posterior SDs; sampling corrects the rest

  struct Search {
    Values step;
    double best = -HUGE_VAL, length = 0;
    bool done = false;
  };

  void place(std::size_t subject) {
    double* block = &blocks_[subject * block_size_];
    for (int j = 0; j < n_; ++j) {
      std::fill_n(block + j * width_, width_, etas_[subject * n_ + j] + searches_[subject].step[j]);
      block[j * width_ + 1 + j] += spacing_[j];
    }
  }

  void update(std::size_t subject) {
    Search& search = searches_[subject];
    if (search.done) return;
    double* eta = etas_ + subject * n_;
    const double* likelihood = &blocks_[subject * block_size_ + n_ * width_];
    Values trial(n_), slope(n_);
    for (int j = 0; j < n_; ++j) trial[j] = eta[j] + search.step[j];
    const Values pull = times(n_, precision_.data(), trial.data());
    for (int j = 0; j < n_; ++j)
      slope[j] = (likelihood[1 + j] - likelihood[0]) / spacing_[j] - pull[j];
    const double value = likelihood[0] - dot(pull, trial.data()) / 2;
    double* covariance = covariances_ + subject * n_ * n_;
    double shrink = 0.3;
    if (value > search.best && std::isfinite(dot(slope, slope.data())) &&
        invert(n_, information(subject).data(), covariance)) {
      std::copy(trial.begin(), trial.end(), eta);
      search.best = value;
      search.step = times(n_, covariance, slope.data());
      search.length = std::sqrt(dot(search.step, slope.data()));
      const double* step = search.step.data();
      shrink =
          std::min(1.0, kLongestStep / std::sqrt(dot(times(n_, precision_.data(), step), step)));
    }
    for (double& part : search.step) part *= shrink;
    search.length *= shrink;
    search.done = !(search.length > kLeastStep);
    place(subject);
  }

  // The SD's part grows with the squared residual, as its observed information does.
  Values information(std::size_t subject) const {
    Values sum = precision_, mean(n_), spread(n_);
    for (int r = study_.first_record[subject]; r < study_.first_record[subject + 1]; ++r) {
      const Record& record = study_.records[r];
      if (record.action != kObserve || record.weight <= 0) continue;
      const double *f = &predictions_[2 * width_ * record.slot], *sd = f + width_;
      const double residual = (std::clamp(f[0], record.lower, record.upper) - f[0]) / sd[0];
      const double margin = std::min(f[0] - record.lower, record.upper - f[0]) / sd[0];
      if (!std::isfinite(residual) || margin > 1) continue;  // well inside a censored range
      for (int j = 0; j < n_; ++j) {
        mean[j] = (f[1 + j] - f[0]) / (sd[0] * spacing_[j]);
        spread[j] = (sd[1 + j] - sd[0]) / (sd[0] * spacing_[j]);
      }
      for (int j = 0; j < n_; ++j) {
        for (int k = 0; k <= j; ++k) {
          sum[j * n_ + k] += mean[j] * mean[k] + (1 + residual * residual) * spread[j] * spread[k];
        }
      }
    }
    return sum;
  }

  const Context& context_;
  Engine& engine_;
  const Study& study_;
  int n_;
  std::size_t width_, block_size_;
  double *etas_, *covariances_;
  Values precision_, spacing_;
  std::vector<Search> searches_;
  Values blocks_, predictions_;
  std::vector<Outcome> outcomes_;
  Solves solves_;
};

}  // namespace

// GSL leaves out the sequence's first point, the origin.
std::vector<u32> sobol_points(int dimensions, int length) {
  std::vector<u32> points(std::size_t{1} * dimensions * length);
  if (dimensions == 0) return points;
  if (dimensions > static_cast<int>(gsl_qrng_sobol->max_dimension)) {
    fail("input", "At most ", gsl_qrng_sobol->max_dimension, " random effects can be sampled.");
  }
  const std::unique_ptr<gsl_qrng, void (*)(gsl_qrng*)> sequence(
      gsl_qrng_alloc(gsl_qrng_sobol, dimensions), gsl_qrng_free);
  if (!sequence) throw std::bad_alloc();
  Values point(dimensions);
  for (int k = 1; k < length; ++k) {
    gsl_qrng_get(sequence.get(), point.data());
    for (int j = 0; j < dimensions; ++j)
      points[j * length + k] = reverse_bits(u32(point[j] * 0x1p32));
  }
  return points;
}

void pack_normal(int n, const double* mean, const double* covariance, double inflation,
                 double* out) {
  double *factor = out + n, *inverse = factor + n * n, &log_determinant = inverse[n * n];
  std::copy_n(mean, n, out);
  if (!cholesky(n, covariance, factor)) {
    std::fill_n(factor, n * n, 0.0);
    for (int i = 0; i < n * n; i += n + 1) factor[i] = std::sqrt(std::fmax(covariance[i], 1e-12));
  }
  for (int i = 0; i < n * n; ++i) factor[i] *= std::sqrt(inflation);
  invert_lower(n, factor, inverse);
  log_determinant = 0;
  for (int i = 0; i < n; ++i) log_determinant += std::log(factor[i * n + i]);
}

void find_modes(const Context& context, Engine& engine, const std::vector<double>& thetas,
                const double* omega, double* etas, double* covariances) {
  ModeSearch(context, engine, thetas, omega, etas, covariances).run();
}

}  // namespace warpbio::pk
