#include "bind_grm.h"

#include "grm/inverse.h"
#include "grm/matrix_files.h"
#include "grm/product.h"
#include "grm/survey.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

std::vector<double> field(const std::vector<grm::ColumnSums>& sums,
                          double grm::ColumnSums::*member) {
  std::vector<double> values;
  for (const grm::ColumnSums& column : sums) values.push_back(column.*member);
  return values;
}

}  // namespace

// Results are returned bare, with what describes them as attributes: R would copy a large matrix
// that it took out of a list before changing it.

// `columns` is NULL for the symmetric product. `spec` comes from multiply_genotypes() in R.
// [[Rcpp::export(rng = false)]]
SEXP cpp_multiply(SEXP settings, SEXP rows, SEXP columns, Rcpp::List spec) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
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
    if (product.symmetric && !Rf_isNull(spec["counted"])) {
      product.divisor = {grm::Score::called, product.coding.centre,
                         bind::doubles(spec["counted"], m)};
    }
    Rcpp::RObject result =
        bind::allocate_result(context, product.rows.animals, product.columns.animals);
    const grm::Matrix view = bind::result_view(result);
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

// [[Rcpp::export(rng = false)]]
SEXP cpp_invert(SEXP settings, SEXP matrix, std::string name, double ridge) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::ConstMatrix view = bind::matrix_view(matrix);
    Rcpp::RObject result = bind::allocate_result(context, view.rows, view.rows);
    const grm::Inversion inversion =
        grm::invert(context, view, name.c_str(), ridge, bind::result_view(result));
    const grm::Elimination& elimination = inversion.elimination;
    result.attr("inversion") = Rcpp::List::create(
        Named("backend") = backend_name(inversion.backend),
        Named("failed_pivot") = static_cast<double>(elimination.failed_pivot),
        Named("log_determinant") = elimination.log_determinant,
        Named("seconds_on_card") = elimination.seconds_on_card,
        Named("sums") = field(inversion.sums, &grm::ColumnSums::plain),
        Named("norms") = field(inversion.sums, &grm::ColumnSums::absolute),
        Named("inverse_norms") = field(inversion.inverse_sums, &grm::ColumnSums::absolute));
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_check_symmetric(SEXP settings, SEXP matrix, std::string name) {
  return bind::with_context(settings, [&](const Context& context) {
    grm::survey(context, bind::matrix_view(matrix), name.c_str());
    return R_NilValue;
  });
}

// A column for each pair.
// [[Rcpp::export(rng = false)]]
SEXP cpp_find_twins(SEXP settings, SEXP matrix, double tolerance) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const auto pairs = grm::find_twins(context, bind::matrix_view(matrix), tolerance);
    Rcpp::IntegerMatrix result(2, pairs.size());
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      result(0, k) = pairs[k].first + 1;
      result(1, k) = pairs[k].second + 1;
    }
    return result;
  });
}

// A vector stands for the matrix that has it in every column.
// [[Rcpp::export(rng = false)]]
SEXP cpp_write_matrix(SEXP settings, std::string path, std::string format, SEXP matrix,
                      std::vector<std::string> ids) {
  return bind::with_context(settings, [&](const Context& context) {
    grm::ConstMatrix view = bind::matrix_view(matrix);
    if (!Rf_isMatrix(matrix)) view = {view.data, view.rows, view.rows, 0};
    grm::write_matrix(context, path, format, view, ids);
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
