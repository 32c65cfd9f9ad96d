// The two ends of an E step, for the host and the device: drawing a subject's samples, and their
// weighted sums. Both work on the subject's block (see Job), whose rows are the etas, the log
// weight, the terms that the model's kernel writes, and room for the features.
#pragma once

#include <gsl/gsl_cdf.h>
#include <warpbio/philox.h>

#include <cstddef>

namespace warpbio::pk {

// The samples are this many independent scrambles of one Sobol sequence, which gives an error bar.
inline constexpr int kScrambles = 4;
// One part in this many of each scramble comes from the prior, which bounds the weights.
inline constexpr int kPriorShare = 8;

// A quantity to be averaged, made from rows `a` and `b` of the block.
struct Feature {
  enum Kind : int { kValue, kProduct, kDifference } kind;
  int a, b;
};

// What comes back for each subject: these, the features' means, and the covariance matrix of the
// first `covaried` features.
enum Summary { kLogLikelihood, kLogLikelihoodVariance, kEffectiveSize, kFailed, kMeans };

struct Importance {
  int etas, samples, variants, terms;
  int feature_count, covaried;
  u64 seed;
  const u32* points;      // [eta][samples / kScrambles], with their bits reversed
  const double* normals;  // the prior and then each subject's proposal; see Normal
  const Feature* features;

  WARPBIO_HD int first_term() const { return etas + 1; }
  WARPBIO_HD int first_feature() const { return first_term() + variants * terms; }
  WARPBIO_HD int rows() const { return first_feature() + covaried; }
  WARPBIO_HD std::size_t block_size() const { return std::size_t{1} * rows() * samples; }
  WARPBIO_HD int summary_size() const { return kMeans + feature_count + covaried * covaried; }
};

// A multivariate normal, packed as its mean, the lower Cholesky factor of its covariance and that
// factor's inverse, both by rows, and the factor's log determinant.
struct Normal {
  const double* data;
  int n;

  WARPBIO_HD static std::size_t size(int n) { return n + 2 * n * n + 1; }
  WARPBIO_HD double mean(int i) const { return data[i]; }
  WARPBIO_HD double factor(int i, int j) const { return data[n + i * n + j]; }

