// MathML to graph nodes. Only for the files named *_libsbml.cpp.
#pragma once

#include <sbml/FunctionDefinition.h>
#include <sbml/math/ASTNode.h>

#include "sbml/document.h"

namespace warpbio::sbml {

// The position of the symbol that an id means here. It fails if there is none.
using Lookup = std::function<int(const std::string& id)>;

Id translate(const ASTNode& math, const ListOfFunctionDefinitions& functions, Graph& graph,
             const Lookup& lookup, const Place& place);

}  // namespace warpbio::sbml
