#include "pedigree/mates.h"

#include <algorithm>
#include <cmath>

namespace warpbio::pedigree {

Lineage::Lineage(const Pedigree& pedigree)
    : parents(pedigree.sire.size()),
      sampling_variance(parents.size()),
      level(parents.size()),
      firsts{0},
      paths(parents.size()) {
  parents[0] = {0, 0};
  sampling_variance[0] = 0;
  for (std::size_t i = 1; i < parents.size(); ++i) {
    const Pair p = parents[i] = {pedigree.sire[i], pedigree.dam[i]};
    level[i] = std::max(level[p.sire], level[p.dam]) + 1;
    paths[i] = std::min(1 + paths[p.sire] + paths[p.dam], 1e100);
    if (level[i] != level[i - 1]) firsts.push_back(i);
  }
  firsts.push_back(parents.size());
}

MateTracer::Levels::Levels(const Lineage& lineage)
    : lineage_(lineage), ends_(lineage.firsts), animals_(lineage.parents.size()) {}

template <class Visit>
void MateTracer::Levels::visit(int level, Visit visit_animal) const {
  for (int at = lineage_.firsts[level], end = ends_[level]; at < end; ++at) {
    if (at + 12 < end) __builtin_prefetch(&lineage_.parents[animals_[at + 12]]);
    visit_animal(animals_[at]);
  }
}

std::size_t MateTracer::Levels::clear(int level) {
  const std::size_t count = ends_[level] - lineage_.firsts[level];
  ends_[level] = lineage_.firsts[level];
  return count;
}

MateTracer::MateTracer(const Lineage& lineage)
    : lineage_(lineage),
      his_(lineage),
      theirs_(lineage),
      share_(lineage.parents.size()),
      relationship_(share_.size()),
      is_his_(share_.size()),
      is_theirs_(share_.size()) {
  std::fill_n(share_.data(), share_.size(), 0.0);
  relationship_[0] = 0;
  // So that the unknown parent is never listed.
  is_his_.set(0);
  is_theirs_.set(0);
}

std::size_t MateTracer::sweep(Mating* begin, Mating* end) {
  const auto add_his = [&](int animal, double share) {
    if (!is_his_[animal]) his_.add(animal);
    is_his_.set(animal);
    if (animal != 0) share_[animal] += share;
  };
  const auto add_theirs = [&](int animal) {
    if (!is_theirs_[animal]) theirs_.add(animal);
    is_theirs_.set(animal);
  };
  add_his(begin->sire, 1);
  for (const Mating* m = begin; m < end; ++m) add_theirs(m->dam);
  const int top = lineage_.level[begin->offspring] - 1;
  for (int level = top; level > 1; --level) {
    his_.visit(level, [&](int animal) {
      add_his(lineage_.parents[animal].sire, share_[animal] / 2);
      add_his(lineage_.parents[animal].dam, share_[animal] / 2);
    });
    theirs_.visit(level, [&](int animal) {
      add_theirs(lineage_.parents[animal].sire);
      add_theirs(lineage_.parents[animal].dam);
    });
  }
  std::size_t visited = 0;
  for (int level = 1; level <= top; ++level) {
    theirs_.visit(level, [&](int animal) {
      const Lineage::Pair p = lineage_.parents[animal];
      const double own = is_his_[animal] ? lineage_.sampling_variance[animal] * share_[animal] : 0;
      relationship_[animal] = own + (relationship_[p.sire] + relationship_[p.dam]) / 2;
      is_theirs_.clear(animal);
    });
    his_.visit(level, [&](int animal) {
      share_[animal] = 0;
      is_his_.clear(animal);
    });
    visited += his_.clear(level) + theirs_.clear(level);
  }
  for (Mating* m = begin; m < end; ++m) m->relationship = relationship_[m->dam];
  return visited;
}

void MateTracer::Paths::find(const Lineage& lineage, int animal) {
  ends_.resize(std::max<std::size_t>(ends_.size(), 3 * lineage.paths[animal]));
  const bool complete = lineage.paths[animal] + 1 == std::ldexp(1, lineage.level[animal]);
  int *begin = ends_.data(), *end = begin + 1;
  *begin = animal;
  counts_.assign(1, 1);
  for (int step = 1; step < lineage.level[animal]; ++step) {
    // Unknown parents go in a second loop, so that no store waits on a load that missed the cache.
    int* next = end;
    for (const int* at = begin; at < end; ++at, next += 2) {
      const Lineage::Pair p = lineage.parents[*at];
      next[0] = p.sire;
      next[1] = p.dam;
    }
    begin = end;
    end = complete ? next : std::remove(begin, next, 0);
    counts_.push_back(end - begin);
  }
}

template <class Visit>
void MateTracer::Paths::visit(Visit visit_end) const {
  const int* at = ends_.data();
  double share = 1;
  for (const std::size_t count : counts_) {
    for (const int* end = at + count; at < end; ++at) visit_end(*at, share);
    share /= 2;
  }
}

// Marks pick out the few paths that meet, and only those touch the large arrays.
void MateTracer::follow_paths(Mating* begin, Mating* end) {
  his_paths_.find(lineage_, begin->sire);
  his_paths_.visit([&](unsigned ancestor, double) { is_his_.set(ancestor); });
  meetings_.clear();
  for (Mating* m = begin; m < end; ++m) {
    their_paths_.find(lineage_, m->dam);
    their_paths_.visit([&](unsigned ancestor, double share) {
      if (is_his_[ancestor]) meetings_.push_back({m, ancestor, share});
    });
  }
  for (const Meeting& meeting : meetings_) is_theirs_.set(meeting.ancestor);
  his_paths_.visit([&](unsigned ancestor, double share) {
    is_his_.clear(ancestor);
    if (is_theirs_[ancestor]) share_[ancestor] += share;
  });
  for (const auto& [mating, ancestor, share] : meetings_) {
    mating->relationship += share * lineage_.sampling_variance[ancestor] * share_[ancestor];
  }
  for (const Meeting& meeting : meetings_) {
    is_theirs_.clear(meeting.ancestor);
    share_[meeting.ancestor] = 0;
  }
}

}  // namespace warpbio::pedigree
