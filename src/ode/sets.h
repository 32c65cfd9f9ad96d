// The parameter sets of a call. A grid is expanded a batch at a time, never as a whole.
#pragma once

#include <warpbio/sobol.h>

#include <cstddef>
#include <vector>

namespace warpbio::ode {

// More than sobol::kMostDimensions are an "input" error.
std::vector<sobol::Directions> sobol_directions(int dimensions);

// One input's value in every set.
struct Column {
  // Set s has values[s / repeats % length]: a data frame's column, or one axis of a grid.
  const double* values = nullptr;
  std::size_t length = 0;
  std::size_t repeats = 1;
  std::size_t skipped = 0;  // the sets of a grid that belong to earlier shards

  // Without `values`, one coordinate of Sobol's points, scaled to a range.
  sobol::Directions directions{};
  double from = 0, to = 1;
  bool logarithmic = false;

  void fill(std::size_t first, std::size_t count, double* out) const;

 private:
  void fill_from_values(std::size_t first, std::size_t count, double* out) const;
  void fill_from_sobol(std::size_t first, std::size_t count, double* out) const;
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
