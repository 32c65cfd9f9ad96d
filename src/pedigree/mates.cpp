#include "pedigree/mates.h"

#include <algorithm>
#include <cmath>

namespace warpbio::pedigree {

SortedPedigree::SortedPedigree(const Pedigree& pedigree)
    : parents(pedigree.sire.size()),
      sampling_variance(parents.size()),
      level(parents.size()),
      level_starts{0},
      paths(parents.size()) {
  parents[0] = {0, 0};
  sampling_variance[0] = 0;
  for (std::size_t i = 1; i < parents.size(); ++i) {
    const Parents p = parents[i] = {pedigree.sire[i], pedigree.dam[i]};
    level[i] = std::max(level[p.sire], level[p.dam]) + 1;
    paths[i] = std::min(1 + paths[p.sire] + paths[p.dam], 1e100);
    if (level[i] != level[i - 1]) level_starts.push_back(i);
  }
  level_starts.push_back(parents.size());
}

MateRelationships::AnimalSet::AnimalSet(const SortedPedigree& sorted)
    : sorted_(sorted), ends_(sorted.level_starts), animals_(sorted.parents.size()) {}

template <class Visit>
void MateRelationships::AnimalSet::visit(int level, Visit visit_animal) const {
  for (int at = sorted_.level_starts[level], end = ends_[level]; at < end; ++at) {
    if (at + 12 < end) __builtin_prefetch(&sorted_.parents[animals_[at + 12]]);
    visit_animal(animals_[at]);
  }
}

std::size_t MateRelationships::AnimalSet::clear(int level) {
  const std::size_t count = ends_[level] - sorted_.level_starts[level];
  ends_[level] = sorted_.level_starts[level];
  return count;
}

MateRelationships::MateRelationships(const SortedPedigree& sorted)
    : sorted_(sorted),
      sire_ancestors_(sorted),
      dam_ancestors_(sorted),
      contribution_(sorted.parents.size()),
      relationship_(contribution_.size()),
      in_sire_line_(contribution_.size()),
      in_dam_line_(contribution_.size()) {
  std::fill_n(contribution_.data(), contribution_.size(), 0.0);
  relationship_[0] = 0;
  // So that the unknown parent is never listed.
  in_sire_line_.set(0);
  in_dam_line_.set(0);
}

std::size_t MateRelationships::colleau(Mating* begin, Mating* end) {
  const auto add_sire_ancestor = [&](int animal, double contribution) {
    if (!in_sire_line_[animal]) sire_ancestors_.add(animal);
    in_sire_line_.set(animal);
    if (animal != 0) contribution_[animal] += contribution;
  };
  const auto add_dam_ancestor = [&](int animal) {
    if (!in_dam_line_[animal]) dam_ancestors_.add(animal);
    in_dam_line_.set(animal);
  };
  add_sire_ancestor(begin->sire, 1);
  for (const Mating* m = begin; m < end; ++m) add_dam_ancestor(m->dam);
  const int top = sorted_.level[begin->offspring] - 1;
  for (int level = top; level > 1; --level) {
    sire_ancestors_.visit(level, [&](int animal) {
      add_sire_ancestor(sorted_.parents[animal].sire, contribution_[animal] / 2);
      add_sire_ancestor(sorted_.parents[animal].dam, contribution_[animal] / 2);
    });
    dam_ancestors_.visit(level, [&](int animal) {
      add_dam_ancestor(sorted_.parents[animal].sire);
      add_dam_ancestor(sorted_.parents[animal].dam);
    });
  }
  std::size_t visited = 0;
  for (int level = 1; level <= top; ++level) {
    dam_ancestors_.visit(level, [&](int animal) {
      const SortedPedigree::Parents p = sorted_.parents[animal];
      const double mendelian =
          in_sire_line_[animal] ? sorted_.sampling_variance[animal] * contribution_[animal] : 0;
      relationship_[animal] = mendelian + (relationship_[p.sire] + relationship_[p.dam]) / 2;
      in_dam_line_.clear(animal);
    });
    sire_ancestors_.visit(level, [&](int animal) {
      contribution_[animal] = 0;
      in_sire_line_.clear(animal);
    });
    visited += sire_ancestors_.clear(level) + dam_ancestors_.clear(level);
  }
  for (Mating* m = begin; m < end; ++m) m->relationship = relationship_[m->dam];
  return visited;
}

void MateRelationships::Paths::find(const SortedPedigree& sorted, int animal) {
  ends_.resize(std::max<std::size_t>(ends_.size(), 3 * sorted.paths[animal]));
  const bool complete = sorted.paths[animal] + 1 == std::ldexp(1, sorted.level[animal]);
  int *begin = ends_.data(), *end = begin + 1;
  *begin = animal;
  counts_.assign(1, 1);
  for (int step = 1; step < sorted.level[animal]; ++step) {
    // Unknown parents go in a second loop, so that no store waits on a load that missed the cache.
    int* next = end;
    for (const int* at = begin; at < end; ++at, next += 2) {
      const SortedPedigree::Parents p = sorted.parents[*at];
      next[0] = p.sire;
      next[1] = p.dam;
    }
    begin = end;
    end = complete ? next : std::remove(begin, next, 0);
    counts_.push_back(end - begin);
  }
}

template <class Visit>
void MateRelationships::Paths::visit(Visit visit_end) const {
  const int* at = ends_.data();
  double contribution = 1;
  for (const std::size_t count : counts_) {
    for (const int* end = at + count; at < end; ++at) visit_end(*at, contribution);
    contribution /= 2;
  }
}

// The bit sets pick out the few common ancestors, and only those touch the large arrays.
void MateRelationships::sum_over_paths(Mating* begin, Mating* end) {
  sire_paths_.find(sorted_, begin->sire);
  sire_paths_.visit([&](unsigned ancestor, double) { in_sire_line_.set(ancestor); });
  common_.clear();
  for (Mating* m = begin; m < end; ++m) {
    dam_paths_.find(sorted_, m->dam);
    dam_paths_.visit([&](unsigned ancestor, double contribution) {
      if (in_sire_line_[ancestor]) common_.push_back({m, ancestor, contribution});
    });
  }
  for (const CommonAncestor& common : common_) in_dam_line_.set(common.ancestor);
  sire_paths_.visit([&](unsigned ancestor, double contribution) {
    in_sire_line_.clear(ancestor);
    if (in_dam_line_[ancestor]) contribution_[ancestor] += contribution;
  });
  for (const auto& [mating, ancestor, contribution] : common_) {
    mating->relationship +=
        contribution * sorted_.sampling_variance[ancestor] * contribution_[ancestor];
  }
  for (const CommonAncestor& common : common_) {
    in_dam_line_.clear(common.ancestor);
    contribution_[common.ancestor] = 0;
  }
}

}  // namespace warpbio::pedigree
