// Each thread carries a range of mutations through time in a pool that stays in its cache. All of
// the pool is in the same generation, so parameters are scalars and lanes need no gathers. A tile
// takes a block of generations at once, and then the pool is compacted.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/parallel.h"
#include "core/simd.h"
#include "wf/simulate.h"
#include "wf/tile.h"

namespace warpbio::wf {
namespace {

constexpr u32 kNoRow = ~0u, kUnborn = ~0u;

class Pool {
 public:
  Pool(const Context& context, const Plan& plan)
      : fixations(plan.request.sample_at.size()),
        context_(context),
        plan_(plan),
        model_(plan.model),
        populations_(model_.populations),
        counts_(populations_),
        means_(populations_ * kTile),
        words_(populations_ * kBlock * kTile) {}

  Rows run(const Range& range) {
    range_ = range;
    u64 next = range.begin;
    for (int block = 0; next < range.end || size_ > 0; ++block) {
      if (size_ == 0) block = plan_.tag_of(next).born / kBlock;
      next = add_mutations(next, block);
      with_simd(context_.simd, [&](auto) { advance(block); });
      if (block % 1024 == 1023) context_.monitor->poll();
    }
    return take_rows();
  }

  Fixations fixations;

 private:
  std::size_t sample_from(int t) const {
    const std::vector<i32>& at = plan_.request.sample_at;
    return std::lower_bound(at.begin(), at.end(), t) - at.begin();
  }

  template <class Visit>
  void for_each_column(const Visit& visit) {
    for (auto* column : {&item_, &index_, &born_, &origin_, &row_}) visit(*column);
    for (auto& column : counts_) visit(column);
    if (!model_.knots.empty()) visit(effect_);
  }

  // Adds the mutations, from `next` on, whose first drift falls in the block.
  u64 add_mutations(u64 next, int block) {
    while (next < range_.end) {
      const Cohort* cohort = &plan_.cohorts[plan_.cohort_of(next)];
      if (cohort->born / kBlock > block) break;
      const std::size_t at = size_, added = std::min(range_.end, cohort[1].first) - next;
      size_ += added;
      for_each_column([&](auto& column) { column.resize(std::max(column.size(), size_ + kTile)); });
      std::iota(&item_[at], &item_[size_], static_cast<u32>(next - range_.begin));
      std::iota(&index_[at], &index_[size_], static_cast<u32>(next - cohort->first));
      std::fill_n(&born_[at], added, cohort->born);
      std::fill_n(&origin_[at], added, cohort->origin);
      std::fill_n(&row_[at], added, kNoRow);
      for (int p = 0; p < populations_; ++p) {
        if (cohort->born == 0) {
          plan_.standing_counts(next, next + added, p, &counts_[p][at]);
        } else {
          std::fill_n(&counts_[p][at], added, p == cohort->origin);
        }
      }
      for (std::size_t i = 0; i < added && !model_.knots.empty(); ++i) {
        effect_[at + i] = plan_.effect_of(next + i);
      }
      const std::size_t sample = sample_from(cohort->born);
      if (cohort->born == block * kBlock && plan_.request.sample_at[sample] == cohort->born) {
        for (std::size_t i = at; i < size_; ++i) record(i, sample);
      }
      next += added;
    }
    return next;
  }

  void advance(int block) {
    const int first = block * kBlock + 1, last = std::min(first + kBlock - 1, model_.generations);
    const std::size_t first_sample = sample_from(first);
    std::fill_n(&born_[size_], kTile, kUnborn);
    for (auto& column : counts_) std::fill_n(&column[size_], kTile, 0);
    kept_.resize(std::max(kept_.size(), size_ + kTile));
    std::size_t kept = 0;
    for (std::size_t at = 0; at < size_; at += kTile) {
      make_words(at, block, last);
      std::size_t sample = first_sample;
      for (int t = first; t <= last; ++t) {
        if (born_[at] < static_cast<u32>(t)) {
          const bool tabled = model_.stage_of[t] == plan_.drift_table.stage;
          tabled ? step_with_table(at, t, t - first) : step(at, t, t - first);
        }
        if (t != plan_.request.sample_at[sample]) continue;
        remove_absorbed(at, t, sample);
        for (std::size_t i = at; i < at + kTile; ++i) {
          if (born_[i] <= static_cast<u32>(t) && present_[i - at]) record(i, sample);
        }
        ++sample;
      }
      if (last == model_.generations) continue;
      remove_absorbed(at, last, sample);
      for (int i = 0; i < kTile; ++i) {
        kept_[kept] = static_cast<u32>(at + i);
        kept += present_[i];
      }
    }
    compact(kept);
  }

