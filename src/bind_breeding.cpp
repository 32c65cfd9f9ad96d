#include "bind_grm.h"
#include "core/parallel.h"
#include "grm/dense.h"
#include "grm/pedigree.h"
#include "grm/quality.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

// With a leading place for the unknown parent.
template <class T>
std::vector<T> by_animal(SEXP values) {
  std::vector<T> result = Rcpp::as<std::vector<T>>(values);
  result.insert(result.begin(), 0);
  return result;
}

template <class T>
std::vector<T> without_unknown(const std::vector<T>& values) {
  return {values.begin() + 1, values.end()};
}

// Parents are row numbers or 0, as R has just made them with match().
grm::Pedigree pedigree_of(SEXP sire, SEXP dam) {
  return {by_animal<int>(sire), by_animal<int>(dam)};
}

SEXP comparisons_to_r(const std::vector<grm::Comparison>& pairs) {
  Rcpp::IntegerVector first(pairs.size()), second(pairs.size());
  Rcpp::NumericVector shared(pairs.size()), different(pairs.size()), opposite(pairs.size());
  for (std::size_t k = 0; k < pairs.size(); ++k) {
    first[k] = pairs[k].first + 1;
    second[k] = pairs[k].second + 1;
    shared[k] = pairs[k].shared;
    different[k] = pairs[k].different;
    opposite[k] = pairs[k].opposite;
  }
  return Rcpp::List::create(Named("first") = first, Named("second") = second,
                            Named("shared") = shared, Named("different") = different,
                            Named("opposite") = opposite);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_generations(SEXP sire, SEXP dam) {
  return bind::guarded(
      [&] { return Rcpp::wrap(without_unknown(grm::generations(pedigree_of(sire, dam)))); });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_inbreeding(SEXP settings, SEXP sire, SEXP dam) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Inbreeding result = grm::inbreeding(context, pedigree_of(sire, dam));
    return Rcpp::List::create(Named("inbreeding") = without_unknown(result.coefficient),
                              Named("variance") = without_unknown(result.sampling_variance));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_block(SEXP settings, SEXP sire, SEXP dam, SEXP variance, std::vector<int> rows,
                        std::vector<int> columns) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject result = bind::allocate_result(context, rows.size(), columns.size());
    grm::relationships(context, pedigree_of(sire, dam), by_animal<double>(variance), rows, columns,
                       bind::result_view(result));
    if (rows == columns) grm::mirror_lower(context, bind::result_view(result));
    return result;
  });
}

// a b'.
// [[Rcpp::export(rng = false)]]
SEXP cpp_tcrossprod(SEXP settings, SEXP a, SEXP b) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::ConstMatrix left = bind::matrix_view(a), right = bind::matrix_view(b);
    if (left.columns != right.columns) fail("input", "The matrices do not conform.");
    const Rcpp::RObject result = bind::allocate_result(context, left.rows, right.rows);
    grm::multiply_dense(context, left, right, bind::result_view(result));
    return result;
  });
}

// Returns x s, with the diagonal of x s x' as the attribute "forms". A temporary x is overwritten.
// [[Rcpp::export(rng = false)]]
SEXP cpp_transform_rows(SEXP settings, SEXP x, SEXP s) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    Rcpp::RObject rows = MAYBE_SHARED(x) ? Rf_duplicate(x) : x;
    const grm::ConstMatrix square = bind::matrix_view(s);
    if (bind::matrix_view(rows).columns != square.rows)
      fail("input", "The matrices do not conform.");
    Rcpp::NumericVector forms(Rf_nrows(rows));
    grm::transform_rows(context, bind::result_view(rows), square, forms.begin());
    rows.attr("forms") = forms;
    return rows;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_gather(SEXP settings, SEXP matrix, SEXP rows, SEXP columns, SEXP row_factors,
                SEXP column_factors) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::ConstMatrix from = bind::matrix_view(matrix);
    const std::size_t height = XLENGTH(rows), width = XLENGTH(columns);
    const Rcpp::RObject result = bind::allocate_result(context, height, width);
    grm::gather(context, from,
                {bind::positions(rows, from.rows), bind::doubles(row_factors, height)},
                {bind::positions(columns, from.columns), bind::doubles(column_factors, width)},
                bind::result_view(result));
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_hardy_weinberg(SEXP settings, std::vector<double> called, std::vector<double> alleles,
                        std::vector<double> heterozygous) {
  return bind::with_context(settings, [&](const Context& context) {
    std::vector<double> p(called.size());
    parallel_ranges(context, p.size(), 1024, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t k = begin; k < end; ++k)
        p[k] = grm::hardy_weinberg_p(called[k], alleles[k], heterozygous[k]);
    });
    return Rcpp::wrap(p);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_compare_animals(SEXP settings, SEXP panel, SEXP first, SEXP second) {
  return bind::with_context(settings, [&](const Context& context) {
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    const auto a = bind::positions(first, genotypes.animals),
               b = bind::positions(second, genotypes.animals);
    std::vector<grm::Comparison> pairs;
    for (std::size_t k = 0; k < a.size(); ++k) pairs.push_back({a[k], b[k]});
    grm::compare_animals(context, genotypes, pairs);
    return comparisons_to_r(pairs);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_find_duplicates(SEXP settings, SEXP panel, double tolerance, int least_shared) {
  return bind::with_context(settings, [&](const Context& context) {
    return comparisons_to_r(
        grm::find_duplicates(context, bind::genotypes_view(panel), tolerance, least_shared));
  });
}
