// Builds are kept in a folder, under a name that comes from their source.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "jit/toolchain.h"

namespace warpbio::jit {

// A build's file ends in a checksum of the rest, which neither loader minds. One that is cut short
// or damaged counts as absent: loading it could end the process.
class CachedBuild {
 public:
  CachedBuild(const Toolchain& toolchain, const std::string& key, const char* extension);

  const std::string& path() const { return path_; }
  bool exists() const;

  // Unless the file exists, `build` writes it under the temporary name that it is given.
  void ensure(const std::function<void(const std::string& path)>& build) const;

  // Without the checksum; empty if the file does not exist.
  std::string content() const;

 private:
  std::string path_;
};

// How many builds this process has run, as opposed to found in the cache.
int builds_run();

struct TemporaryFile {
  std::string path;
  ~TemporaryFile() { std::remove(path.c_str()); }
};

std::string read_whole_file(const std::string& path);
void write_whole_file(const std::string& path, const std::string& content);

}  // namespace warpbio::jit
