// The launches behind the CUDA back end. All pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "wf/plan.h"

namespace warpbio::wf {

// Up to this many populations, a mutation's counts live in registers.
inline constexpr int kRegisterPopulations = 4;
inline constexpr int kWalkThreads = 256;

struct WalkCounters {
  u32 tickets, rows, sieve_tickets, handovers;
};

// A new mutation that the sieve did not see lost, as it stood before `block`. A count of 0 is a
// gap.
struct alignas(16) Handover {
  u32 item, cohort, block;
  i32 count;
};

// One chunk of mutations. An item is a mutation's place in the chunk.
struct Walk {
  ModelView model;
  bool selected;
  u64 key;
  const u32* table_entries;  // of a DriftTable
  i32 table_stage, table_rows;
  const Cohort* cohorts;
  u32 cohort_count;
  const i32 *sample_at, *sample_sizes;
  i32 samples;

  u64 first;
  u32 items, standing;
  const i32* standing_counts;      // [population][item]
  const double* standing_effects;  // null without a distribution of effects
  i32* scratch;                    // [2][population][thread], if there are too many for registers

  // The sieve serves counts under `sieve_rows`, in the blocks before its stop for the cohort. If
  // the list has no room, or too little, the walk follows every new mutation itself.
  i32 sieve_rows;
  const u32* sieve_stops;
  Handover* handovers;
  u32 handover_capacity;

  // Cleared beforehand. Rows come in any order; those past the capacity are counted but not kept.
  WalkCounters* counters;
  u64* fixations;
  u32 capacity;
  u32* row_items;
  i32* row_counts;  // [sample][population][row]
};

// The blocks that the card holds at once.
int resident_sieve_blocks(int device);
int resident_walk_blocks(int device, int populations, bool selected);
void launch_sieve(const Walk& walk, int blocks, cudaStream_t stream);
void launch_walk(const Walk& walk, int blocks, cudaStream_t stream);

// Copies a walk's `rows` rows in order of their items: ids, and counts as [column][row].
std::size_t ordering_bytes(u32 rows);
void launch_ordering(const Walk& walk, u32 rows, char* work, double* ids, i32* counts,
                     cudaStream_t stream);

void launch_binomials(int size, const double* means, const u32* bits, i32* draws, u32 count,
                      cudaStream_t stream);

}  // namespace warpbio::wf
