#include "ode/terms.h"

#include <iterator>

#include "core/error.h"

namespace warpbio::ode {

Method parse_method(const std::string& name) {
  for (std::size_t i = 0; i < std::size(kMethodTerms); ++i) {
    if (name == kMethodTerms[i].name) return static_cast<Method>(i);
  }
  fail("input", "There is no method \"", name, "\".");
}

Summary parse_summary(const std::string& name) {
  for (std::size_t i = 0; i < std::size(kSummaryNames); ++i) {
    if (name == kSummaryNames[i]) return static_cast<Summary>(i);
  }
  fail("input", "There is no summary \"", name, "\".");
}

}  // namespace warpbio::ode
