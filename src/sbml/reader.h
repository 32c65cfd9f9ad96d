// Reads SBML with libSBML, if the build has it.
#pragma once

#include <functional>
#include <string>

#include "core/monitor.h"
#include "sbml/network.h"

namespace warpbio::sbml {

struct File {
  std::string path;  // absolute, and the same however the file was named
  std::string text;  // UTF-8, starting with an XML declaration
};

// Opens the file that `source` names in the file `parent`.
using Loader = std::function<File(const std::string& source, const std::string& parent)>;

// Submodels are flattened, and function definitions expanded.
Network read_network(Monitor& monitor, const File& file, const Loader& load);

// Empty without libSBML.
std::string library_version();

}  // namespace warpbio::sbml
