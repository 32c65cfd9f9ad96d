// Builds are kept in a folder, under a name that comes from their content.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "jit/toolchain.h"

namespace warpbio::jit {

// The path of the cached file for `key`, which `build` writes under a temporary name if it is new.
std::string cached_file(const Toolchain& toolchain, const std::string& key, const char* extension,
                        const std::function<void(const std::string& path)>& build);

// How many builds this process has run, as opposed to found in the cache.
int builds_run();

struct TemporaryFile {
  std::string path;
  ~TemporaryFile() { std::remove(path.c_str()); }
};

std::string read_whole_file(const std::string& path);
void write_whole_file(const std::string& path, const std::string& content);

}  // namespace warpbio::jit
