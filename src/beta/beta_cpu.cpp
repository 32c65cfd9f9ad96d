#include "beta/beta_cpu.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "beta/special.h"
#include "core/parallel.h"

namespace warpbio::beta {
namespace {

// Values that pass through the stack together, and stay in the first-level cache.
constexpr std::size_t kBlock = 512;
constexpr std::size_t kLongestBatch = 2 * kBlock, kShortestSortedBatch = 64;

Kernels kernels_for([[maybe_unused]] Simd level) {
#if WARPBIO_X86
  if (level >= Simd::avx512) return avx512_kernels();
  if (level == Simd::avx2) return avx2_kernels();
#endif
  return portable_kernels();
}

// The lanes of a register wait for the slowest, and run every method that any of them needs. Taking
// the values in order of effort puts like with like.
bool evaluate_by_effort(const Kernels& kernels, Request request, const double* x, const double* a,
                        const double* b, bool shared, std::size_t count, double* result) {
  kernels.rate_effort(x, a, b, shared, count, result);
  int next_place[kEffortLevels + 1] = {};
  for (std::size_t i = 0; i < count; ++i) ++next_place[static_cast<int>(result[i]) + 1];
  std::partial_sum(next_place, next_place + kEffortLevels, next_place);

  int place[kLongestBatch];
  double sorted_x[kLongestBatch], sorted_a[kLongestBatch], sorted_b[kLongestBatch];
  for (std::size_t i = 0; i < count; ++i) {
    const int to = place[i] = next_place[static_cast<int>(result[i])]++;
    sorted_x[to] = x[i];
    sorted_a[to] = a[shared ? 0 : i];
    sorted_b[to] = b[shared ? 0 : i];
  }
  double values[kLongestBatch];
  const bool unanswered =
      kernels.evaluate(request, sorted_x, sorted_a, sorted_b, shared, count, values);
  for (std::size_t i = 0; i < count; ++i) result[i] = values[place[i]];
  return unanswered;
}

}  // namespace

CpuEvaluator::CpuEvaluator(const Context& context, const Job& job)
    : context_(context),
      job_(job),
      kernels_(kernels_for(context.simd)),
      table_(context, job, kernels_),
      caches_(has_repeats(job) ? context.threads : 0) {}

void CpuEvaluator::run(std::size_t begin, std::size_t end) {
  if (has_table()) {
    // A value from a table costs no more than the first touch of its place in the result.
    constexpr std::size_t kBytes = sizeof(double);
    parallel_pages(context_, job_.result + begin, (end - begin) * kBytes,
                   [&](std::size_t from, std::size_t to) {
                     run_table(begin + from / kBytes, begin + to / kBytes);
                     context_.monitor->advance((to - from) / kBytes);
                   });
    return;
  }
  // Many pieces even out the threads, and keep an interrupt from waiting for long.
  const std::size_t share = round_up(divide_up(end - begin, 16 * context_.threads), kBlock);
  const std::size_t grain = std::min<std::size_t>(share, 1 << 16);
  parallel_ranges(context_, end - begin, grain, [&](std::size_t from, std::size_t to, int worker) {
    if (caches_.empty()) {
      run_direct(begin + from, begin + to);
    } else {
      if (!caches_[worker]) caches_[worker].emplace();
      run_cached(begin + from, begin + to, *caches_[worker]);
    }
    context_.monitor->advance(to - from);
  });
}

void CpuEvaluator::run_direct(std::size_t begin, std::size_t end) {
  double x[kBlock], a[kBlock], b[kBlock];
  for (; begin < end; begin += kBlock) {
    const std::size_t count = std::min(kBlock, end - begin);
    const std::size_t shapes = job_.shares_shapes() ? 1 : count;
    compute(job_.x.view(begin, count, x), job_.shape1.view(begin, shapes, a),
            job_.shape2.view(begin, shapes, b), count, job_.result + begin);
  }
}

// What the cache lacks is collected, so that the direct method gets full registers.
void CpuEvaluator::run_cached(std::size_t begin, std::size_t end, ResultCache& cache) {
  double scratch[3][kBlock], missed[3][kLongestBatch], values[kLongestBatch];
  std::size_t missed_at[kLongestBatch], misses = 0;
  for (; begin < end; begin += kBlock) {
    const std::size_t count = std::min(kBlock, end - begin);
    const double* x = job_.x.view(begin, count, scratch[0]);
    const double* a = job_.shape1.view(begin, count, scratch[1]);
    const double* b = job_.shape2.view(begin, count, scratch[2]);
    for (std::size_t i = 0; i < count; ++i) {
      const ResultCache::Entry key = ResultCache::key(x[i], a[i], b[i]), &found = cache.place(key);
      job_.result[begin + i] = found.result;
      missed[0][misses] = x[i], missed[1][misses] = a[i], missed[2][misses] = b[i];
      missed_at[misses] = begin + i;
      misses += !ResultCache::same(found, key);
    }
    if (misses < kBlock && begin + count < end) continue;
    compute(missed[0], missed[1], missed[2], misses, values);
    for (std::size_t i = 0; i < misses; ++i) {
      ResultCache::Entry entry = ResultCache::key(missed[0][i], missed[1][i], missed[2][i]);
      job_.result[missed_at[i]] = entry.result = values[i];
      cache.place(entry) = entry;
    }
    misses = 0;
  }
}

// What the table cannot answer is collected, so that the direct method gets full registers.
void CpuEvaluator::run_table(std::size_t begin, std::size_t end) {
  const double a = job_.shape1[0], b = job_.shape2[0];
  double scratch[kBlock], missed_x[kLongestBatch];
  double* missed_result[kLongestBatch];
  std::size_t missed = 0;
  for (; begin < end; begin += kBlock) {
    const std::size_t count = std::min(kBlock, end - begin);
    const double* x = job_.x.view(begin, count, scratch);
    double* result = job_.result + begin;
    if (kernels_.look_up(table_.view(), x, count, result)) {
      for (std::size_t i = 0; i < count; ++i) {
        if (!std::isnan(result[i])) continue;
        missed_x[missed] = x[i];
        missed_result[missed++] = result + i;
      }
    }
    if (missed >= kBlock || begin + count == end) {
      double values[kLongestBatch];
      compute(missed_x, &a, &b, missed, values);
      for (std::size_t i = 0; i < missed; ++i) *missed_result[i] = values[i];
      missed = 0;
    }
  }
}

void CpuEvaluator::compute(const double* x, const double* a, const double* b, std::size_t count,
                           double* result) {
  const bool shared = job_.shares_shapes();
  const bool sorted = job_.request.function == Function::cdf && count >= kShortestSortedBatch;
  const bool unanswered =
      sorted ? evaluate_by_effort(kernels_, job_.request, x, a, b, shared, count, result)
             : kernels_.evaluate(job_.request, x, a, b, shared, count, result);
  if (!unanswered) return;
  bool produced = false;
  for (std::size_t i = 0; i < count; ++i) {
    if (!std::isnan(result[i])) continue;
    const double shape1 = a[shared ? 0 : i], shape2 = b[shared ? 0 : i];
    result[i] = special_value(job_.request, x[i], shape1, shape2);
    produced = produced || beta::produced_nan(result[i], x[i], shape1, shape2);
  }
  if (produced) produced_nan_ = true;
}

bool evaluate_cpu(const Context& context, const Job& job) {
  CpuEvaluator cpu(context, job);
  cpu.run(0, job.size);
  return cpu.produced_nan();
}

}  // namespace warpbio::beta
