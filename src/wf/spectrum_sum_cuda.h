// Sums a spectrum on the card, from the rows of a simulation's chunks.
#pragma once

#include "cuda/buffer.h"
#include "wf/kernels.h"
#include "wf/spectrum_sum.h"

namespace warpbio::wf {

class DeviceSpectrum {
 public:
  DeviceSpectrum(const Context& context, SpectrumSum& sum, const cuda::Stream& stream);

  // For Chunk::tally.
  u64* tally() const { return sum_.tally.empty() ? nullptr : totals_.data(); }
  void add(const Chunk& chunk, u32 rows);
  void finish();

  // One sampled population, and where its weights start among those of a row.
  struct Part {
    i32 population, chromosomes, sample;
    u32 first;
  };

 private:
  const Context& context_;
  SpectrumSum& sum_;
  const cuda::Stream& stream_;
  u32 width_ = 0;  // weights in a row
  cuda::Buffer<Part> parts_;
  cuda::Buffer<double> weights_;
  cuda::Buffer<u64> totals_;  // the tally, or the cells of one chunk
};

}  // namespace warpbio::wf
