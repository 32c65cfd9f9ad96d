// Replaces placeholders by their definitions, which may hold placeholders in turn.
#pragma once

#include <functional>

#include "sbml/network.h"

namespace warpbio::sbml {

class Substitution {
 public:
  // `define` gives the definition of the placeholder of kind `source` for a symbol's position.
  Substitution(Graph& graph, const std::vector<Symbol>& symbols, model::Source source,
               std::function<Id(int symbol)> define)
      : graph_(graph), symbols_(symbols), source_(source), define_(std::move(define)) {}

  // Passes kNone through. Circular definitions are a "model" error that names them.
  Id operator()(Id root);

 private:
  struct Visit {
    Id id;
    std::array<Id, 3> operands;
  };
  void enter(Id id);
  [[noreturn]] void fail_circular(Id repeated) const;

  Graph& graph_;
  const std::vector<Symbol>& symbols_;
  model::Source source_;
  std::function<Id(int)> define_;
  std::unordered_map<Id, Id> image_;  // kNone while a node is on the path
  std::vector<Visit> path_;           // a stack of its own: rules may form a chain of any length
};

}  // namespace warpbio::sbml
