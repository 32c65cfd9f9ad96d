// The Markov chain of one population's allele count, on a quadrature grid.
//
// A binomial probability is an entire function of the count, as wide as its standard deviation. So
// the trapezoid rule with nodes 0.7 of that apart sums over counts with an error near
// exp(-2 pi^2 / 0.7^2) = 3e-18 (1e-9 in a product of two). M chromosomes then need 4.5 sqrt(M)
// nodes and a band of about 30, not M and 20 sqrt(M). Near 0 and M the nodes merge into the
// integers.
#pragma once

#include <vector>

#include "wf/model.h"

namespace warpbio::wf {

// Node 0 is loss, node 1 is one copy, and the last node is fixation.
struct Grid {
  // `sample` is the size of the sample that will be taken, which may call for a finer grid.
  Grid(const Deme& deme, double advantage, int sample);
  std::size_t nodes() const { return count.size(); }

  int chromosomes;
  std::vector<double> count;
  std::vector<double> width;      // how many counts a node stands for
  std::vector<double> log_scale;  // the part of a log-probability that the mean does not affect
};

// The most that one copy can multiply in a generation through selection; at least 1.
double greatest_advantage(const Model& model, const Deme& deme, double effect);

// Expected copies among `deme`'s chromosomes when its parents have frequency x.
double expected_copies(const Model& model, const Deme& deme, double effect, double x);

// One generation of selection and drift, as a banded matrix.
class Transition {
 public:
  Transition(const Context& context, const Model& model, const Deme& deme, double effect,
             const Grid& from, const Grid& to);

  // Carries the expected number of sites at each node forward, dropping those lost or fixed.
  void apply(const std::vector<double>& before, std::vector<double>& after) const;

  // The expected number of generations that a new mutation spends at each node, for a transition
  // from a grid to itself. Infinite if it may never be lost or fixed. Destroys the matrix.
  std::vector<double> occupancy(const Context& context) &&;

 private:
  struct Row {
    std::size_t begin, end, offset;
  };
  double& at(std::size_t from, std::size_t to) {
    return values_[rows_[from].offset + (to - rows_[from].begin)];
  }

  std::size_t columns_;
  std::vector<Row> rows_;
  std::vector<double> values_;
};

// Expected sites at each node under mutation-selection balance with generation 0's parameters.
struct Equilibrium {
  Equilibrium(const Context& context, const Model& model, int population, double effect,
              int sample = 0);

  // Expected sites with each whole count in [begin, end), which lies within [1, chromosomes).
  void interpolate(int begin, int end, double* out) const;

  Grid grid;
  std::vector<double> sites;
};

// Runs body(context, i) for each class of effects: side by side with one thread each if there are
// enough of them, otherwise in turn with all threads.
void for_each_class(const Context& context, const Model& model,
                    const std::function<void(const Context&, std::size_t)>& body);

}  // namespace warpbio::wf
