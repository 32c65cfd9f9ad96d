// The toolkit's large libraries are opened on first use, never linked: cuBLAS alone takes half a
// second and 150 MB, and the package must load on machines without them.
#pragma once

#include <string>

#include "build_config.h"
#include "core/error.h"
#include "core/system.h"

// The function `name` of a SharedLibrary, typed by its declaration. Headers rename many functions
// through macros (cublasDgemm is cublasDgemm_v2), hence the second expansion.
#define WARPBIO_QUOTE(name) #name
#define WARPBIO_IMPORT(library, name) (library).function<decltype(name)>(WARPBIO_QUOTE(name))

namespace warpbio::cuda {

// Tries lib<name>.so.<major> in the toolkit that configure found, then on the loader's path.
inline os::SharedLibrary open_toolkit_library(const std::string& title, const std::string& name,
                                              int major) {
  const std::string file = concat("lib", name, ".so.", major);
  return os::SharedLibrary(title, {concat(build::kCudaLibraryFolder, "/", file), file});
}

}  // namespace warpbio::cuda
