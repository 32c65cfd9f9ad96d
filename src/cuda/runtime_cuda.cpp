#include <thread>

#include "core/error.h"
#include "cuda/runtime.h"

namespace warpbio::cuda {
namespace {

template <class Query>
void wait_until_ready(const Context& context, Query query) {
  cudaError_t code;
  while ((code = query()) == cudaErrorNotReady) {
    context.monitor->poll();
    std::this_thread::yield();
  }
  check(code, "waiting for the card");
}

}  // namespace

// These failures stick to the process: every later call repeats them.
const char* failure_advice(int code) {
  switch (code) {
    case cudaErrorLaunchTimeout:
      return " A card that drives a display ends long kernels. Restart this session to use the "
             "card "
             "again, and run this job on the CPU or on a card without a display.";
    case cudaErrorECCUncorrectable:
    case cudaErrorIllegalAddress:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
      return " Save your work and restart this session: until then, the card cannot be used.";
    default:
      return "";
  }
}

void check(cudaError_t code, const char* doing) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // clears it, so that the next call is not blamed
  if (code == cudaErrorMemoryAllocation) {
    fail("memory", "The GPU ran out of memory while ", doing,
         ". Free some, lower the option warpbio.gpu_memory, or use backend = \"cpu\".");
  }
  fail("cuda", "CUDA failed while ", doing, ": ", cudaGetErrorString(code), ".",
       failure_advice(code));
}

int resident_blocks(int device, const void* kernel, int threads) {
  int multiprocessors = 0, each = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device),
        "asking for the card's size");
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0),
        "loading a kernel");
  return multiprocessors * each;
}

Event::Event() {
  check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "making an event");
}

Event::~Event() { cudaEventDestroy(event_); }

void Event::record(cudaStream_t stream) {
  check(cudaEventRecord(event_, stream), "recording an event");
}

void Event::wait(const Context& context) const {
  wait_until_ready(context, [&] { return cudaEventQuery(event_); });
}

Stream::Stream(Priority priority) {
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "making a stream");
  check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking,
                                     priority == Priority::urgent ? greatest : least),
        "making a stream");
}

Stream::~Stream() {
  cudaStreamSynchronize(stream_);
  cudaStreamDestroy(stream_);
}

void Stream::follow(const Event& event) const {
  check(cudaStreamWaitEvent(stream_, event, 0), "ordering two streams");
}

void Stream::wait(const Context& context) const {
  wait_until_ready(context, [&] { return cudaStreamQuery(stream_); });
}

}  // namespace warpbio::cuda
