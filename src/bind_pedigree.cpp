#include "bind_views.h"
#include "pedigree/pedigree.h"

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
pedigree::Pedigree pedigree_of(SEXP sire, SEXP dam) {
  return {by_animal<int>(sire), by_animal<int>(dam)};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_generations(SEXP sire, SEXP dam) {
  return bind::guarded(
      [&] { return Rcpp::wrap(without_unknown(pedigree::generations(pedigree_of(sire, dam)))); });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_inbreeding(SEXP settings, SEXP sire, SEXP dam) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const pedigree::Inbreeding result = pedigree::inbreeding(context, pedigree_of(sire, dam));
    return Rcpp::List::create(Named("inbreeding") = without_unknown(result.coefficient),
                              Named("variance") = without_unknown(result.sampling_variance));
  });
}

// The upper triangle in compressed columns.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_inverse(SEXP settings, SEXP sire, SEXP dam, SEXP variance) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const linalg::SparseRows whole =
        pedigree::inverse(context, pedigree_of(sire, dam), by_animal<double>(variance));
    linalg::SparseRows upper;
    for (std::size_t j = 0; j < whole.rows(); ++j) {
      whole.for_row(j, [&](std::size_t i, double value) {
        if (i <= j) upper.add(i, value);
      });
      upper.end_row();
    }
    return Rcpp::List::create(
        Named("p") = Rcpp::IntegerVector(upper.starts.begin(), upper.starts.end()),
        Named("i") = upper.indices, Named("x") = upper.values);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_pedigree_block(SEXP settings, SEXP sire, SEXP dam, SEXP variance, std::vector<int> rows,
                        std::vector<int> columns) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject result = bind::allocate_result(context, rows.size(), columns.size());
    pedigree::relationships(context, pedigree_of(sire, dam), by_animal<double>(variance), rows,
                            columns, bind::result_view(result));
    if (rows == columns) linalg::mirror_lower(context, bind::result_view(result));
    return result;
  });
}