  void make_words(std::size_t at, u32 block, int last) {
    const u32 *index = &index_[at], *born = &born_[at], *origin = &origin_[at];
    const u64 key = plan_.key;
    for (int p = 0; p < populations_; ++p) {
      bool exists = false;
      for (int t = block * kBlock + 1; t <= last; ++t) exists |= model_.deme(t, p).size.whole > 0;
      if (!exists) continue;
      u32* out = &words_[p * kBlock * kTile];
      each_lane([=](int i) {
        const Words words = drift_words(key, {index[i], born[i], origin[i]}, block, p);
        out[i] = words.a;
        out[kTile + i] = words.b;
        out[2 * kTile + i] = words.c;
        out[3 * kTile + i] = words.d;
      });
    }
  }

  void step(std::size_t at, u32 t, int word) {
    for (int p = 0; p < populations_; ++p) {
      if (model_.deme(t, p).size.whole == 0) continue;
      double* mean = &means_[p * kTile];
      each_lane([=](int i) { mean[i] = 0; });
      for (int from = 0; from < populations_; ++from) {
        const double flow = model_.flow_into(t, p)[from];
        const i32* count = &counts_[from][at];
        if (flow != 0) each_lane([=](int i) { mean[i] += flow * count[i]; });
      }
      if (model_.selected) select(at, model_.deme(t, p), mean);
    }
    for (int p = 0; p < populations_; ++p) {
      const BinomialSize size = model_.deme(t, p).size;
      alignas(64) i32 draws[kTile] = {};
      if (size.whole > 0) {
        draw_tile(size, &means_[p * kTile], &words_[(p * kBlock + word) * kTile], draws);
      }
      store_counts(at, t, p, draws);
    }
  }

  void step_with_table(std::size_t at, u32 t, int word) {
    const i32 *count = &counts_[0][at], rows = plan_.drift_table.rows;
    const u32 *bits = &words_[word * kTile], *entries = plan_.drift_table.entries.data();
    alignas(64) i32 draws[kTile] = {};
    if (any_lane([=](int i) { return count[i] >= rows; })) {
      // The table's lanes draw for its first missing count meanwhile, which spares the tile a
      // search.
      const Deme& deme = model_.deme(t, 0);
      const double flow = *model_.flow_into(t, 0);
      alignas(64) i32 parents[kTile];
      alignas(64) double mean[kTile];
      each_lane([&](int i) { parents[i] = count[i] < rows ? rows : count[i]; });
      each_lane([&](int i) { mean[i] = flow * parents[i]; });
      if (model_.selected) select(at, deme, mean);
      draw_tile(deme.size, mean, bits, draws);
    }
    if (any_lane([=](int i) { return count[i] < rows; })) {
      each_lane([&](int i) {
        const i32 rare = -i32(count[i] < rows);
        draws[i] = (draw_from_table(entries, count[i] & rare, bits[i]) & rare) | (draws[i] & ~rare);
      });
    }
    store_counts(at, t, 0, draws);
  }

  // Mutations that are not born yet keep their counts.
  void store_counts(std::size_t at, u32 t, int p, const i32* draws) {
    i32* count = &counts_[p][at];
    const u32* born = &born_[at];
    each_lane([=](int i) { count[i] += (draws[i] - count[i]) & -i32(born[i] < t); });
  }

  void select(std::size_t at, const Deme deme, double* mean) const {
    alignas(64) double factor[kTile];
    each_lane([&](int i) { factor[i] = 1; });
    if (!model_.knots.empty()) std::copy_n(&effect_[at], kTile, factor);
    for (int i = 0; i < kTile && deme.curve >= 0; ++i) {
      factor[i] = selection_factor(model_.view(), deme, mean[i], 1);
    }
    each_lane([&](int i) { mean[i] = after_selection(deme, mean[i], factor[i]); });
  }

  // Marks the lanes that are still present, after counting and clearing those that have fixed.
  void remove_absorbed(std::size_t at, u32 t, std::size_t sample) {
    alignas(64) u32 missing[kTile];
    const u32* born = &born_[at];
    each_lane([&](int i) { present_[i] = 0, missing[i] = born[i] >= t; });
    for (int p = 0; p < populations_; ++p) {
      const i32 *count = &counts_[p][at], size = model_.deme(t, p).size.whole;
      each_lane([&](int i) { present_[i] |= count[i] != 0, missing[i] |= count[i] != size; });
    }
    if (!any_lane([&](int i) { return missing[i] == 0; })) return;
    for (int i = 0; i < kTile; ++i) {
      if (missing[i]) continue;
      ++fixations[sample];
      present_[i] = 0;
      for (auto& column : counts_) column[at + i] = 0;
      if (row_[at + i] == kNoRow) continue;
      const std::size_t from = sample * populations_, width = plan_.sample_sizes.size();
      std::copy_n(&plan_.sample_sizes[from], width - from,
                  &rows_.counts[row_[at + i] * width + from]);
    }
  }

