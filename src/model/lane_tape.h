// A routine as instructions on vector registers, for the interpreter that works on SIMD lanes.
#pragma once

#include "model/routine.h"

namespace warpbio::model {

// The instructions are ordered into runs of one operation, so that the interpreter branches once
// for a run and not once for an instruction. Register -1 - k holds constant k of a pool; the others
// are work space, which tapes may share.
struct LaneTape {
  // Adds its constants to `pool`.
  LaneTape(const Graph& graph, const Routine& routine, std::vector<double>& pool);

  struct Load {
    int to, source, index;
  };
  struct Instruction {
    int to, a, b, c;
  };
  struct Run {
    Op op;
    int length;
  };

  std::vector<Load> loads;
  std::vector<Instruction> instructions;
  std::vector<Run> runs;
  std::vector<int> results;  // their registers
  int registers = 0;
  bool approximate;  // as in Routine
};

}  // namespace warpbio::model
