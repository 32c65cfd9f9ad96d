// Cells are summed as whole multiples of 2^-32, so that the order of the additions does not matter.
#include <algorithm>

#include "cuda/staging.h"
#include "wf/spectrum_sum_cuda.h"
#include "wf/streams.h"

namespace warpbio::wf {
namespace {

using Part = DeviceSpectrum::Part;

constexpr u32 kThreads = 256, kRowsPerThread = 128;
constexpr int kMostParts = 40;  // more would give the spectrum over 2^40 cells
constexpr double kUnit = 0x1p-32;
constexpr std::size_t kWeightBytes = std::size_t{32} << 20, kLaunchProducts = std::size_t{1} << 32;

// Some rows of a chunk.
struct Slab {
  const Part* parts;
  int part_count;
  u32 width, rows;
  const i32* counts;  // [population][capacity]
  std::size_t capacity;
  double* weights;  // [row][width]
};

__device__ inline std::size_t thread_number() {
  return std::size_t{blockIdx.x} * kThreads + threadIdx.x;
}

__device__ inline double log_choose(double n, double k) {
  return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

// The chance of i copies in a sample of n, when k of m chromosomes have the allele.
__device__ inline double sample_weight(double i, double n, double k, double m,
                                       bool with_replacement) {
  if (k == 0 || k == m) return i == (k == 0 ? 0 : n);
  if (with_replacement) return exp(log_choose(n, i) + i * log(k / m) + (n - i) * log1p(-k / m));
  if (i > k || n - i > m - k) return 0;
  return exp(log_choose(k, i) + log_choose(m - k, n - i) - log_choose(m, n));
}

__global__ void weight_kernel(Slab slab, bool with_replacement) {
  const std::size_t row = thread_number() / slab.width;
  const u32 column = thread_number() % slab.width;
  if (row >= slab.rows) return;
  const Part* part = slab.parts + slab.part_count - 1;
  while (part->first > column) --part;
  slab.weights[thread_number()] = sample_weight(column - part->first, part->sample,
                                                slab.counts[part->population * slab.capacity + row],
                                                part->chromosomes, with_replacement);
}

// A thread sums one cell over some rows.
__global__ void average_kernel(Slab slab, std::size_t cells, u64* totals) {
  const std::size_t cell = thread_number() % cells,
                    first = thread_number() / cells * kRowsPerThread;
  u32 columns[kMostParts];
  std::size_t rest = cell;
  for (int p = 0; p < slab.part_count; ++p) {
    columns[p] = slab.parts[p].first + rest % (slab.parts[p].sample + 1);
    rest /= slab.parts[p].sample + 1;
  }
  u64 sum = 0;
  for (std::size_t row = first; row < first + kRowsPerThread && row < slab.rows; ++row) {
    double product = 1 / kUnit;
    for (int p = 0; p < slab.part_count; ++p)
      product *= slab.weights[row * slab.width + columns[p]];
    sum += __double2ull_rn(product);
  }
  if (sum > 0) atomicAdd(totals + cell, sum);
}

__global__ void draw_kernel(Slab slab, u64 key, u64 first, const u32* items, u64* totals) {
  const std::size_t row = thread_number();
  if (row >= slab.rows) return;
  std::size_t cell = 0;
  for (int p = slab.part_count; p-- > 0;) {
    const Part part = slab.parts[p];
    const double* weights = slab.weights + row * slab.width + part.first;
    double u = sample_uniform(key, first + items[row], part.population);
    i32 copies = 0;
    while (copies < part.sample && (u -= weights[copies]) > 0) ++copies;
    cell = cell * (part.sample + 1) + copies;
  }
  atomicAdd(totals + cell, u64{1} << 32);
}

u32 blocks_for(std::size_t threads) { return static_cast<u32>(divide_up(threads, kThreads)); }

}  // namespace

DeviceSpectrum::DeviceSpectrum(const Context& context, SpectrumSum& sum, const cuda::Stream& stream)
    : context_(context),
      sum_(sum),
      stream_(stream),
      totals_(context, sum.tally.empty() ? sum.cells : sum.tally.size()) {
  totals_.clear(stream_);
  if (tally() != nullptr) return;
  std::vector<Part> parts;
  for (std::size_t p = 0; p < sum.request.sample.size(); ++p) {
    if (sum.request.sample[p] == 0) continue;
    parts.push_back(
        {static_cast<i32>(p), sum.request.chromosomes[p], sum.request.sample[p], width_});
    width_ += sum.request.sample[p] + 1;
  }
  parts_ = cuda::to_device(context, parts);
  const std::size_t bytes = std::min(kWeightBytes, cuda::memory_budget(context) / 8);
  weights_ = cuda::Buffer<double>(context, std::max<std::size_t>(bytes / sizeof(double), width_));
}

void DeviceSpectrum::add(const Chunk& chunk, u32 rows) {
  if (rows == 0) return;
  const std::size_t most =
      std::clamp<std::size_t>(kLaunchProducts / sum_.cells, 1, weights_.size() / width_);
  for (std::size_t first = 0; first < rows; first += most) {
    const Slab slab{parts_.data(),
                    static_cast<int>(parts_.size()),
                    width_,
                    static_cast<u32>(std::min(most, rows - first)),
                    chunk.row_counts + first,
                    chunk.capacity,
                    weights_.data()};
    weight_kernel<<<blocks_for(std::size_t{slab.rows} * width_), kThreads, 0, stream_>>>(
        slab, sum_.request.with_replacement);
    if (sum_.key) {
      draw_kernel<<<blocks_for(slab.rows), kThreads, 0, stream_>>>(
          slab, *sum_.key, chunk.first, chunk.row_items + first, totals_.data());
    } else {
      const u32 blocks = blocks_for(divide_up(slab.rows, kRowsPerThread) * sum_.cells);
      average_kernel<<<blocks, kThreads, 0, stream_>>>(slab, sum_.cells, totals_.data());
    }
    cuda::check_launch("summing the spectrum");
    stream_.wait(context_);
  }
  sum_.add_cells(cuda::to_host(context_, totals_), kUnit);
  totals_.clear(stream_);
}

void DeviceSpectrum::finish() {
  stream_.wait(context_);
  if (tally() != nullptr) sum_.tally = cuda::to_host(context_, totals_);
}

}  // namespace warpbio::wf
