#include "sbml/reader.h"

namespace warpbio::sbml {

Network read_network(Monitor&, const File&, const Loader&) {
  fail("backend",
       "This build of warpbio cannot read SBML, as it was made without libSBML. Install "
       "libsbml5-dev (Debian, Ubuntu), libsbml-devel (Fedora) or libsbml (conda), then install "
       "warpbio again.");
}

std::string library_version() { return ""; }

}  // namespace warpbio::sbml
