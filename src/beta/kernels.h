// The SIMD loops of the CPU back end, one set for each instruction set.
//
// with_simd() does not serve here: the maths needs intrinsics and masks deep inside templates, so
// each set is a translation unit of its own that defines registers and then includes loops.h.
#pragma once

#include <cstddef>

#include "beta/request.h"
#include "core/simd.h"

namespace warpbio::beta {

// A table cuts each octave of its key into 2^kCellBits cells. The key is min(x, 1 - x), with a cell
// for either side of 1/2, or -x if x is a logarithm.
inline constexpr int kCellBits = 7;
inline constexpr int kCellTerms = 8;

// With p(d) = terms[1] d + ... + terms[7] d^7 and d running from -1 to 1 across the cell, the value
// is terms[0] exp(p(d)), or terms[0] + p(d) in an additive table. NaN marks an empty cell.
struct alignas(64) Cell {
  double terms[kCellTerms];
};

struct TableView {
  const Cell* cells;  // two for each key, and then one empty cell
  std::size_t first_key, keys;
  bool takes_log, additive;
  double ceiling;  // keeps a probability or quantile from being rounded above 1
};

inline constexpr int kEffortLevels = 32;

// The first two loops write NaN where they have no answer, and tell whether they did.
struct Kernels {
  // No answer is given for the arguments of special_value(). With `shared`, a and b hold one value.
  bool (*evaluate)(Request request, const double* x, const double* a, const double* b, bool shared,
                   std::size_t count, double* result);
  bool (*look_up)(const TableView& table, const double* x, std::size_t count, double* result);
  // Guesses the work that each value of the CDF needs, on a scale from 0 to below kEffortLevels.
  void (*rate_effort)(const double* x, const double* a, const double* b, bool shared,
                      std::size_t count, double* effort);
};

Kernels portable_kernels();
#if WARPBIO_X86
Kernels avx2_kernels();
Kernels avx512_kernels();
#endif

}  // namespace warpbio::beta

// Every function defined between these two may use the instructions named. Include all standard
// headers before, or the linker might keep such a copy of one of their inline functions.
#define WARPBIO_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define WARPBIO_BEGIN_TARGET(features) \
  WARPBIO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define WARPBIO_END_TARGET WARPBIO_PRAGMA(clang attribute pop)
#else
#define WARPBIO_BEGIN_TARGET(features) WARPBIO_PRAGMA(GCC target(features))
#define WARPBIO_END_TARGET
#endif
