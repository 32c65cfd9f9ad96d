// Views of R's matrices and genotypes. They check sizes, so that a damaged object is an
// error and not a crash.
#pragma once

#include "bind.h"
#include "core/error.h"
#include "genotypes/genotypes.h"
#include "linalg/matrix.h"

namespace warpbio::bind {

inline const double* doubles(SEXP x, std::size_t length) {
  if (TYPEOF(x) != REALSXP || static_cast<std::size_t>(XLENGTH(x)) != length) {
    fail("input",
         "The object is damaged: its parts do not have the same number of SNPs or animals.");
  }
  return REAL_RO(x);
}

inline linalg::ConstMatrix matrix_view(SEXP x) {
  const std::size_t rows = Rf_nrows(x), columns = Rf_ncols(x);
  return {doubles(x, rows * columns), rows, columns, rows};
}

// For a matrix from allocate_matrix().
inline linalg::Matrix result_view(SEXP x) {
  const std::size_t rows = Rf_nrows(x), columns = Rf_ncols(x);
  return {REAL(x), rows, columns, rows};
}

// `panel` comes from panel_of() in R.
inline genotypes::Genotypes genotypes_view(SEXP panel) {
  genotypes::Genotypes view;
  const SEXP calls = VECTOR_ELT(panel, 0);
  view.animals = Rf_asInteger(VECTOR_ELT(panel, 1));
  view.snps = Rf_asInteger(VECTOR_ELT(panel, 2));
  if (TYPEOF(calls) == RAWSXP &&
      static_cast<std::size_t>(XLENGTH(calls)) == view.line_bytes() * view.snps) {
    view.packed = RAW_RO(calls);
  } else {
    view.dosages = doubles(calls, view.animals * view.snps);
  }
  return view;
}

// R's subscripts, counted from 0.
inline std::vector<std::size_t> positions(const Rcpp::IntegerVector& from_one, std::size_t limit) {
  std::vector<std::size_t> result;
  for (const int i : from_one) {
    if (i < 1 || static_cast<std::size_t>(i) > limit)
      fail("input", "A subscript is out of bounds.");
    result.push_back(i - 1);
  }
  return result;
}

inline Rcpp::RObject allocate_calls(const Context& context, std::size_t animals, std::size_t snps) {
  return allocate_matrix(context, RAWSXP, genotypes::packed_bytes(animals), snps,
                         "Holding the genotypes");
}

inline Rcpp::RObject allocate_result(const Context& context, std::size_t rows,
                                     std::size_t columns) {
  return allocate_matrix(context, REALSXP, rows, columns,
                         concat("A ", rows, " x ", columns, " matrix"));
}

}  // namespace warpbio::bind
