// The parameter sets of a call. A grid is expanded a batch at a time, never as a whole.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace warpbio::ode {

inline constexpr int kSobolBits = 30;
using SobolDirections = std::array<std::uint32_t, kSobolBits>;

// GSL's direction numbers, for up to 40 dimensions.
std::vector<SobolDirections> sobol_directions(int dimensions);

// One input's value in every set.
struct Column {
  // Set s has values[s / repeats % length]: a data frame's column, or one axis of a grid.
  const double* values = nullptr;
  std::size_t length = 0;
  std::size_t repeats = 1;
  std::size_t skipped = 0;  // the sets of a grid that belong to earlier shards

  // Without `values`, one coordinate of Sobol's points, scaled to a range.
  SobolDirections directions{};
  double from = 0, to = 1;
  bool logarithmic = false;

  void fill(std::size_t first, std::size_t count, double* out) const;
};

struct Sets {
  std::size_t count = 0;
  std::vector<Column> columns;
  std::vector<int> source;    // by input: its column, or -1
  std::vector<double> fixed;  // by input: its value otherwise

  // Writes the columns one after another, `count` values each.
  void fill(std::size_t first, std::size_t count, double* out) const;
};

}  // namespace warpbio::ode
