#include "bind_views.h"
#include "grm/product.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

// `columns` is NULL for the symmetric product. `spec` comes from product_spec() in R.
grm::Product read_product(SEXP rows, SEXP columns, const Rcpp::List& spec) {
  grm::Product product{};
  product.symmetric = Rf_isNull(columns);
  product.rows = bind::genotypes_view(rows);
  product.columns = product.symmetric ? product.rows : bind::genotypes_view(columns);
  const std::size_t m = product.rows.snps;
  if (product.columns.snps != m || !product.rows.packed != !product.columns.packed) {
    fail("internal", "The two panels of a product differ in their SNPs or their storage.");
  }
  const std::string score = spec["score"];
  product.coding = {score == "additive"    ? grm::Score::additive
                    : score == "dominance" ? grm::Score::dominance
                                           : grm::Score::called,
                    bind::doubles(spec["centre"], m), bind::doubles(spec["weight"], m)};
  product.scale = spec["scale"];
  product.missing_share = spec["missing_share"];
  if (!Rf_isNull(spec["counted"])) {
    product.divisor = {grm::Score::called, product.coding.centre,
                       bind::doubles(spec["counted"], m)};
  }
  return product;
}

}  // namespace

// Where cpp_multiply() would compute the symmetric product, and how to cut it for the CPU.
// [[Rcpp::export(rng = false)]]
SEXP cpp_product_route(SEXP settings, SEXP panel, Rcpp::List spec) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Product product = read_product(panel, R_NilValue, spec);
    return Rcpp::List::create(
        Named("backend") = backend_name(grm::choose_backend(context, product)),
        Named("alignment") = static_cast<double>(grm::cpu_alignment(product)));
  });
}

// Results are returned bare, with what describes them as attributes: R would copy a large matrix
// that it took out of a list before changing it.

// [[Rcpp::export(rng = false)]]
SEXP cpp_multiply(SEXP settings, SEXP rows, SEXP columns, Rcpp::List spec) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Product product = read_product(rows, columns, spec);
    Rcpp::RObject result =
        bind::allocate_result(context, product.rows.animals, product.columns.animals);
    const linalg::Matrix view = bind::result_view(result);
    const grm::Route route = grm::multiply(context, product, view);
    if (product.symmetric && !Rf_isNull(spec["diagonal"])) {
      const double* diagonal = bind::doubles(spec["diagonal"], view.rows);
      for (std::size_t i = 0; i < view.rows; ++i) view(i, i) = diagonal[i];
    }
    result.attr("backend") = backend_name(route.backend);
    result.attr("kernel") = route.kernel;
    return result;
  });
}
