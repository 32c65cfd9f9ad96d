#include "wf/drift_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

namespace warpbio::wf {
namespace {

constexpr i64 kWords = i64{1} << 32, kColumnWords = kWords / kTableColumns;

// How many of the 2^32 random words give each draw.
using Shares = std::array<i64, kTableColumns>;

// Nothing if the distribution reaches past the last column.
std::optional<Shares> binomial_shares(int size, double mean) {
  const bool mirrored = 2 * mean > size;
  if (mirrored && size >= kTableColumns) return std::nullopt;
  const double p = std::max(mirrored ? size - mean : mean, 0.0) / size;
  double term = std::exp(size * std::log1p(-p)), below = 0;
  Shares shares{};
  i64 given = 0;
  for (int k = 0; k < kTableColumns && k <= size; ++k) {
    below += term;
    given += shares[mirrored ? size - k : k] = std::llround(below * kWords) - given;
    term *= p / (1 - p) * (size - k) / (k + 1);
  }
  return given == kWords ? std::optional(shares) : std::nullopt;
}

// Tops up each short column from one that has words to spare.
void fill_aliases(Shares shares, u32* row) {
  std::vector<u32> short_columns, long_columns;
  for (u32 k = 0; k < kTableColumns; ++k) {
    row[k] = k;
    (shares[k] < kColumnWords ? short_columns : long_columns).push_back(k);
  }
  while (!short_columns.empty()) {
    const u32 k = short_columns.back(), donor = long_columns.back();
    short_columns.pop_back();
    row[k] = static_cast<u32>(shares[k]) << kTableBits | donor;
    if ((shares[donor] -= kColumnWords - shares[k]) < kColumnWords) {
      long_columns.pop_back();
      short_columns.push_back(donor);
    }
  }
}

}  // namespace

DriftTable::DriftTable(const Model& model) {
  if (model.populations > 1 || !model.knots.empty() || model.generations == 0) return;
  std::vector<int> lengths(model.demes.size());
  for (int t = 1; t <= model.generations; ++t) ++lengths[model.stage_of[t]];
  stage = static_cast<i32>(std::max_element(lengths.begin(), lengths.end()) - lengths.begin());
  const Deme& deme = model.demes[stage];
  entries.resize(kTableRows * kTableColumns);
  for (; rows < kTableRows; ++rows) {
    const double mean = rows * model.flow[stage];
    if (mean > deme.size.real + 1e-6) break;  // more copies than there are parents
    const auto shares =
        binomial_shares(deme.size.whole,
                        after_selection(deme, mean, selection_factor(model.view(), deme, mean, 1)));
    if (!shares) break;
    fill_aliases(*shares, &entries[rows * kTableColumns]);
  }
}

}  // namespace warpbio::wf
