// The relationships of one sire with all his mates. With A = T D T', that of animals s and d is
//
//   a_sd = sum over their common ancestors k of T_sk D_k T_dk,
//
// where the genetic contribution T_sk is the sum of 2^-length over the paths from s up to k
// (Meuwissen and Luo 1992).
#pragma once

#include <cstdint>
#include <vector>

#include "core/memory.h"
#include "pedigree/pedigree.h"

namespace warpbio::pedigree {

// What the threads need of a pedigree sorted by generation. A level is a generation plus one, and
// level 0 holds the unknown parent alone.
struct SortedPedigree {
  explicit SortedPedigree(const Pedigree& pedigree);

  struct Parents {
    int sire, dam;
  };
  HostBuffer<Parents> parents;
  HostBuffer<double> sampling_variance;  // filled in level by level
  std::vector<int> level;
  std::vector<int> level_starts;  // the first animal of each level, and then the end
  std::vector<double> paths;      // how many lead from each animal to itself and its ancestors
};

struct Mating {
  int sire, dam, offspring;
  double relationship;  // of the parents: the result
};

// One thread's work space. The matings passed to it are all of one sire.
class MateRelationships {
 public:
  explicit MateRelationships(const SortedPedigree& sorted);

  // Colleau's indirect method, restricted to ancestors (Sargolzaei, Iwaisaki and Colleau 2005): one
  // pass up the sire's ancestors for T' e, and one down those of his mates for T D T' e. Returns
  // the number of animals visited.
  std::size_t colleau(Mating* begin, Mating* end);

  // Follows every path to an ancestor. A step costs a tenth of a visit, since the loads of one
  // generation do not wait for each other, so this wins while few paths lead to the same ancestor.
  void sum_over_paths(Mating* begin, Mating* end);

 private:
  // A set of animals kept by level, which orders parents and offspring without a heap.
  class AnimalSet {
   public:
    explicit AnimalSet(const SortedPedigree& sorted);
    void add(int animal) { animals_[ends_[sorted_.level[animal]]++] = animal; }
    template <class Visit>
    void visit(int level, Visit visit_animal) const;
    // Returns how many there were.
    std::size_t clear(int level);

   private:
    const SortedPedigree& sorted_;
    std::vector<int> ends_;
    HostBuffer<int> animals_;
  };

  // Where each path up from an animal ends, the shortest first.
  class Paths {
   public:
    void find(const SortedPedigree& sorted, int animal);
    // Calls visit_end(ancestor, 2^-length).
    template <class Visit>
    void visit(Visit visit_end) const;

   private:
    std::vector<int> ends_;
    std::vector<std::size_t> counts_;  // of each length
  };

  // A path from a mate to an ancestor of the sire.
  struct CommonAncestor {
    Mating* mating;
    unsigned ancestor;
    double contribution;
  };

  // Small enough for the first-level cache.
  class BitSet {
   public:
    explicit BitSet(std::size_t size) : words_(size / 64 + 1) {}
    bool operator[](unsigned animal) const { return words_[animal / 64] >> animal % 64 & 1; }
    void set(unsigned animal) { words_[animal / 64] |= std::uint64_t{1} << animal % 64; }
    void clear(unsigned animal) { words_[animal / 64] &= ~(std::uint64_t{1} << animal % 64); }

   private:
    std::vector<std::uint64_t> words_;
  };

  const SortedPedigree& sorted_;
  AnimalSet sire_ancestors_, dam_ancestors_;
  // All are zero between uses, but for the relationships.
  HostBuffer<double> contribution_;  // of each ancestor to the sire
  HostBuffer<double> relationship_;  // with the sire
  BitSet in_sire_line_, in_dam_line_;
  Paths sire_paths_, dam_paths_;
  std::vector<CommonAncestor> common_;
};

}  // namespace warpbio::pedigree
