#include "linalg/ordering.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

namespace warpbio::linalg {
namespace {

// The nodes that are still to be eliminated, in a linked list for each degree.
class DegreeLists {
 public:
  DegreeLists(std::size_t nodes, std::size_t largest)
      : head_(largest + 1, -1), next_(nodes), previous_(nodes) {}

  void insert(int node, int degree) {
    next_[node] = head_[degree];
    previous_[node] = -1;
    if (head_[degree] >= 0) previous_[head_[degree]] = node;
    head_[degree] = node;
    least_ = std::min(least_, degree);
  }
  void remove(int node, int degree) {
    if (next_[node] >= 0) previous_[next_[node]] = previous_[node];
    (previous_[node] >= 0 ? next_[previous_[node]] : head_[degree]) = next_[node];
  }
  int least() {
    while (head_[least_] < 0) ++least_;
    return head_[least_];
  }

 private:
  std::vector<int> head_, next_, previous_;
  int least_ = 0;
};

// Approximate minimum degree (Amestoy, Davis and Duff 1996). An eliminated node becomes an
// "element", which stands for the clique of its neighbours; the others are "variables".
class MinimumDegree {
 public:
  MinimumDegree(const SparseRows& graph, const std::vector<int>& widths)
      : n_(graph.rows()),
        variables_(n_),
        elements_(n_),
        merged_(n_),
        weight_(widths),
        degree_(n_),
        element_size_(n_),
        outside_(n_),
        in_pivot_(n_, -1),
        seen_(n_, -1),
        lists_(n_, std::accumulate(widths.begin(), widths.end(), std::size_t{0})) {
    // Nodes with very many neighbours, such as the mean, go last: they would slow every step.
    const double many = std::max(16.0, 10 * std::sqrt(n_));
    for (int i = 0; i < n_; ++i) {
      if (graph.length(i) <= many) continue;
      last_.push_back(i);
      weight_[i] = 0;
    }
    for (int i = 0; i < n_; ++i) {
      if (weight_[i] == 0) continue;
      graph.for_row(i, [&](int j, double) {
        if (j == i || weight_[j] == 0) return;
        variables_[i].push_back(j);
        degree_[i] += weight_[j];
      });
      lists_.insert(i, degree_[i]);
      remaining_ += weight_[i];
    }
  }

  std::vector<int> run(const Context& context) {
    for (int step = 0; remaining_ > 0; ++step) {
      const int pivot = lists_.least();
      lists_.remove(pivot, degree_[pivot]);
      eliminate(pivot);
      form_element(pivot);
      prune_neighbours(pivot);
      merge_identical();
      update_degrees(pivot);
      if (step % 64 == 0) context.monitor->poll();
    }
    order_.insert(order_.end(), last_.begin(), last_.end());
    return order_;
  }

 private:
  template <class Drop>
  static void erase_if(std::vector<int>& list, Drop drop) {
    list.erase(std::remove_if(list.begin(), list.end(), drop), list.end());
  }

  void eliminate(int node) {
    order_.push_back(node);
    order_.insert(order_.end(), merged_[node].begin(), merged_[node].end());
    remaining_ -= weight_[node];
    weight_[node] = 0;
  }

  void absorb(int element) {
    element_size_[element] = 0;
    std::vector<int>().swap(variables_[element]);
  }

  // The pivot's element is the union of its variables and of its elements, which it absorbs.
  void form_element(int pivot) {
    std::vector<int> members;
    const auto include = [&](const std::vector<int>& nodes) {
      for (const int i : nodes) {
        if (weight_[i] == 0 || in_pivot_[i] == pivot) continue;
        in_pivot_[i] = pivot;
        members.push_back(i);
        lists_.remove(i, degree_[i]);
      }
    };
    include(variables_[pivot]);
    for (const int element : elements_[pivot]) {
      include(variables_[element]);
      absorb(element);
    }
    variables_[pivot] = std::move(members);
  }

  // Drops what the new element makes redundant, and bounds each member's degree outside it.
  void prune_neighbours(int pivot) {
    for (const int i : variables_[pivot]) {
      for (const int element : elements_[i]) {
        if (seen_[element] != pivot) outside_[element] = element_size_[element];
        seen_[element] = pivot;
        outside_[element] -= weight_[i];
      }
    }
    hashes_.clear();
    for (const int i : variables_[pivot]) {
      long degree = 0;
      std::size_t hash = 0;
      erase_if(elements_[i], [&](int element) {
        if (outside_[element] <= 0) return absorb(element), true;
        degree += outside_[element];
        hash += element;
        return false;
      });
      erase_if(variables_[i], [&](int j) {
        if (weight_[j] == 0 || in_pivot_[j] == pivot) return true;
        degree += weight_[j];
        hash += j;
        return false;
      });
      if (degree == 0) {
        eliminate(i);  // it causes no further fill
      } else {
        degree_[i] = static_cast<int>(std::min<long>(degree_[i], degree));
        hashes_.emplace_back(hash, i);
      }
    }
  }

