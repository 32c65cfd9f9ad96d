#include "core/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace warpbio {

SharedLibrary::SharedLibrary(const std::string& title, const std::vector<std::string>& paths)
    : title_(title) {
  std::string reasons;
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reasons += concat("\n  ", dlerror());
  }
  fail("backend", title, " could not be loaded:", reasons);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    fail("backend", title_, " has no function ", name, "; it may be too old.");
  return address;
}

}  // namespace warpbio
