// In one population, the next count of a mutation without an effect of its own depends on its count
// alone. Rare alleles are half the work and the dearest to draw, so the stage that lasts longest
// gets Walker's alias tables for them: one look-up, exact to 2^-32.
#pragma once

#include <vector>

#include "wf/model.h"

namespace warpbio::wf {

inline constexpr int kTableRows = 64, kTableBits = 7, kTableColumns = 1 << kTableBits;

struct DriftTable {
  explicit DriftTable(const Model& model);

  i32 stage = -1;  // none
  i32 rows = 0;    // it serves the counts below this
  // [count][column]: the share of the column that is its own in the high bits, the alias in the
  // low.
  std::vector<u32> entries;
};

WARPBIO_INLINE i32 draw_from_table(const u32* entries, i32 count, u32 bits) {
  const i32 column = bits >> (32 - kTableBits);
  const u32 entry = entries[count * kTableColumns + column];
  return (bits << kTableBits | (kTableColumns - 1)) < entry ? column : entry & (kTableColumns - 1);
}

}  // namespace warpbio::wf
