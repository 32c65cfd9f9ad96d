#include "jit/host.h"

#include <filesystem>
#include <unordered_map>

#include "core/error.h"
#include "core/system.h"
#include "jit/cache.h"

namespace warpbio::jit {
namespace {

std::vector<std::string> host_flags(Simd simd) {
  std::vector<std::string> flags = {"-std=gnu++17",
                                    "-O2",
                                    "-fPIC",
                                    "-shared",
                                    "-pipe",
                                    "-w",
                                    "-fvisibility=hidden",
                                    "-ftree-vectorize",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-ffp-contract=fast",
                                    concat("-DWARPBIO_VECTOR_BYTES=", vector_bytes(simd))};
  if (simd >= Simd::avx2) flags.insert(flags.end(), {"-mavx2", "-mfma"});
  if (simd >= Simd::avx512) {
    flags.insert(flags.end(), {"-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl",
                               "-mprefer-vector-width=512"});
  }
  return flags;
}

void compile_for_host(const Context& context, const Toolchain& toolchain, const std::string& source,
                      const std::string& library) {
  if (toolchain.compiler.empty()) {
    fail("compile",
         "No C++ compiler was found. Install the one that R was built with, name one in ",
         "options(warpbio.compiler), or pass compile = FALSE to use the interpreter.");
  }
  const TemporaryFile code{library + ".cpp"}, log{library + ".log"};
  write_whole_file(code.path, source);
  std::vector<std::string> command = toolchain.compiler;
  for (const std::string& flag : host_flags(context.simd)) command.push_back(flag);
  command.insert(command.end(), {"-I" + toolchain.include_folder, code.path, "-o", library, "-lm"});
  context.monitor->begin("Compiling the model", 0);
  if (!os::run_program(*context.monitor, command, log.path) || !std::filesystem::exists(library)) {
    fail("compile", "The compiler ", command[0], " could not build the model:\n",
         read_whole_file(log.path).substr(0, 3000));
  }
}

}  // namespace

int vector_bytes(Simd simd) { return simd >= Simd::avx512 ? 64 : simd == Simd::avx2 ? 32 : 16; }

void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source) {
  static std::unordered_map<std::string, void*> loaded;
  std::string key;
  for (const std::string& word : toolchain.compiler) key += word + " ";
  for (const std::string& flag : host_flags(context.simd)) key += flag + " ";
  key += source;
  void*& kernel = loaded[key];
  if (kernel == nullptr) {
    const std::string path = cached_file(toolchain, key, ".so", [&](const std::string& library) {
      compile_for_host(context, toolchain, source, library);
    });
    kernel = os::SharedLibrary("The compiled model", {path}).function<void>(kKernelName);
  }
  return kernel;
}

}  // namespace warpbio::jit
