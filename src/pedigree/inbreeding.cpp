// An animal's inbreeding is half the relationship of its parents. Generations are done in turn, and
// the sires of one in parallel.
#include <algorithm>
#include <memory>

#include "core/parallel.h"
#include "pedigree/mates.h"

namespace warpbio::pedigree {
namespace {

// Those of a level's animals that have two known parents, by sire. The parent with more offspring
// counts as the sire, which makes the fewest families.
std::vector<Mating> list_matings(const SortedPedigree& sorted, const std::vector<int>& offspring,
                                 int level) {
  std::vector<Mating> matings;
  for (int i = sorted.level_starts[level]; i < sorted.level_starts[level + 1]; ++i) {
    Mating m{sorted.parents[i].sire, sorted.parents[i].dam, i, 0};
    if (offspring[m.dam] > offspring[m.sire]) std::swap(m.sire, m.dam);
    if (m.sire != 0 && m.dam != 0) matings.push_back(m);
  }
  std::sort(matings.begin(), matings.end(), [](auto& a, auto& b) { return a.sire < b.sire; });
  return matings;
}

struct SireFamily {
  Mating *begin, *end;
  double paths;
};

// The costliest first.
std::vector<SireFamily> group_by_sire(const SortedPedigree& sorted, std::vector<Mating>& matings) {
  std::vector<SireFamily> families;
  for (Mating& m : matings) {
    if (families.empty() || families.back().begin->sire != m.sire) {
      families.push_back({&m, &m, sorted.paths[m.sire]});
    }
    ++families.back().end;
    families.back().paths += sorted.paths[m.dam];
  }
  std::stable_sort(families.begin(), families.end(),
                   [](auto& a, auto& b) { return a.paths > b.paths; });
  return families;
}

}  // namespace

Inbreeding inbreeding(const Context& context, const Pedigree& pedigree) {
  const std::size_t size = pedigree.sire.size();
  require_host_memory(context, size * (60.0 + 25 * context.threads), "Tracing the pedigree");
  const SortedPedigree sorted(pedigree);
  std::vector<int> offspring(size);
  for (std::size_t i = 1; i < size; ++i) {
    ++offspring[pedigree.sire[i]];
    ++offspring[pedigree.dam[i]];
  }
  std::vector<std::unique_ptr<MateRelationships>> work_spaces(context.threads);
  const auto work_space = [&](int worker) -> MateRelationships& {
    if (!work_spaces[worker]) work_spaces[worker] = std::make_unique<MateRelationships>(sorted);
    return *work_spaces[worker];
  };

  // D = 1/2 - (F_sire + F_dam) / 4 holds for unknown parents too if their F is taken as -1
  // (Meuwissen and Luo 1992).
  std::vector<double> coefficient(size);
  coefficient[0] = -1;
  context.monitor->begin("Computing inbreeding", size);
  for (std::size_t level = 1; level + 1 < sorted.level_starts.size(); ++level) {
    std::vector<Mating> matings = list_matings(sorted, offspring, level);
    const std::vector<SireFamily> families = group_by_sire(sorted, matings);
    // Colleau's method is run for the median family, to learn how many paths would cost as much.
    const std::size_t middle = families.size() / 2;
    const double break_even_paths =
        families.empty()
            ? 0
            : 10.0 * work_space(0).colleau(families[middle].begin, families[middle].end);
    parallel_for(context, families.size(), [&](std::size_t item, int worker) {
      const SireFamily& family = families[item];
      context.monitor->advance(family.end - family.begin);
      if (item == middle) return;
      if (family.paths <= break_even_paths) {
        work_space(worker).sum_over_paths(family.begin, family.end);
      } else {
        work_space(worker).colleau(family.begin, family.end);
      }
    });
    for (const Mating& m : matings) coefficient[m.offspring] = m.relationship / 2;
    for (int i = sorted.level_starts[level]; i < sorted.level_starts[level + 1]; ++i) {
      sorted.sampling_variance[i] =
          0.5 - (coefficient[pedigree.sire[i]] + coefficient[pedigree.dam[i]]) / 4;
    }
  }
  const double* variance = sorted.sampling_variance.data();
  return {coefficient, {variance, variance + size}};
}

}  // namespace warpbio::pedigree