  // Variables with the same neighbours are eliminated together.
  void merge_identical() {
    const auto same = [](std::vector<int>& a, std::vector<int>& b) {
      if (a.size() != b.size()) return false;
      std::sort(a.begin(), a.end());
      std::sort(b.begin(), b.end());
      return a == b;
    };
    std::sort(hashes_.begin(), hashes_.end());
    for (auto a = hashes_.begin(); a != hashes_.end(); ++a) {
      const int i = a->second;
      for (auto b = a + 1; weight_[i] > 0 && b != hashes_.end() && b->first == a->first; ++b) {
        const int j = b->second;
        if (weight_[j] == 0 || !same(elements_[i], elements_[j])) continue;
        if (!same(variables_[i], variables_[j])) continue;
        weight_[i] += weight_[j];
        weight_[j] = 0;
        merged_[i].push_back(j);
        merged_[i].insert(merged_[i].end(), merged_[j].begin(), merged_[j].end());
      }
    }
  }

  void update_degrees(int pivot) {
    erase_if(variables_[pivot], [&](int i) { return weight_[i] == 0; });
    for (const int i : variables_[pivot]) element_size_[pivot] += weight_[i];
    for (const int i : variables_[pivot]) {
      elements_[i].push_back(pivot);
      degree_[i] = std::min(degree_[i] + element_size_[pivot], remaining_) - weight_[i];
      lists_.insert(i, degree_[i]);
    }
  }

  const int n_;
  std::vector<std::vector<int>> variables_, elements_;  // next to each node
  std::vector<std::vector<int>> merged_;                // into each variable
  std::vector<int> weight_;                             // its equations; 0 once it is no variable
  std::vector<int> degree_, element_size_;
  std::vector<int> outside_;          // how much of each element is not in the pivot's
  std::vector<int> in_pivot_, seen_;  // the last pivot at which a variable or element was met
  std::vector<std::pair<std::size_t, int>> hashes_;
  std::vector<int> order_, last_;
  DegreeLists lists_;
  int remaining_ = 0;
};

// Renumbers so that each subtree of the elimination tree is contiguous, which makes supernodes.
std::vector<int> postorder(const std::vector<int>& nodes, const std::vector<int>& parent) {
  const int n = nodes.size();
  std::vector<int> subtree(n + 1, 1), free_end(n + 1, n), result(n);
  for (int k = 0; k < n; ++k) subtree[parent[k]] += subtree[k];
  for (int k = n - 1; k >= 0; --k) {
    free_end[k] = free_end[parent[k]] - 1;
    free_end[parent[k]] -= subtree[k];
    result[free_end[k]] = nodes[k];
  }
  return result;
}

}  // namespace

Ordering order_for_cholesky(const Context& context, const SparseRows& graph,
                            const std::vector<int>& widths) {
  const std::vector<int> nodes = MinimumDegree(graph, widths).run(context);
  const int n = nodes.size();
  std::vector<int> place(n), parent(n, n), visited(n, -1);
  for (int k = 0; k < n; ++k) place[nodes[k]] = k;

  // Row k of the factor is the union of the paths up the elimination tree from its neighbours.
  std::vector<double> below(n);
  double entries = 0, flops = 0;
  for (int k = 0; k < n; ++k) {
    const double width = widths[nodes[k]];
    graph.for_row(nodes[k], [&](int neighbour, double) {
      for (int j = place[neighbour]; j < k && visited[j] != k; j = parent[j]) {
        visited[j] = k;
        if (parent[j] == n) parent[j] = k;
        below[j] += width;
        entries += width * widths[nodes[j]];
      }
    });
    entries += width * (width + 1) / 2;
    if (entries > INT_MAX / 2) return {nodes, INFINITY, INFINITY};  // supernodes are stored square
    if (k % 64 == 0) context.monitor->poll();
  }
  for (int k = 0; k < n; ++k) flops += widths[nodes[k]] * std::pow(below[k] + widths[nodes[k]], 2);
  return {postorder(nodes, parent), entries, flops};
}

}  // namespace warpbio::linalg
