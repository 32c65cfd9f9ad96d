// Checked calls, and streams and events that own their handles.
#pragma once

#include <cuda_runtime_api.h>

#include "core/context.h"

namespace warpbio::cuda {

// Turns a failure into a "cuda" or "memory" error. `doing` reads like "copying the genotypes".
void check(cudaError_t code, const char* doing);

// What to add to the message of a failure with this code, which the runtime and the driver share.
const char* failure_advice(int code);

// Call after every kernel launch.
inline void check_launch(const char* doing) { check(cudaGetLastError(), doing); }

// How many blocks of a kernel the card holds at once.
int resident_blocks(int device, const void* kernel, int threads);

class Event {
 public:
  Event();
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void record(cudaStream_t stream);
  bool done() const { return cudaEventQuery(event_) != cudaErrorNotReady; }
  // Blocks the host until the recorded work is done, polling the monitor meanwhile.
  void wait(const Context& context) const;
  operator cudaEvent_t() const { return event_; }

 private:
  cudaEvent_t event_ = nullptr;
};

// A stream that does not synchronise with the default stream. An interrupt cannot stop a running
// kernel, so keep what is queued at any moment well under a second.
class Stream {
 public:
  enum class Priority { normal, urgent };
  explicit Stream(Priority priority = Priority::normal);
  ~Stream();  // waits for the queued work
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Makes later work in this stream wait for the event's recorded work.
  void follow(const Event& event) const;
  // Blocks the host until the stream is empty, polling the monitor meanwhile.
  void wait(const Context& context) const;
  operator cudaStream_t() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace warpbio::cuda
