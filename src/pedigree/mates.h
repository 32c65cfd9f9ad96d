// The relationships of one sire with all his mates, in two ways.
#pragma once

#include <cstdint>
#include <vector>

#include "core/memory.h"
#include "pedigree/pedigree.h"

namespace warpbio::pedigree {

// What the threads share of a pedigree sorted by generation. A level is a generation plus one, and
// level 0 holds the unknown parent alone.
struct Lineage {
  explicit Lineage(const Pedigree& pedigree);

  struct Pair {
    int sire, dam;
  };
  HostBuffer<Pair> parents;
  HostBuffer<double> sampling_variance;  // filled in level by level
  std::vector<int> level;
  std::vector<int> firsts;    // the first animal of each level, and then the end
  std::vector<double> paths;  // from each animal to itself and its ancestors
};

struct Mating {
  int sire, dam, offspring;
  double relationship;  // of the parents: the result
};

// One thread's work space. The matings passed to it are all of one sire.
class MateTracer {
 public:
  explicit MateTracer(const Lineage& lineage);

  // Two sweeps, over the sire's ancestors and over those of all his mates, which visit each once
  // (Sargolzaei, Iwaisaki and Colleau 2005). Returns the number visited.
  std::size_t sweep(Mating* begin, Mating* end);

  // Follows every path to an ancestor. A step costs a tenth of a visit, since the loads of one
  // generation do not wait for each other, so this wins while paths seldom meet.
  void follow_paths(Mating* begin, Mating* end);

 private:
  // A set of animals kept by level, which orders parents and offspring without a heap.
  class Levels {
   public:
    explicit Levels(const Lineage& lineage);
    void add(int animal) { animals_[ends_[lineage_.level[animal]]++] = animal; }
    template <class Visit>
    void visit(int level, Visit visit_animal) const;
    // Returns how many there were.
    std::size_t clear(int level);

   private:
    const Lineage& lineage_;
    std::vector<int> ends_;
    HostBuffer<int> animals_;
  };

  // Where each path up from an animal ends, the shortest first.
  class Paths {
   public:
    void find(const Lineage& lineage, int animal);
    // Calls visit_end(ancestor, the share of genes that the path carries).
    template <class Visit>
    void visit(Visit visit_end) const;

   private:
    std::vector<int> ends_;
    std::vector<std::size_t> counts_;  // of each length
  };

  // A path from a mate to an ancestor of the sire.
  struct Meeting {
    Mating* mating;
    unsigned ancestor;
    double share;
  };

  // Small enough for the first-level cache.
  class Marks {
   public:
    explicit Marks(std::size_t size) : words_(size / 64 + 1) {}
    bool operator[](unsigned animal) const { return words_[animal / 64] >> animal % 64 & 1; }
    void set(unsigned animal) { words_[animal / 64] |= std::uint64_t{1} << animal % 64; }
    void clear(unsigned animal) { words_[animal / 64] &= ~(std::uint64_t{1} << animal % 64); }

   private:
    std::vector<std::uint64_t> words_;
  };

  const Lineage& lineage_;
  Levels his_, theirs_;
  // All are zero between uses, but for the relationships.
  HostBuffer<double> share_;         // of the sire's genes that come from each ancestor
  HostBuffer<double> relationship_;  // with the sire
  Marks is_his_, is_theirs_;
  Paths his_paths_, their_paths_;
  std::vector<Meeting> meetings_;
};

}  // namespace warpbio::pedigree
