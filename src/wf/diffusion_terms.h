// The numbers that describe the generator's action on the polynomial f_k of one frequency.
#pragma once

namespace warpbio::wf {

// Frequencies that are followed at a time, and that may exist during a pulse.
inline constexpr int kMostAxes = 5, kMostPulseAxes = 8;

enum Term {
  kPairs,  // k (k - 1) / 2: drift takes this over M of f_k away; monomials gain as much of f_(k-1)
  kDiagonal,     // what migration and selection add of f_k, where it is integrated exactly
  kAtZero,       // f_k(0)
  kMutation,     // mu f_k'(0)
  kTimesXBelow,  // x f_k, in f_(k-1), f_k and f_(k+1)
  kTimesXSame,
  kTimesXAbove,
  kEmigration,  // the rest of -m x f_k' is this times f_k' + f_(k-1)'
  kSelection,   // the rest of selection, in f_(k-2) to f_(k+2)
  kTermCount = kSelection + 5
};

}  // namespace warpbio::wf