  WARPBIO_HD double log_density(const double* x, std::size_t stride) const {
    const double* inverse = data + n + n * n;
    double squares = 0;
    for (int i = 0; i < n; ++i) {
      double z = 0;
      for (int j = 0; j <= i; ++j) z += inverse[i * n + j] * (x[j * stride] - mean(j));
      squares += z * z;
    }
    return -0.5 * squares - inverse[n * n];
  }
};

WARPBIO_INLINE u32 reverse_bits(u32 x) {
#ifdef __CUDA_ARCH__
  return __brev(x);
#else
  x = (x & 0x55555555u) << 1 | (x >> 1 & 0x55555555u);
  x = (x & 0x33333333u) << 2 | (x >> 2 & 0x33333333u);
  return __builtin_bswap32((x & 0x0f0f0f0fu) << 4 | (x >> 4 & 0x0f0f0f0fu));
#endif
}

// Owen's nested scramble as a hash (Laine and Karras 2011): on the reversed point, every step lets
// a bit depend on the lower bits alone.
WARPBIO_INLINE u32 scramble(u32 reversed, u32 key) {
  u32 x = reversed ^ reversed * 0x3d20adeau;
  x = (x + key) * (key >> 16 | 1);
  x ^= x * 0x05526c56u;
  return reverse_bits(x ^ x * 0x53a22864u);
}

WARPBIO_INLINE double normal_quantile(double p) {
#ifdef __CUDA_ARCH__
  return normcdfinv(p);
#else
  return gsl_cdf_ugaussian_Pinv(p);
#endif
}

// Writes a sample's etas, and the log of the prior's density over the whole mixture's.
WARPBIO_INLINE void draw(const Importance& plan, int subject, int sample, double* block) {
  const int n = plan.etas, length = plan.samples / kScrambles, index = sample % length;
  const std::size_t stride = plan.samples;
  const Normal prior{plan.normals, n}, proposal{plan.normals + (subject + 1) * Normal::size(n), n};
  const Normal& from = index < length / kPriorShare ? prior : proposal;
  double* eta = block + sample;
  Words keys{};
  for (int i = 0; i < n; ++i) {
    if (i % 4 == 0) keys = philox(plan.seed, {u32(subject), u32(sample / length), u32(i), 0});
    eta[i * stride] = normal_quantile(uniform(scramble(plan.points[i * length + index], keys.a)));
    keys = {keys.b, keys.c, keys.d, 0};
  }
  for (int i = n - 1; i >= 0; --i) {
    double value = from.mean(i);
    for (int j = 0; j <= i; ++j) value += from.factor(i, j) * eta[j * stride];
    eta[i * stride] = value;
  }
  const double excess = proposal.log_density(eta, stride) - prior.log_density(eta, stride);
  const double share = 1.0 / kPriorShare, ratio = exp(-fabs(excess));
  eta[n * stride] =
      excess > 0 ? -excess - log(share * ratio + 1 - share) : -log(share + (1 - share) * ratio);
}

// The threads that sum one subject, when there is only one.
struct Alone {
  static constexpr int size = 1;
  int rank() const { return 0; }
  double sum(double x) const { return x; }
  double max(double x) const { return x; }
};

// Each member of the team takes the same samples in every pass, so they meet only in the sums, and
// those have a fixed order.
template <class Team>
WARPBIO_INLINE void summarise(const Importance& plan, const Team& team, double* block,
                              double* summary) {
  const int samples = plan.samples;
  const auto row = [&](int index) { return block + std::size_t{1} * index * samples; };
  const auto total = [&](auto term) {
    double sum = 0;
    for (int k = team.rank(); k < samples; k += Team::size) sum += term(k);
    return team.sum(sum);
  };
  const auto put = [&](int index, double value) {
    if (team.rank() == 0) summary[index] = value;
  };

  // A sample counts only if every variant gave it a likelihood.
  double* weight = row(plan.etas);
  double top = -HUGE_VAL;
  put(kFailed, total([&](int k) {
        double all = 0;
        for (int v = 0; v < plan.variants; ++v) all += row(plan.first_term() + v * plan.terms)[k];
        weight[k] = all > -HUGE_VAL ? weight[k] + row(plan.first_term())[k] : -HUGE_VAL;
        top = fmax(top, weight[k]);
        return all != all;
      }));
  top = team.max(top);
  const double sum =
      total([&](int k) { return weight[k] = top > -HUGE_VAL ? exp(weight[k] - top) : 0; });
  const double scale = 1 / sum;
  put(kLogLikelihood, top + log(sum / samples));
  put(kEffectiveSize, sum * sum / total([&](int k) { return weight[k] * weight[k]; }));
  double spread = 0;
  for (int s = 0, length = samples / kScrambles; s < kScrambles; ++s) {
    const auto inside = [&](int k) { return k >= s * length && k < (s + 1) * length; };
    const double part = total([&](int k) { return inside(k) ? weight[k] : 0; });
    spread += (kScrambles * part * scale - 1) * (kScrambles * part * scale - 1);
  }
  put(kLogLikelihoodVariance, spread / (kScrambles * (kScrambles - 1)));

  for (int f = 0; f < plan.feature_count; ++f) {
    const Feature feature = plan.features[f];
    const double *a = row(feature.a), *b = row(feature.b);
    const auto value = [&](int k) {
      if (weight[k] == 0) return 0.0;
      if (feature.kind == Feature::kValue) return a[k];
      return feature.kind == Feature::kProduct ? a[k] * b[k] : a[k] - b[k];
    };
    const double mean = scale * total([&](int k) { return weight[k] * value(k); });
    put(kMeans + f, mean);
    if (f >= plan.covaried) continue;
    double* centred = row(plan.first_feature() + f);
    for (int k = team.rank(); k < samples; k += Team::size) centred[k] = value(k) - mean;
    for (int g = 0; g <= f; ++g) {
      const double* other = row(plan.first_feature() + g);
      const double moment = scale * total([&](int k) { return weight[k] * centred[k] * other[k]; });
      put(kMeans + plan.feature_count + f * plan.covaried + g, moment);
      put(kMeans + plan.feature_count + g * plan.covaried + f, moment);
    }
  }
}

}  // namespace warpbio::pk
