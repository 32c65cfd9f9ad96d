#include "sbml/substitution.h"

#include <algorithm>

namespace warpbio::sbml {

void Substitution::enter(Id id) {
  const model::Node node = graph_[id];
  if (!graph_.reads(id, source_)) {
    image_[id] = id;
    return;
  }
  image_[id] = kNone;
  path_.push_back({id, node.operands});
  if (node.op == Op::input) path_.back().operands[0] = define_(node.index);
}

Id Substitution::operator()(Id root) {
  if (root == kNone) return kNone;
  if (image_.count(root) == 0) enter(root);
  while (!path_.empty()) {
    auto [id, operands] = path_.back();
    const auto unseen = std::find_if(operands.begin(), operands.end(), [&](Id operand) {
      return operand != kNone && image_.count(operand) == 0;
    });
    if (unseen != operands.end()) {
      enter(*unseen);
      continue;
    }
    for (Id& operand : operands) {
      if (operand == kNone) continue;
      if (image_[operand] == kNone) fail_circular(operand);
      operand = image_[operand];
    }
    const Op op = graph_[id].op;
    const auto [a, b, c] = operands;
    image_[id] = op == Op::input ? a : graph_.make(op, a, b, c);
    path_.pop_back();
  }
  return image_[root];
}

void Substitution::fail_circular(Id repeated) const {
  constexpr std::size_t kMostNamed = 8;
  std::vector<const Symbol*> cycle;
  bool inside = false;
  for (const Visit& visit : path_) {
    inside = inside || visit.id == repeated;
    const model::Node node = graph_[visit.id];
    if (inside && node.op == Op::input) cycle.push_back(&symbols_[node.index]);
  }
  std::string chain;
  for (std::size_t i = 0; i < std::min(cycle.size(), kMostNamed); ++i) {
    chain += "`" + cycle[i]->id + "` -> ";
  }
  cycle[0]->place.fail("model", source_ == kRateOf ? "the uses of rateOf" : "the rules",
                       " are circular: ", chain, cycle.size() > kMostNamed ? "... -> " : "", "`",
                       cycle[0]->id, "`.");
}

}  // namespace warpbio::sbml
