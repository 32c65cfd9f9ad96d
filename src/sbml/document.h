// From text to a flat libSBML document. Only for the files named *_libsbml.cpp.
#pragma once

#include <sbml/SBMLDocument.h>

#include <memory>

#include "sbml/reader.h"

namespace warpbio::sbml {

// libSBML's classes are global unless it was built with a namespace. The macro names those that
// share a name with one of ours.
#ifdef LIBSBML_USE_CPP_NAMESPACE
#define WARPBIO_LIBSBML ::libsbml
#else
#define WARPBIO_LIBSBML
#endif
LIBSBML_CPP_NAMESPACE_USE

using Document = std::unique_ptr<SBMLDocument>;

// Fails on a malformed file, or one that requires a package other than comp.
Document parse(Monitor& monitor, const File& file);

// Fails with the first error in the document's log that bears on its equations, if there is one.
void report_errors(const SBMLDocument& document, const std::string& path);

// Replaces the submodels, if there are any, by what they hold.
void flatten(Monitor& monitor, SBMLDocument& document, const std::string& path, const Loader& load);

}  // namespace warpbio::sbml
