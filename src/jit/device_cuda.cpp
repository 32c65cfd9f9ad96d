#include "jit/device.h"

#include <cuda.h>
#include <nvrtc.h>

#include <future>
#include <thread>
#include <unordered_map>

#include "cuda/status.h"
#include "cuda/toolkit.h"
#include "jit/cache.h"

namespace warpbio::jit {
namespace {

const os::SharedLibrary& nvrtc() {
  static const os::SharedLibrary library =
      cuda::open_toolkit_library("NVRTC", "nvrtc", CUDA_VERSION / 1000);
  return library;
}

const os::SharedLibrary& driver() {
  static const os::SharedLibrary library("The CUDA driver", {"libcuda.so.1"});
  return library;
}

void check(CUresult code, const char* doing) {
  if (code == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  WARPBIO_IMPORT(driver(), cuGetErrorString)(code, &reason);
  fail(code == CUDA_ERROR_OUT_OF_MEMORY ? "memory" : "cuda", "CUDA failed while ", doing, ": ",
       reason, ".");
}

struct Program {
  nvrtcProgram handle = nullptr;
  ~Program() { WARPBIO_IMPORT(nvrtc(), nvrtcDestroyProgram)(&handle); }
};

std::string run_nvrtc(const std::string& source, const std::vector<std::string>& options) {
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  Program program;
  nvrtcResult result = WARPBIO_IMPORT(nvrtc(), nvrtcCreateProgram)(&program.handle, source.c_str(),
                                                                   "model.cu", 0, nullptr, nullptr);
  if (result == NVRTC_SUCCESS) {
    result =
        WARPBIO_IMPORT(nvrtc(), nvrtcCompileProgram)(program.handle, words.size(), words.data());
  }
  std::size_t size = 0;
  if (result != NVRTC_SUCCESS) {
    WARPBIO_IMPORT(nvrtc(), nvrtcGetProgramLogSize)(program.handle, &size);
    std::string log(size + 1, '\0');
    WARPBIO_IMPORT(nvrtc(), nvrtcGetProgramLog)(program.handle, log.data());
    fail("compile", "NVRTC could not build the model (",
         WARPBIO_IMPORT(nvrtc(), nvrtcGetErrorString)(result), "):\n", log.substr(0, 3000).c_str());
  }
  WARPBIO_IMPORT(nvrtc(), nvrtcGetCUBINSize)(program.handle, &size);
  std::string cubin(size, '\0');
  WARPBIO_IMPORT(nvrtc(), nvrtcGetCUBIN)(program.handle, cubin.data());
  return cubin;
}

// NVRTC cannot be stopped, so it runs on a thread that an interrupt leaves to finish by itself.
std::string run_nvrtc_interruptibly(const Context& context, const std::string& source,
                                    const std::vector<std::string>& options) {
  nvrtc();
  std::packaged_task<std::string()> task([=] { return run_nvrtc(source, options); });
  std::future<std::string> cubin = task.get_future();
  std::thread(std::move(task)).detach();
  context.monitor->begin("Compiling the model", 0);
  while (cubin.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    context.monitor->poll();
  }
  return cubin.get();
}

}  // namespace

std::string compile_cubin(const Context& context, const Toolchain& toolchain,
                          const std::string& source, int capability) {
  const std::vector<std::string> options = {concat("-arch=sm_", capability), "-std=c++17", "-w",
                                            "-default-device", "-I" + toolchain.include_folder};
  const std::string key = concat("nvrtc ", CUDA_VERSION, " ", options[0], "\n", source);
  const CachedBuild build(toolchain, key, ".cubin");
  build.ensure([&](const std::string& path) {
    write_whole_file(path, run_nvrtc_interruptibly(context, source, options));
  });
  return build.content();
}

DeviceKernel::DeviceKernel(const Context& context, const Toolchain& toolchain,
                           const std::string& source) {
  static std::unordered_map<std::string, CUfunction> loaded;
  CUfunction& function = loaded[concat(context.device, "\n", source)];
  if (function == nullptr) {
    const int capability = cuda::status().devices[context.device].capability;
    const std::string cubin = compile_cubin(context, toolchain, source, capability);
    CUmodule module = nullptr;
    check(WARPBIO_IMPORT(driver(), cuModuleLoadData)(&module, cubin.data()), "loading the model");
    check(WARPBIO_IMPORT(driver(), cuModuleGetFunction)(&function, module, kKernelName),
          "loading the model");
  }
  function_ = function;
}

void DeviceKernel::launch(std::size_t blocks, int threads, CUstream_st* stream,
                          const void* parameter, std::size_t shared_bytes) const {
  static const auto launch_kernel = WARPBIO_IMPORT(driver(), cuLaunchKernel);
  void* parameters[] = {const_cast<void*>(parameter)};
  check(launch_kernel(function_, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, parameters,
                      nullptr),
        "starting the model's kernel");
}

}  // namespace warpbio::jit
