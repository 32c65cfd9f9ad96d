// Forward simulation of unlinked sites.
#pragma once

#include <functional>
#include <vector>

#include "wf/plan.h"
#include "wf/spectrum_sum.h"

namespace warpbio::wf {

// The mutations that segregate in at least one sampled generation, by rising number.
struct Table {
  std::size_t rows;
  double* ids;      // the plan's number plus 1
  i32* counts;      // [sample][population][row]
  double* effects;  // null without a distribution of effects
};

// Called once, when the number of rows is known.
using Allocate = std::function<Table(std::size_t rows)>;

// Fixations up to each sample and since the one before.
using Fixations = std::vector<u64>;

struct Outcome {
  Backend backend;
  std::vector<Cohort> cohorts;
  Fixations fixations;
};

Outcome simulate(const Context& context, const Model& model, Request request,
                 const Allocate& allocate);

// Simulates from equilibrium to the model's last generation, and adds the mutations to `spectrum`.
Backend simulate_spectrum(const Context& context, const Model& model, u64 seed,
                          SpectrumSum& spectrum);

// What simulate() would do, so that it can be cut into shards. Not for the reference back end.
struct Outline {
  Backend backend;
  double steps = 0, bytes = 0;  // forecasts of the binomial draws and of the result
  std::vector<u64> cuts;        // the ends of many ranges of about equal work, from 0
};

Outline outline(const Context& context, const Model& model, Request request);

// Binomial draws from given random words, by the code that a back end's drift uses.
void draw_binomials(const Context& context, int size, const std::vector<double>& means,
                    const std::vector<u32>& bits, i32* draws);

// --- For the back ends, which fill all of the table but the effects -----------------------------

// Where the mutations go: into `spectrum` if there is one, and otherwise into a table.
struct Output {
  Allocate allocate;
  SpectrumSum* spectrum = nullptr;
};

// Some rows of the table.
struct Rows {
  std::vector<u64> mutations;
  std::vector<i32> counts;  // [row][sample][population]
};

// Moves rows that are in order into a new table.
void gather(const Context& context, const Plan& plan, std::vector<Rows> pieces,
            const Allocate& allocate);

// Fails if the `rows` found so far show that the result will not fit, whatever the forecast said.
void check_rows(const Context& context, const Plan& plan, std::size_t rows, u64 reached);

Fixations simulate_reference(const Context& context, Plan& plan, const Output& output);
Fixations simulate_cpu(const Context& context, const Plan& plan, const Output& output);
Fixations simulate_cuda(const Context& context, const Plan& plan, const Output& output);

void draw_binomials_cpu(const Context& context, int size, const std::vector<double>& means,
                        const std::vector<u32>& bits, i32* draws);
void draw_binomials_cuda(const Context& context, int size, const std::vector<double>& means,
                         const std::vector<u32>& bits, i32* draws);

}  // namespace warpbio::wf
