#include "ode/sets.h"

#include <gsl/gsl_qrng.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/error.h"

namespace warpbio::ode {
namespace {

constexpr double kSobolScale = 1.0 / (1 << kSobolBits);

// The first directions, from which the recurrence of the rest can be told.
constexpr int kKnownDirections = 13;
constexpr int kHighestDegree = 8;

// Sobol's recurrence for the primitive polynomial of `degree` with inner coefficients `taps`.
std::uint32_t next_direction(const SobolDirections& v, int bit, int degree, unsigned taps) {
  std::uint32_t direction = v[bit - degree] ^ v[bit - degree] >> degree;
  for (int k = 1; k < degree; ++k) direction ^= (taps >> (k - 1) & 1) * v[bit - k];
  return direction;
}

// Continues the directions by the lowest recurrence that explains the known ones. The first
// dimension has none: it is van der Corput's sequence.
void extend(SobolDirections& v, bool is_first) {
  for (int bit = kKnownDirections; is_first && bit < kSobolBits; ++bit) v[bit] = v[bit - 1] >> 1;
  for (int degree = 1; !is_first && degree <= kHighestDegree; ++degree) {
    for (unsigned taps = 0; taps < 1u << (degree - 1); ++taps) {
      int bit = degree;
      while (bit < kKnownDirections && v[bit] == next_direction(v, bit, degree, taps)) ++bit;
      if (bit < kKnownDirections) continue;
      for (; bit < kSobolBits; ++bit) v[bit] = next_direction(v, bit, degree, taps);
      return;
    }
  }
  if (!is_first) fail("internal", "GSL's Sobol sequence follows no known recurrence.");
}

}  // namespace

// GSL gives points only in order. Point 2^b differs from the one before it by direction b.
std::vector<SobolDirections> sobol_directions(int dimensions) {
  if (dimensions > static_cast<int>(gsl_qrng_sobol->max_dimension)) {
    fail("input", "Sobol points have at most ", gsl_qrng_sobol->max_dimension, " dimensions, not ",
         dimensions, ".");
  }
  const std::unique_ptr<gsl_qrng, void (*)(gsl_qrng*)> generator(
      gsl_qrng_alloc(gsl_qrng_sobol, dimensions), gsl_qrng_free);
  if (!generator) throw std::bad_alloc();
  std::vector<SobolDirections> directions(dimensions);
  std::vector<double> before(dimensions), point(dimensions);
  for (int index = 1, bit = 0; bit < kKnownDirections; ++index) {
    before.swap(point);
    gsl_qrng_get(generator.get(), point.data());
    if (index != 1 << bit) continue;
    for (int d = 0; d < dimensions; ++d) {
      directions[d][bit] = static_cast<std::uint32_t>(point[d] / kSobolScale) ^
                           static_cast<std::uint32_t>(before[d] / kSobolScale);
    }
    ++bit;
  }
  for (int d = 0; d < dimensions; ++d) extend(directions[d], d == 0);
  return directions;
}

void Column::fill(std::size_t first, std::size_t count, double* out) const {
  first += skipped;
  if (values != nullptr) {
    std::size_t index = first / repeats % length, used = first % repeats;
    for (std::size_t done = 0; done < count; used = 0) {
      const std::size_t run =
          std::min(count - done, repeats == 1 ? length - index : repeats - used);
      if (repeats == 1) {
        std::copy_n(values + index, run, out + done);
      } else {
        std::fill_n(out + done, run, values[index]);
      }
      index = (index + (repeats == 1 ? run : 1)) % length;
      done += run;
    }
    return;
  }
  // In Gray-code order, starting after the corner at the origin, as GSL does.
  std::uint32_t point = 0;
  for (int bit = 0; bit < kSobolBits; ++bit)
    point ^= ((first ^ first >> 1) >> bit & 1) * directions[bit];
  const double low = logarithmic ? std::log(from) : from;
  const double width = (logarithmic ? std::log(to) : to) - low;
  for (std::size_t i = 0; i < count; ++i) {
    point ^= directions[__builtin_ctzll(first + i + 1)];
    const double value = low + width * (point * kSobolScale);
    out[i] = logarithmic ? std::exp(value) : value;
  }
}

void Sets::fill(std::size_t first, std::size_t batch, double* out) const {
  for (std::size_t j = 0; j < columns.size(); ++j) columns[j].fill(first, batch, out + j * batch);
}

}  // namespace warpbio::ode
