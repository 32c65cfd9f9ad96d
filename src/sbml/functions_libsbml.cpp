// Function definitions are expanded by the routine behind libSBML's converter. The converter itself
// would first validate the whole model, units included, and refuse many published ones.
#include <sbml/SBMLTransforms.h>

#include <algorithm>
#include <map>

#include "sbml/formula.h"
#include "sbml/screen.h"

namespace warpbio::sbml {
namespace {

constexpr int kMostExpandedNodes = 1000000;

struct Extent {
  int nodes = 1, height = 1;
};

// libSBML expands whatever it is given, so calls are checked and their result is measured first.
class CallCheck {
 public:
  using Arguments = std::map<std::string, Extent>;

  CallCheck(const ListOfFunctionDefinitions& functions, const Place& place)
      : functions_(functions), place_(place) {}

  bool found_call() const { return found_call_; }

  Extent measure(const ASTNode& node, const Arguments& bound, int depth) {
    limit({++visited_, depth});
    if (node.getType() == AST_FUNCTION) return measure_call(node, bound, depth);
    if (node.getType() == AST_NAME && bound.count(node.getName()) > 0) {
      return bound.at(node.getName());
    }
    Extent whole;
    for (unsigned i = 0; i < node.getNumChildren(); ++i) {
      const Extent part = measure(*node.getChild(i), bound, depth + 1);
      whole = limit({whole.nodes + part.nodes, std::max(whole.height, part.height + 1)});
    }
    return whole;
  }

 private:
  Extent measure_call(const ASTNode& call, const Arguments& bound, int depth) {
    found_call_ = true;
    const std::string name = call.getName() == nullptr ? "" : call.getName();
    const FunctionDefinition* function = functions_.get(name);
    if (function == nullptr || function->getBody() == nullptr) {
      place_.fail("model", "the function `", name, "` is not defined.");
    }
    if (std::find(callers_.begin(), callers_.end(), function) != callers_.end()) {
      place_.fail("model", "the function definitions are circular: `", name, "` calls itself.");
    }
    if (call.getNumChildren() != function->getNumArguments()) {
      place_.fail("model", "the function `", name, "` takes ", function->getNumArguments(),
                  " arguments, not ", call.getNumChildren(), ".");
    }
    Arguments arguments;
    for (unsigned i = 0; i < call.getNumChildren(); ++i) {
      const char* argument = function->getArgument(i)->getName();
      if (argument == nullptr) place_.fail("model", "an argument of `", name, "` has no name.");
      arguments[argument] = measure(*call.getChild(i), bound, depth + 1);
    }
    callers_.push_back(function);
    const Extent body = measure(*function->getBody(), arguments, depth + 1);
    callers_.pop_back();
    return body;
  }

  Extent limit(Extent extent) const {
    if (extent.nodes > kMostExpandedNodes || extent.height > kMostFormulaHeight) {
      place_.fail("file", "with its functions expanded, a formula has more than ",
                  kMostExpandedNodes, " terms or chains more than ", kMostFormulaHeight,
                  " operations.");
    }
    return extent;
  }

  const ListOfFunctionDefinitions& functions_;
  const Place& place_;
  std::vector<const FunctionDefinition*> callers_;
  int visited_ = 0;
  bool found_call_ = false;
};

}  // namespace

std::unique_ptr<ASTNode> expand_calls(const ASTNode& math,
                                      const ListOfFunctionDefinitions& functions,
                                      const Place& place) {
  CallCheck check(functions, place);
  check.measure(math, {}, 1);
  std::unique_ptr<ASTNode> expanded(math.deepCopy());
  if (check.found_call()) SBMLTransforms::replaceFD(expanded.get(), &functions);
  return expanded;
}

}  // namespace warpbio::sbml
