// An animal's inbreeding is half the relationship of its parents. One sire's relationships with all
// his mates come from two sweeps, over his own ancestors and over theirs (Sargolzaei, Iwaisaki and
// Colleau 2005). Generations are done in turn, and the sires of one in parallel.
#include <algorithm>
#include <memory>
#include <numeric>

#include "core/memory.h"
#include "core/parallel.h"
#include "grm/pedigree.h"

namespace warpbio::grm {
namespace {

// A level is a generation plus one. Level 0 holds the unknown parent alone.
struct Parents {
  int animal[2], level[2];
};

struct Mating {
  int sire, dam, offspring;
};

// A set of animals kept by level, which orders parents and offspring without a heap.
class Levels {
 public:
  explicit Levels(const std::vector<int>& starts)
      : starts_(starts), ends_(starts), animals_(starts.back()) {}

  // Without a branch, since whether an ancestor has been met before cannot be predicted.
  void add_if(bool is_new, int animal, int level) {
    animals_[ends_[level]] = animal;
    ends_[level] += is_new;
  }
  template <class Visit>
  void visit(int level, Visit visit_animal) const {
    for (int at = starts_[level], end = ends_[level]; at < end; ++at) visit_animal(animals_[at]);
  }
  void clear(int level) { ends_[level] = starts_[level]; }

 private:
  const std::vector<int>& starts_;
  std::vector<int> ends_, animals_;
};

// One thread's work space. Each use leaves it clean.
class Tracer {
 public:
  Tracer(const std::vector<Parents>& parents, const std::vector<int>& starts)
      : parents_(parents),
        his_(starts),
        theirs_(starts),
        share_(parents.size()),
        relationship_(parents.size()),
        seen_(parents.size()) {}

  // The matings are of one sire, with offspring at `level`.
  void trace(const Mating* begin, const Mating* end, int level, const std::vector<int>& level_of,
             Inbreeding& result) {
    add_share(begin->sire, level_of[begin->sire], 1);
    for (const Mating* m = begin; m < end; ++m) add_ancestor(m->dam, level_of[m->dam]);
    for (int l = level - 1; l > 1; --l) {
      his_.visit(l, [&](int animal) {
        const Parents p = parents_[animal];
        const double half = share_[animal] / 2;
        for (int k = 0; k < 2; ++k) add_share(p.animal[k], p.level[k], half);
      });
      theirs_.visit(l, [&](int animal) {
        const Parents p = parents_[animal];
        for (int k = 0; k < 2; ++k) add_ancestor(p.animal[k], p.level[k]);
      });
    }
    for (int l = 1; l < level; ++l) {
      theirs_.visit(l, [&](int animal) {
        seen_[animal] = 0;
        if (l == 1) {
          relationship_[animal] = share_[animal];
          return;
        }
        const int* p = parents_[animal].animal;
        relationship_[animal] = result.sampling_variance[animal] * share_[animal] +
                                (relationship_[p[0]] + relationship_[p[1]]) / 2;
      });
      his_.visit(l, [&](int animal) { share_[animal] = 0; });
      his_.clear(l);
      theirs_.clear(l);
    }
    for (const Mating* m = begin; m < end; ++m)
      result.coefficient[m->offspring] = relationship_[m->dam] / 2;
  }

 private:
  void add_share(int animal, int level, double share) {
    // A share that has underflowed must not list its ancestor again and again.
    his_.add_if((share_[animal] == 0) & (share > 0), animal, level);
    share_[animal] += share;
  }
  void add_ancestor(int animal, int level) {
    theirs_.add_if(!seen_[animal], animal, level);
    seen_[animal] = 1;
  }

  const std::vector<Parents>& parents_;
  Levels his_, theirs_;
  std::vector<double> share_;         // of the sire's genes that come from each ancestor
  std::vector<double> relationship_;  // with the sire
  std::vector<short> seen_;           // not char, which may alias and so forces reloads
};

// Those of animals [first, last) with two known parents. The parent with more offspring counts as
// the sire, which makes the fewest sweeps.
std::vector<Mating> list_matings(const Pedigree& pedigree, const std::vector<int>& offspring,
                                 int first, int last) {
  std::vector<Mating> matings;
  for (int i = first; i < last; ++i) {
    Mating m{pedigree.sire[i], pedigree.dam[i], i};
    if (offspring[m.dam] > offspring[m.sire]) std::swap(m.sire, m.dam);
    if (m.sire != 0 && m.dam != 0) matings.push_back(m);
  }
  std::sort(matings.begin(), matings.end(), [](auto& a, auto& b) { return a.sire < b.sire; });
  return matings;
}

}  // namespace

Inbreeding inbreeding(const Context& context, const Pedigree& pedigree) {
  const std::size_t size = pedigree.sire.size();
  require_host_memory(context, size * (50.0 + 26 * context.threads), "Tracing the pedigree");
  std::vector<int> level_of(size), offspring(size), firsts{0};
  std::vector<Parents> parents(size);
  for (std::size_t i = 1; i < size; ++i) {
    const int sire = pedigree.sire[i], dam = pedigree.dam[i];
    parents[i] = {{sire, dam}, {level_of[sire], level_of[dam]}};
    level_of[i] = std::max(level_of[sire], level_of[dam]) + 1;
    if (level_of[i] != level_of[i - 1]) firsts.push_back(i);
    ++offspring[sire];
    ++offspring[dam];
  }
  firsts.push_back(size);
  std::vector<int> starts = firsts;  // with a spare place in each level, for Levels::add_if
  for (std::size_t level = 0; level < starts.size(); ++level) starts[level] += level;

  // The usual rule for D holds for unknown parents too if their inbreeding is taken as -1.
  Inbreeding result{std::vector<double>(size), std::vector<double>(size)};
  result.coefficient[0] = -1;
  std::vector<std::unique_ptr<Tracer>> tracers(context.threads);
  context.monitor->begin("Computing inbreeding", size);
  for (std::size_t level = 1; level + 1 < firsts.size(); ++level) {
    const std::vector<Mating> matings =
        list_matings(pedigree, offspring, firsts[level], firsts[level + 1]);
    std::vector<const Mating*> groups;
    for (const Mating& m : matings) {
      if (groups.empty() || groups.back()->sire != m.sire) groups.push_back(&m);
    }
    groups.push_back(matings.data() + matings.size());
    parallel_for(context, groups.size() - 1, [&](std::size_t group, int worker) {
      if (!tracers[worker]) tracers[worker] = std::make_unique<Tracer>(parents, starts);
      tracers[worker]->trace(groups[group], groups[group + 1], level, level_of, result);
      context.monitor->advance(groups[group + 1] - groups[group]);
    });
    for (int i = firsts[level]; i < firsts[level + 1]; ++i) {
      result.sampling_variance[i] =
          0.5 - (result.coefficient[pedigree.sire[i]] + result.coefficient[pedigree.dam[i]]) / 4;
    }
  }
  return result;
}

}  // namespace warpbio::grm
