#include "wf/expected.h"

#include <numeric>

#include "core/error.h"

namespace warpbio::wf {
namespace {

// Beyond this total sample size, the 31 digits of the moments no longer leave 6 in the spectrum.
constexpr int kMostMoments = 140;

bool moments_suffice(const std::vector<int>& sample) {
  return std::accumulate(sample.begin(), sample.end(), 0.0) <= kMostMoments;
}

}  // namespace

std::string exact_obstacle(const Parameters& model, const std::vector<int>& sample) {
  if (model.populations == 1) return "";
  if (model.populations > 3) return "more than three populations";
  if (!model.neutral()) return "selection in more than one population";
  if (moments_suffice(sample)) return "";
  return concat("a sample of more than ", kMostMoments, " chromosomes from several populations");
}

void expected_exactly(const Context& context, const Model& model, const std::vector<int>& sample,
                      bool with_replacement, double* spectrum) {
  const std::string obstacle = exact_obstacle(model, sample);
  if (!obstacle.empty()) fail("unsupported", "There is no exact spectrum for ", obstacle, ".");
  if (model.neutral() && moments_suffice(sample)) {
    expected_by_moments(context, model, sample, with_replacement, spectrum);
  } else {
    expected_by_chain(context, model, sample[0], with_replacement, spectrum);
  }
}

}  // namespace warpbio::wf
