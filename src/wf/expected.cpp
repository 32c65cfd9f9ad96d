#include "wf/expected.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace warpbio::wf {
namespace {

// Beyond this total sample size, the 31 digits of the moments no longer leave 6 in the spectrum.
constexpr int kMostMoments = 140;

bool moments_suffice(const std::vector<int>& sample) {
  return std::accumulate(sample.begin(), sample.end(), 0.0) <= kMostMoments;
}

int most_at_once(const Parameters& model) {
  int most = 0;
  for (int t = 0; t < static_cast<int>(model.chromosomes.rows); ++t) {
    int count = 0;
    for (int p = 0; p < model.populations; ++p) count += model.chromosomes(t, p) > 0;
    most = std::max(most, count);
  }
  return most;
}

// The same model with only as many columns as populations exist at once: a population takes over
// the column of one that has ended. Those of the last generation keep their order.
class CompactModel {
 public:
  explicit CompactModel(const Parameters& model)
      : parameters(model),
        model_(model),
        columns_(most_at_once(model)),
        rows_(model.generations + std::size_t{1}),
        owners_(rows_ * columns_, kNobody) {
    assign_columns();
    parameters.populations = columns_;
    parameters.chromosomes = gather(model.chromosomes, chromosomes_);
    parameters.curve = gather(model.curve, curve_);
    parameters.mutation = gather(model.mutation, rates_[0]);
    parameters.heterozygote = gather(model.heterozygote, rates_[1]);
    parameters.homozygote = gather(model.homozygote, rates_[2]);
    parameters.inbreeding = gather(model.inbreeding, rates_[3]);
    gather_migration();
  }
  CompactModel(const CompactModel&) = delete;

  std::vector<int> sample_of(const std::vector<int>& sample) const {
    std::vector<int> result(columns_);
    for (int c = 0; c < columns_; ++c) {
      if (owner(model_.generations, c) != kNobody) result[c] = sample[owner(model_.generations, c)];
    }
    return result;
  }

  Parameters parameters;

 private:
  static constexpr int kNobody = -1;
  int owner(int t, int column) const {
    return owners_[t * static_cast<std::size_t>(columns_) + column];
  }

  void assign_columns() {
    std::vector<int> now(columns_, kNobody);
    for (int t = model_.generations; t >= 0; --t) {
      for (int& p : now) p = p != kNobody && model_.chromosomes(t, p) > 0 ? p : kNobody;
      for (int p = 0; p < model_.populations; ++p) {
        if (model_.chromosomes(t, p) == 0 || std::count(now.begin(), now.end(), p) > 0) continue;
        *std::find(now.begin(), now.end(), kNobody) = p;
      }
      std::copy(now.begin(), now.end(), &owners_[t * static_cast<std::size_t>(columns_)]);
    }
  }

  template <class T>
  Schedule<T> gather(const Schedule<T>& from, std::vector<T>& values) const {
    for (int c = 0; c < columns_; ++c) {
      for (int t = 0; t <= model_.generations; ++t) {
        values.push_back(owner(t, c) == kNobody ? 0 : from(t, owner(t, c)));
      }
    }
    return {values.data(), rows_};
  }

  void gather_migration() {
    std::vector<double> shares(columns_ * columns_), last;
    migration_.assign(rows_, 0);
    for (int t = 1; t <= model_.generations; ++t) {
      bool anyone_moves = false;
      for (int to = 0; to < columns_; ++to) {
        for (int from = 0; from < columns_; ++from) {
          double& share = shares[to * columns_ + from];
          const int child = owner(t, to), parent = owner(t - 1, from);
          share = child == kNobody    ? to == from
                  : parent == kNobody ? 0
                                      : model_.proportion(t, child, parent);
          anyone_moves |= share != (to == from);
        }
      }
      if (!anyone_moves) continue;
      if (shares != last) proportions_.insert(proportions_.end(), shares.begin(), shares.end());
      last = shares;
      migration_[t] = static_cast<int>(proportions_.size() / shares.size());
    }
    parameters.migration = {migration_.data(), rows_};
    parameters.proportions = proportions_.data();
  }

  const Parameters& model_;
  const int columns_;
  const std::size_t rows_;
  std::vector<int> owners_;  // [generation][column]
  std::vector<int> chromosomes_, curve_, migration_;
  std::vector<double> rates_[4], proportions_;
};

}  // namespace

std::string exact_obstacle(const Parameters& model, const std::vector<int>& sample) {
  const int populations = most_at_once(model);
  if (populations == 1) return "";
  if (populations > 3) return "more than three populations at a time";
  if (!model.neutral()) return "selection in more than one population";
  if (moments_suffice(sample)) return "";
  return concat("a sample of more than ", kMostMoments, " chromosomes from several populations");
}

void expected_exactly(const Context& context, const Parameters& model,
                      const std::vector<int>& sample, bool with_replacement, double* spectrum) {
  const std::string obstacle = exact_obstacle(model, sample);
  if (!obstacle.empty()) fail("unsupported", "There is no exact spectrum for ", obstacle, ".");
  if (most_at_once(model) < model.populations) {
    const CompactModel compact(model);
    return expected_exactly(context, compact.parameters, compact.sample_of(sample),
                            with_replacement, spectrum);
  }
  const Model staged(context, model);
  if (model.neutral() && moments_suffice(sample)) {
    expected_by_moments(context, staged, sample, with_replacement, spectrum);
  } else {
    expected_by_chain(context, staged, sample[0], with_replacement, spectrum);
  }
}

}  // namespace warpbio::wf
