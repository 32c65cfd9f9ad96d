// Every call to the operating system. A port to another one changes system.cpp alone.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "core/monitor.h"

namespace warpbio::os {

// --- Processes ---

long process_id();

// Whether this process is a copy of its parent, as mclapply() makes them, and not a new program.
bool is_forked_copy();

// Runs a program without a shell, with its output going to the file `log`, and returns whether it
// succeeded. One that cannot start is a "compile" error. An interrupt ends its whole process group.
// A handler for SIGCHLD may collect the program first; that counts as success.
bool run_program(Monitor& monitor, std::vector<std::string> command, const std::string& log);

// The cores that Slurm and the control groups of a container or a job allow, if there is a limit.
// Tests give a `root` under which they have laid out the kernel's files.
std::optional<int> core_limit(const std::string& root = "");

// --- Memory ---

// The bytes that the machine and the control groups can still give; infinite if unknown.
double free_memory(const std::string& root = "");

// Asks for 2 MB pages, which make the first touch of a large fresh block several times faster.
void prefer_huge_pages(void* data, std::size_t bytes);

// The bytes that malloc has handed out, if the C library can say.
std::optional<double> heap_bytes();

// Gives malloc's free memory back to the system.
void trim_heap();

// --- Shared libraries ---

// The address of `name` in any library that is already loaded, or null.
void* find_loaded_symbol(const char* name);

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

}  // namespace warpbio::os
