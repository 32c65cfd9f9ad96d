// libSBML recurses over what it reads, so a file is measured before libSBML sees it.
#pragma once

#include "sbml/reader.h"

namespace warpbio::sbml {

// Its XML reader overflows a stack of 8 MB near 6,000 levels.
inline constexpr int kMostNesting = 500;
// Of a formula's tree, in which libSBML turns a sum or product of n terms into n levels.
inline constexpr int kMostFormulaHeight = 5000;

// Refuses a file that passes those limits, or whose entities could hide that it does. Whether the
// XML is well formed is left to libSBML.
void screen(const File& file);

}  // namespace warpbio::sbml
