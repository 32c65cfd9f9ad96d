#include "ode/sets.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace warpbio::ode {

std::vector<sobol::Directions> sobol_directions(int dimensions) {
  if (dimensions > sobol::kMostDimensions) {
    fail("input", "Sobol points have at most ", sobol::kMostDimensions, " dimensions, not ",
         dimensions, ".");
  }
  std::vector<sobol::Directions> directions(dimensions);
  sobol::write_directions(dimensions, directions.data());
  return directions;
}

void Column::fill(std::size_t first, std::size_t count, double* out) const {
  if (values != nullptr) {
    fill_from_values(first + skipped, count, out);
  } else {
    fill_from_sobol(first + skipped, count, out);
  }
}

void Column::fill_from_values(std::size_t first, std::size_t count, double* out) const {
  std::size_t index = first / repeats % length, used = first % repeats;
  for (std::size_t done = 0; done < count; used = 0) {
    const std::size_t run = std::min(count - done, repeats == 1 ? length - index : repeats - used);
    if (repeats == 1) {
      std::copy_n(values + index, run, out + done);
    } else {
      std::fill_n(out + done, run, values[index]);
    }
    index = (index + (repeats == 1 ? run : 1)) % length;
    done += run;
  }
}

// Set s is point s + 1: the corner at the origin is left out.
void Column::fill_from_sobol(std::size_t first, std::size_t count, double* out) const {
  constexpr double kScale = 1.0 / (1 << sobol::kBits);
  const double low = logarithmic ? std::log(from) : from;
  const double width = (logarithmic ? std::log(to) : to) - low;
  u32 coordinate = directions.at(first);
  for (std::size_t i = 0; i < count; ++i) {
    coordinate = directions.at(first + i + 1, coordinate);
    const double value = low + width * (coordinate * kScale);
    out[i] = logarithmic ? std::exp(value) : value;
  }
}

void Sets::fill(std::size_t first, std::size_t batch, double* out) const {
  for (std::size_t j = 0; j < columns.size(); ++j) columns[j].fill(first, batch, out + j * batch);
}

}  // namespace warpbio::ode
