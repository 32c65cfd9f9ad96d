// The one exception type of the core. The bindings turn it into a classed R condition.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace warpbio {

class Error : public std::runtime_error {
 public:
  // `kind` names the R subclass: "input" becomes warpbio_input_error. It must be a literal.
  Error(const char* kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  const char* kind() const { return kind_; }

 private:
  const char* kind_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Common kinds are "input", "file", "memory", "backend", "cuda" and "internal".
template <class... Parts>
[[noreturn]] void fail(const char* kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

}  // namespace warpbio
