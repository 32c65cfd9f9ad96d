// What happens to one mutation in one generation. The CPU and the GPU share all of it.
#pragma once

#include <warpbio/binomial.h>

namespace warpbio::wf {

// Random words come four generations at a time: block b serves generations 4b + 1 to 4b + 4.
inline constexpr int kBlock = 4;

// A frequency-dependent s is tabulated at kCurveSteps + 1 frequencies, which crowd towards 0 and 1.
inline constexpr int kCurveSteps = 1024;

// One population in one generation.
struct Deme {
  BinomialSize size;  // in chromosomes; 0 if the population does not exist
  double inverse_size;
  double heterozygote, homozygote;  // fitness less 1, before the curve and the mutation's effect
  double inbreeding;
  double mutations;  // expected new ones
  i64 curve;         // where its table starts, or -1
};

// A point of the quantile function of a distribution of fitness effects.
struct Knot {
  double probability, effect;
};

// A model as plain pointers, to host or to device memory. Generations with the same parameters, and
// parents of the same number, share a stage.
struct ModelView {
  int populations;
  const i32* stage_of;  // by generation, padded to a whole block
  const Deme* demes;    // [stage][population]
  const double* flow;   // [stage][to][from]: expected offspring of a parental copy
  const double* curves;
  const Knot* knots;
  int knot_count;  // 0 without a distribution of effects
};

// What a mutation's random numbers are keyed on. Its place in the output is left out, so that a
// small change to the model leaves most mutations with the numbers that they had.
struct Tag {
  u32 index;  // among those of the same generation and origin
  u32 born;
  u32 origin;
};

WARPBIO_INLINE Words drift_words(u64 key, Tag tag, u32 block, u32 population) {
  return philox(key, {tag.index, tag.born, block, tag.origin << 16 | population});
}

WARPBIO_INLINE double draw_effect(const ModelView& model, u64 key, Tag tag) {
  if (model.knot_count == 0) return 1;
  const Words bits = drift_words(key, tag, ~0u, 0);
  const double u = uniform(bits.a, bits.b);
  int low = 0, high = model.knot_count - 1;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    (model.knots[middle].probability <= u ? low : high) = middle;
  }
  const Knot a = model.knots[low], b = model.knots[high];
  return a.effect + (b.effect - a.effect) * (u - a.probability) / (b.probability - a.probability);
}

// Linear interpolation between the frequencies 2 (i / kCurveSteps)^2 and their mirror images.
WARPBIO_INLINE double curve_at(const double* table, double x) {
  const bool upper = x > 0.5;
  const double scaled = fmax(upper ? 1 - x : x, 0.0) * (kCurveSteps * kCurveSteps / 2);
  const int i = int(sqrt(scaled));
  const double near = table[upper ? kCurveSteps - i : i];
  const double far = table[upper ? kCurveSteps - i - 1 : i + 1];
  return near + (far - near) * (scaled - i * i) / (2 * i + 1);
}

// The factor on the deme's two selection coefficients, for a mutation with `mean` expected copies.
WARPBIO_INLINE double selection_factor(const ModelView& model, const Deme& deme, double mean,
                                       double effect) {
  return deme.curve < 0 ? effect : curve_at(model.curves + deme.curve, mean * deme.inverse_size);
}

// The expected number of copies after selection, from that before it. With y = 1 - x, the genotypes
// have the frequencies x^2 + Fxy, 2xy(1 - F) and y^2 + Fxy, and each is weighted by its fitness.
WARPBIO_INLINE double after_selection(const Deme& deme, double mean, double factor) {
  const double x = mean * deme.inverse_size;
  const double y = fast::select(x < 1 - 1e-13, 1 - x, 0.0);  // fixed means fixed, even if lethal
  const double mixed = x * y * (1 - deme.inbreeding);
  const double half_heterozygotes = mixed * (1 + factor * deme.heterozygote);
  const double derived = (x - mixed) * (1 + factor * deme.homozygote) + half_heterozygotes;
  const double ancestral = y - mixed + half_heterozygotes;
  return deme.size.real * (derived + 1e-300) / (derived + ancestral + 1e-300);
}

}  // namespace warpbio::wf