  void record(std::size_t i, std::size_t sample) {
    const std::size_t width = plan_.sample_sizes.size();
    if (row_[i] == kNoRow) {
      row_[i] = static_cast<u32>(rows_.mutations.size());
      rows_.mutations.push_back(range_.begin + item_[i]);
      rows_.counts.insert(rows_.counts.end(), width, 0);
    }
    for (int p = 0; p < populations_; ++p) {
      rows_.counts[row_[i] * width + sample * populations_ + p] = counts_[p][i];
    }
  }

  // The pool stays in order of birth, which keeps old and common alleles in tiles of their own.
  void compact(std::size_t kept) {
    std::size_t first = 0;
    while (first < kept && kept_[first] == first) ++first;
    const u32* source = kept_.data();
    for_each_column([&](auto& column) {
      auto* data = column.data();
      for (std::size_t i = first; i < kept; ++i) data[i] = data[source[i]];
    });
    size_ = kept;
  }

  // Rows are already in order: a mutation gets its row at the first sample of its life, and the
  // pool is in order of birth.
  Rows take_rows() {
    Rows rows = rows_;
    rows_.mutations.clear();
    rows_.counts.clear();
    return rows;
  }

  const Context& context_;
  const Plan& plan_;
  const Model& model_;
  const int populations_;
  Range range_{};
  Rows rows_;
  std::size_t size_ = 0;
  std::vector<u32> item_, index_, born_, origin_, row_, kept_;
  std::vector<std::vector<i32>> counts_;
  std::vector<double> effect_, means_;
  std::vector<u32> words_;
  alignas(64) u32 present_[kTile] = {};
};

// Long ranges keep tiles full when few mutations are left. Short ones, of 20 to 200 ms, share the
// work evenly and can be interrupted.
std::vector<Range> cut_ranges(const Plan& plan, int threads) {
  const Budget budget{1 << 20, std::clamp(plan.steps / (64 * threads), 3e6, 3e7), HUGE_VAL};
  std::vector<Range> ranges;
  for (u64 begin = plan.begin(); begin < plan.end(); begin = ranges.back().end) {
    ranges.push_back(plan.range_from(begin, budget));
    ranges.back().end = std::max(ranges.back().end, std::min(plan.end(), begin + kTile));
  }
  return ranges;
}

}  // namespace

Fixations simulate_cpu(const Context& context, const Plan& plan, const Output& output) {
  // A spectrum is summed range by range, so its ranges must not depend on the threads.
  const std::vector<Range> ranges =
      cut_ranges(plan, output.spectrum != nullptr ? 64 : context.threads);
  std::vector<Rows> pieces(ranges.size());
  std::vector<Pool> pools(context.threads, Pool(context, plan));
  std::atomic<std::size_t> rows{0};
  context.monitor->begin("Simulating", ranges.size());
  parallel_for(context, ranges.size(), [&](std::size_t i, int worker) {
    Rows piece = pools[worker].run(ranges[i]);
    if (output.spectrum != nullptr) {
      output.spectrum->add(piece.mutations, piece.counts);
    } else {
      rows += piece.mutations.size();
      pieces[i] = std::move(piece);
      if (i % 16 == 15) check_rows(context, plan, rows, ranges[i].end);
    }
    context.monitor->advance();
  });
  if (output.spectrum == nullptr) gather(context, plan, std::move(pieces), output.allocate);
  Fixations fixations(plan.request.sample_at.size());
  for (const Pool& pool : pools) {
    for (std::size_t i = 0; i < fixations.size(); ++i) fixations[i] += pool.fixations[i];
  }
  return fixations;
}

void draw_binomials_cpu(const Context& context, int size, const std::vector<double>& means,
                        const std::vector<u32>& bits, i32* draws) {
  for (std::size_t at = 0; at < means.size(); at += kTile) {
    const std::size_t lanes = std::min<std::size_t>(kTile, means.size() - at);
    double mean[kTile] = {};
    u32 word[kTile] = {};
    i32 out[kTile];
    std::copy_n(&means[at], lanes, mean);
    std::copy_n(&bits[at], lanes, word);
    with_simd(context.simd, [&](auto) { draw_tile(binomial_size(size), mean, word, out); });
    std::copy_n(out, lanes, draws + at);
  }
}

}  // namespace warpbio::wf
