#include "bind_views.h"
#include "grm/matrix_files.h"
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

// A vector stands for the matrix that has it in every column.
// [[Rcpp::export(rng = false)]]
SEXP cpp_write_matrix(SEXP settings, std::string path, std::string format, SEXP matrix,
                      std::vector<std::string> ids) {
  return bind::with_context(settings, [&](const Context& context) {
    linalg::ConstMatrix view = bind::matrix_view(matrix);
    if (!Rf_isMatrix(matrix)) view = {view.data, view.rows, view.rows, 0};
    grm::write_matrix(context, path, format, view, ids);
    return R_NilValue;
  });
}

// The floats of a block, row by row.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pack_block(SEXP settings, SEXP block) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const linalg::ConstMatrix view = bind::matrix_view(block);
    const Rcpp::RObject floats =
        bind::allocate(context, RAWSXP, 4.0 * view.rows * view.columns, "A block of G");
    grm::pack_block(context, view, reinterpret_cast<float*>(RAW(floats)));
    return floats;
  });
}

// `rows` and `columns` are the block's first and last, counted from 1.
// [[Rcpp::export(rng = false)]]
SEXP cpp_write_block(SEXP settings, std::string path, Rcpp::RawVector floats,
                     std::vector<std::size_t> rows, std::vector<std::size_t> columns) {
  return bind::with_context(settings, [&](const Context& context) {
    const linalg::Range down{rows.at(0) - 1, rows.at(1)}, across{columns.at(0) - 1, columns.at(1)};
    if (static_cast<std::size_t>(floats.size()) != 4 * down.size() * across.size()) {
      fail("internal", "A block of G has the wrong size.");
    }
    grm::write_block(context, path, reinterpret_cast<const float*>(floats.begin()), down, across);
    return R_NilValue;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_write_sparse(SEXP settings, std::string path, Rcpp::IntegerVector starts,
                      Rcpp::IntegerVector indices, Rcpp::NumericVector values) {
  return bind::with_context(settings, [&](const Context& context) {
    grm::write_sparse(context, path, starts.size() - 1, starts.begin(), indices.begin(),
                      values.begin());
    return R_NilValue;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_holds_triplets(SEXP settings, std::string path) {
  return bind::with_context(settings, [&](const Context& context) {
    return Rf_ScalarLogical(grm::holds_triplets(context, path));
  });
}

// `size` is 0 if the file must tell it.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_matrix(SEXP settings, std::string path, std::string layout, int size) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    std::vector<std::string> ids;
    if (layout == "square") ids = grm::read_square_ids(context, path);
    const std::size_t n = layout == "square" ? ids.size()
                          : size == 0        ? grm::largest_triplet_index(context, path)
                                             : size;
    Rcpp::RObject result = bind::allocate_result(context, n, n);
    const auto read = layout == "gcta"       ? grm::read_gcta
                      : layout == "triangle" ? grm::read_triangle
                      : layout == "square"   ? grm::read_square
                                             : grm::read_triplets;
    read(context, path, bind::result_view(result));
    if (!ids.empty())
      result.attr("dimnames") = Rcpp::List::create(bind::strings(ids), bind::strings(ids));
    return result;
  });
}
