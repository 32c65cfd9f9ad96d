// A shared library opened at run time.
#pragma once

#include <string>
#include <vector>

namespace warpbio {

class SharedLibrary {
 public:
  // Opens the first of `paths` that loads, or fails with a "backend" error that names `title`.
  // The library stays loaded for the life of the process.
  SharedLibrary(const std::string& title, const std::vector<std::string>& paths);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;
  std::string title_;
  void* handle_ = nullptr;
};

}  // namespace warpbio
