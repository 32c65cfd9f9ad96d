// A piecewise approximation of one beta function with one pair of shapes, built for one long
// vector.
#pragma once

#include <vector>

#include "beta/beta.h"
#include "beta/kernels.h"

namespace warpbio::beta {

// Covers the octaves in which the job has enough values to repay the building. A cell that does not
// reproduce the direct method is left empty.
class Table {
 public:
  Table(const Context& context, const Job& job, const Kernels& kernels);

  bool empty() const { return cells_.empty(); }
  const TableView& view() const { return view_; }

  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

 private:
  std::vector<Cell> cells_;
  TableView view_ = {};
};

// Whether the job might gain from a table.
bool suits_table(const Job& job);

}  // namespace warpbio::beta
