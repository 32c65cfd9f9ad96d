#include "bind_io.h"
#include "bind_views.h"
#include "grm/matrix_files.h"

using namespace warpbio;
using Rcpp::Named;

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
SEXP cpp_read_binary_matrix(SEXP settings, std::string path, int size, int bytes, bool square) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject result = bind::allocate_result(context, size, size);
    grm::read_binary(context, path, bytes, square, bind::result_view(result));
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_triangle(SEXP settings, Rcpp::List stream, int size) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const Rcpp::RObject result = bind::allocate_result(context, size, size);
    grm::read_triangle(context, bind::read_source(stream), bind::result_view(result));
    return result;
  });
}

// The rows' undecoded IDs and the lines of comments come back as attributes.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_square(SEXP settings, Rcpp::List stream, Rcpp::List layout) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const io::Layout shape = bind::read_layout(layout);
    io::RowStream rows(context, bind::read_source(stream), shape);
    Rcpp::RObject result = bind::allocate_result(context, shape.columns - 1, shape.columns - 1);
    result.attr("ids") = bind::strings(grm::read_square(rows, bind::result_view(result)));
    result.attr("comments") = rows.comment_lines();
    return result;
  });
}

// `size` is 0 if the file must tell it. A sparse result is a list of `i`, `j` and `x`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_triplets(SEXP settings, Rcpp::List stream, Rcpp::List layout, int first_animal,
                       int size, bool sparse) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::TripletFile file{bind::read_source(stream), bind::read_layout(layout), first_animal};
    const std::size_t n = size > 0 ? size : grm::count_animals(context, file);
    if (!sparse) {
      Rcpp::RObject result = bind::allocate_result(context, n, n);
      result.attr("comments") = grm::read_triplets(context, file, bind::result_view(result));
      return result;
    }
    std::vector<grm::Triplet> triplets;
    const std::vector<double> comments = grm::read_triplets(context, file, n, triplets);
    Rcpp::IntegerVector i(triplets.size()), j(triplets.size());
    Rcpp::NumericVector x(triplets.size());
    for (std::size_t k = 0; k < triplets.size(); ++k) {
      std::tie(i[k], j[k], x[k]) = std::tie(triplets[k].row, triplets[k].column, triplets[k].value);
    }
    Rcpp::List result = Rcpp::List::create(Named("i") = i, Named("j") = j, Named("x") = x);
    result.attr("comments") = comments;
    return result;
  });
}
