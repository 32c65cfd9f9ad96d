// An animal's inbreeding is half the relationship of its parents. Generations are done in turn, and
// the sires of one in parallel.
#include <algorithm>
#include <memory>

#include "core/parallel.h"
#include "pedigree/mates.h"

namespace warpbio::pedigree {
namespace {

// Those of a level's animals that have two known parents, by sire. The parent with more offspring
// counts as the sire, which makes the fewest groups.
std::vector<Mating> list_matings(const Lineage& lineage, const std::vector<int>& offspring,
                                 int level) {
  std::vector<Mating> matings;
  for (int i = lineage.firsts[level]; i < lineage.firsts[level + 1]; ++i) {
    Mating m{lineage.parents[i].sire, lineage.parents[i].dam, i, 0};
    if (offspring[m.dam] > offspring[m.sire]) std::swap(m.sire, m.dam);
    if (m.sire != 0 && m.dam != 0) matings.push_back(m);
  }
  std::sort(matings.begin(), matings.end(), [](auto& a, auto& b) { return a.sire < b.sire; });
  return matings;
}

struct Group {
  Mating *begin, *end;
  double paths;
};

// The costliest first.
std::vector<Group> group_by_sire(const Lineage& lineage, std::vector<Mating>& matings) {
  std::vector<Group> groups;
  for (Mating& m : matings) {
    if (groups.empty() || groups.back().begin->sire != m.sire) {
      groups.push_back({&m, &m, lineage.paths[m.sire]});
    }
    ++groups.back().end;
    groups.back().paths += lineage.paths[m.dam];
  }
  std::stable_sort(groups.begin(), groups.end(),
                   [](auto& a, auto& b) { return a.paths > b.paths; });
  return groups;
}

}  // namespace

Inbreeding inbreeding(const Context& context, const Pedigree& pedigree) {
  const std::size_t size = pedigree.sire.size();
  require_host_memory(context, size * (60.0 + 25 * context.threads), "Tracing the pedigree");
  const Lineage lineage(pedigree);
  std::vector<int> offspring(size);
  for (std::size_t i = 1; i < size; ++i) {
    ++offspring[pedigree.sire[i]];
    ++offspring[pedigree.dam[i]];
  }
  std::vector<std::unique_ptr<MateTracer>> tracers(context.threads);
  const auto tracer = [&](int worker) -> MateTracer& {
    if (!tracers[worker]) tracers[worker] = std::make_unique<MateTracer>(lineage);
    return *tracers[worker];
  };

  // The usual rule for D holds for unknown parents too if their inbreeding is taken as -1.
  std::vector<double> coefficient(size);
  coefficient[0] = -1;
  context.monitor->begin("Computing inbreeding", size);
  for (std::size_t level = 1; level + 1 < lineage.firsts.size(); ++level) {
    std::vector<Mating> matings = list_matings(lineage, offspring, level);
    const std::vector<Group> groups = group_by_sire(lineage, matings);
    // A sweep for the middle sire shows how many paths cost as much as one.
    const std::size_t middle = groups.size() / 2;
    const double affordable =
        groups.empty() ? 0 : 10.0 * tracer(0).sweep(groups[middle].begin, groups[middle].end);
    parallel_for(context, groups.size(), [&](std::size_t item, int worker) {
      const Group& group = groups[item];
      context.monitor->advance(group.end - group.begin);
      if (item == middle) return;
      if (group.paths <= affordable) {
        tracer(worker).follow_paths(group.begin, group.end);
      } else {
        tracer(worker).sweep(group.begin, group.end);
      }
    });
    for (const Mating& m : matings) coefficient[m.offspring] = m.relationship / 2;
    for (int i = lineage.firsts[level]; i < lineage.firsts[level + 1]; ++i) {
      lineage.sampling_variance[i] =
          0.5 - (coefficient[pedigree.sire[i]] + coefficient[pedigree.dam[i]]) / 4;
    }
  }
  const double* variance = lineage.sampling_variance.data();
  return {coefficient, {variance, variance + size}};
}

}  // namespace warpbio::pedigree
