// Calls whose three arguments repeat, as read counts do, compute each distinct triple about once.
#pragma once

#include <warpbio/portable.h>

#include <vector>

#include "beta/beta.h"

namespace warpbio::beta {

// Whether a sample of the job's triples shows few enough distinct ones for a cache.
bool has_repeats(const Job& job);

// One thread's recent results. A new triple replaces whichever has the same place.
class ResultCache {
 public:
  static constexpr int kPlaceBits = 15;

  struct Entry {
    u64 x, a, b;  // the arguments' bits
    double result;
  };

  static Entry key(double x, double a, double b) {
    return {bit_cast<u64>(x), bit_cast<u64>(a), bit_cast<u64>(b), 0};
  }
  static bool same(const Entry& p, const Entry& q) {
    return ((p.x ^ q.x) | (p.a ^ q.a) | (p.b ^ q.b)) == 0;
  }

  // Multiplicative hashing (Knuth, TAOCP 6.4). Whole numbers differ only in their top bits, so the
  // shapes' are moved down first.
  Entry& place(const Entry& key) {
    const u64 mixed = key.x ^ (key.a >> 21 | key.a << 43) ^ (key.b >> 42 | key.b << 22);
    return entries_[mixed * 0x9E3779B97F4A7C15 >> (64 - kPlaceBits)];
  }

 private:
  // It starts full of a triple of NaNs, whose result is NaN.
  std::vector<Entry> entries_{std::size_t{1} << kPlaceBits,
                              Entry{~u64{0}, ~u64{0}, ~u64{0}, bit_cast<double>(~u64{0})}};
};

}  // namespace warpbio::beta
