// What the Wright-Fisher bindings share: reading a model from R.
#pragma once

#include <algorithm>
#include <cmath>

#include "bind.h"
#include "core/error.h"
#include "wf/model.h"

namespace warpbio::bind {

// Models and simulations are plain lists that users can edit, so their shapes are checked here.
inline void require_intact(bool intact, const char* what) {
  if (!intact) fail("input", "The ", what, " has been altered and cannot be used. Make it again.");
}

template <class T>
const T* values_of(SEXP x, double length, const char* what) {
  require_intact(
      TYPEOF(x) == (std::is_same_v<T, int> ? INTSXP : REALSXP) && Rf_xlength(x) == length, what);
  return static_cast<const T*>(DATAPTR_RO(x));
}

template <class T>
wf::Schedule<T> read_schedule(const Rcpp::List& model, const char* name, int columns, double low,
                              double high) {
  const SEXP x = model[name];
  const int rows = Rf_nrows(x);
  require_intact(rows == 1 || rows == Rf_asInteger(model["generations"]) + 1, "model");
  const T* values = values_of<T>(x, 1.0 * rows * columns, "model");
  require_intact(
      std::all_of(values, values + Rf_xlength(x), [&](T v) { return v >= low && v <= high; }),
      "model");
  return {values, static_cast<std::size_t>(rows)};
}

// The rows of a two-column matrix.
template <class Pair>
std::vector<Pair> read_pairs(SEXP x) {
  const int rows = Rf_nrows(x);
  const double* values = values_of<double>(x, 2.0 * rows, "model");
  std::vector<Pair> pairs;
  for (int i = 0; i < rows; ++i) pairs.push_back({values[i], values[rows + i]});
  return pairs;
}

inline wf::Parameters read_parameters(const Rcpp::List& model) {
  wf::Parameters m;
  m.generations = Rf_asInteger(model["generations"]);
  const int populations = m.populations = Rf_ncols(model["chromosomes"]);
  require_intact(m.generations >= 0 && populations > 0, "model");
  m.curves = Rcpp::as<std::vector<double>>(model["curves"]);
  const SEXP proportions = model["proportions"];
  const R_xlen_t matrices = Rf_xlength(proportions) / populations / populations;
  m.proportions =
      values_of<double>(proportions, 1.0 * matrices * populations * populations, "model");
  m.chromosomes = read_schedule<int>(model, "chromosomes", populations, 0, INT_MAX);
  m.mutation = read_schedule<double>(model, "mutation", populations, 0, HUGE_VAL);
  m.heterozygote = read_schedule<double>(model, "heterozygote", populations, -HUGE_VAL, HUGE_VAL);
  m.homozygote = read_schedule<double>(model, "homozygote", populations, -HUGE_VAL, HUGE_VAL);
  m.inbreeding = read_schedule<double>(model, "inbreeding", populations, 0, 1);
  m.curve =
      read_schedule<int>(model, "curve", populations, 0, m.curves.size() / (wf::kCurveSteps + 1));
  m.migration = read_schedule<int>(model, "migration", 1, 0, matrices);
  m.knots = read_pairs<wf::Knot>(model["knots"]);
  m.classes = read_pairs<wf::EffectClass>(model["classes"]);
  return m;
}

}  // namespace warpbio::bind
