// The launches behind the CUDA back end. All pointers are to device memory.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "wf/plan.h"

// Lets a kernel take the address of its argument without copying it, where the card can.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define WARPBIO_WF_ARGUMENT const __grid_constant__
#else
#define WARPBIO_WF_ARGUMENT const
#endif

namespace warpbio::wf {

// Up to this many populations, a mutation's counts live in registers.
inline constexpr int kRegisterPopulations = 4;
inline constexpr int kChunkThreads = 256;

// What the kernels have claimed so far: batches of work, and room in their outputs.
struct ChunkCounters {
  u32 batches, rows, rare_batches, survivors;
};

// A new mutation that the kernel for rare alleles did not see lost, as it stood before `block`. A
// count of 0 is an unused entry.
struct alignas(16) Survivor {
  u32 item, cohort, block;
  i32 count;
};

// One chunk of mutations. An item is a mutation's place in the chunk.
struct Chunk {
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

  // The kernel for rare alleles serves counts under `rare_limit`, in the blocks before the cohort's
  // stop. If its list of survivors has too little room, the general kernel follows every new
  // mutation from its birth.
  i32 rare_limit;
  const u32* rare_stops;
  Survivor* survivors;
  u32 survivor_capacity;

  // Cleared beforehand. Rows come in any order; those past the capacity are counted but not kept.
  ChunkCounters* counters;
  u64* fixations;
  u32 capacity;
  u32* row_items;
  i32* row_counts;  // [sample][population][row]
  u64* tally;  // if not null, one population's mutations are counted here by their copies instead
};

// The blocks that the card holds at once.
int resident_rare_blocks(int device);
int resident_trajectory_blocks(int device, int populations, bool selected);
void launch_rare_alleles(const Chunk& chunk, int blocks, cudaStream_t stream);
void launch_trajectories(const Chunk& chunk, int blocks, cudaStream_t stream);

// Writes the chunk's standing counts.
void launch_standing(const Chunk& chunk, const StandingRun* runs, u32 run_count, i32* counts,
                     cudaStream_t stream);

// Copies a chunk's `rows` rows in order of their items: ids, and counts as [column][row].
std::size_t ordering_bytes(u32 rows);
void launch_ordering(const Chunk& chunk, u32 rows, char* work, double* ids, i32* counts,
                     cudaStream_t stream);

void launch_binomials(int size, const double* means, const u32* bits, i32* draws, u32 count,
                      cudaStream_t stream);

}  // namespace warpbio::wf
