#include <algorithm>

#include "bind_io.h"
#include "bind_views.h"
#include "core/parallel.h"
#include "genotypes/quality.h"
#include "genotypes/readers.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

Rcpp::List columns_to_r(const genotypes::Columns& columns) {
  Rcpp::List list;
  for (const auto& [name, values] : columns) list.push_back(bind::strings(values), name);
  return list;
}

SEXP panel_to_r(const Context& context, const genotypes::Panel& panel) {
  const std::size_t animals = panel.calls.animals(), snps = panel.calls.snps();
  const bool dosages = panel.calls.has_dosages();
  const Rcpp::RObject calls = dosages ? bind::allocate_result(context, animals, snps)
                                      : bind::allocate_calls(context, animals, snps);
  if (dosages) {
    panel.calls.write_dosages(panel.recode, REAL(calls));
    std::replace_if(
        REAL(calls), REAL(calls) + animals * snps, [](double x) { return std::isnan(x); }, NA_REAL);
  } else {
    panel.calls.write_packed(panel.recode, RAW(calls));
  }
  return Rcpp::List::create(
      Named("calls") = calls, Named("animals") = columns_to_r(panel.animals),
      Named("snps") = columns_to_r(panel.snps), Named("lines") = panel.animal_lines,
      Named("comments") = panel.comment_lines, Named("dash_is_missing") = panel.dash_is_missing,
      Named("absent_calls") = static_cast<double>(panel.absent_calls),
      Named("multiallelic") = static_cast<double>(panel.multiallelic));
}

genotypes::ReadOptions read_options(const Rcpp::List& options) {
  return {options["ploidy"], options["coding"], options["na"], options["dosages"]};
}

// `coefficients` has a column for each SNP: the constant, the slope and the square.
std::vector<genotypes::Quadratic> scores_of(SEXP coefficients, std::size_t snps) {
  const double* c = bind::doubles(coefficients, 3 * snps);
  std::vector<genotypes::Quadratic> scores(snps);
  for (std::size_t k = 0; k < snps; ++k) scores[k] = {c[3 * k], c[3 * k + 1], c[3 * k + 2]};
  return scores;
}

double as_count(double x) { return x; }
double as_count(int x) { return x == NA_INTEGER ? NAN : x; }

// False if some value plus `shift` is not 0, 1, 2 or missing.
template <class T>
bool pack_matrix(const Context& context, linalg::View<const T> x, double shift, std::uint8_t* out) {
  std::atomic<bool> fits{true};
  const std::size_t bytes = genotypes::packed_bytes(x.rows);
  parallel_ranges(context, x.columns, divide_up(1 << 20, x.rows), [&](auto begin, auto end, int) {
    std::fill(out + begin * bytes, out + end * bytes, 0);
    for (std::size_t snp = begin; snp < end && fits; ++snp) {
      bool known = true;
      for (std::size_t animal = 0; animal < x.rows; ++animal) {
        const double count = as_count(x(animal, snp)) + shift;
        const bool none = count == 0, one = count == 1, missing = std::isnan(count);
        known &= none | one | missing | (count == 2);
        genotypes::put_code(
            out + snp * bytes, animal,
            none * genotypes::kNone + one * genotypes::kOne + missing * genotypes::kMissing);
      }
      if (!known) fits = false;
    }
  });
  return fits;
}

SEXP comparisons_to_r(const std::vector<genotypes::Comparison>& pairs) {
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
SEXP cpp_read_panel(SEXP settings, Rcpp::List stream, std::string format, Rcpp::List options) {
  return bind::with_context(settings, [&](const Context& context) {
    const auto read = format == "vcf" ? genotypes::read_vcf : genotypes::read_blupf90;
    return panel_to_r(context, read(context, bind::read_source(stream), read_options(options)));
  });
}

// `labels` names the columns that describe a row, and `calls` are those of its calls.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_genotype_table(SEXP settings, Rcpp::List stream, Rcpp::List layout,
                             Rcpp::IntegerVector labels, Rcpp::IntegerVector calls,
                             std::vector<std::string> call_names, Rcpp::List options,
                             std::string kind) {
  return bind::with_context(settings, [&](const Context& context) {
    const io::Layout shape = bind::read_layout(layout);
    const io::Source source = bind::read_source(stream);
    const genotypes::ReadOptions settled = read_options(options);
    genotypes::TableColumns columns{{}, bind::positions(calls, shape.columns), call_names};
    const auto names = Rcpp::as<std::vector<std::string>>(labels.names());
    const auto places = bind::positions(labels, shape.columns);
    for (std::size_t i = 0; i < names.size(); ++i) columns.labels[names[i]] = places[i];
    if (kind == "animal_rows" || kind == "snp_rows") {
      return panel_to_r(context,
                        read_table(context, source, shape, columns, settled, kind == "snp_rows"));
    }
    const auto read = kind == "call_rows" ? genotypes::read_call_rows : genotypes::read_letter_rows;
    return panel_to_r(context, read(context, source, shape, columns, settled));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_ped(SEXP settings, Rcpp::List stream, int snps, Rcpp::List options) {
  return bind::with_context(settings, [&](const Context& context) {
    return panel_to_r(context, genotypes::read_ped(context, bind::read_source(stream), snps,
                                                   read_options(options)));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_bed(SEXP settings, std::string path, int animals, int snps) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    genotypes::check_bed(path, animals, snps);
    const Rcpp::RObject calls = bind::allocate_calls(context, animals, snps);
    const bool spare_calls = genotypes::read_bed(context, path, animals, snps, RAW(calls));
    return Rcpp::List::create(Named("calls") = calls, Named("spare_calls") = spare_calls);
  });
}

// NULL if the matrix holds dosages.
// [[Rcpp::export(rng = false)]]
SEXP cpp_pack_matrix(SEXP settings, SEXP x, double shift) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const std::size_t n = Rf_nrows(x), m = Rf_ncols(x);
    const Rcpp::RObject calls = bind::allocate_calls(context, n, m);
    const bool fits = TYPEOF(x) == INTSXP
                          ? pack_matrix<int>(context, {INTEGER_RO(x), n, m, n}, shift, RAW(calls))
                          : pack_matrix(context, bind::matrix_view(x), shift, RAW(calls));
    return fits ? SEXP(calls) : R_NilValue;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_unpack_calls(SEXP settings, SEXP panel) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    const std::size_t n = genotypes.animals;
    const Rcpp::RObject result =
        bind::allocate_matrix(context, INTSXP, n, genotypes.snps, "The matrix of genotypes");
    int* out = INTEGER(result);
    const int counts[4] = {2, NA_INTEGER, 1, 0};
    parallel_ranges(context, genotypes.snps, 256, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t snp = begin; snp < end; ++snp) {
        for (std::size_t i = 0; i < n; ++i)
          out[snp * n + i] = counts[genotypes::get_code(genotypes.line(snp), i)];
      }
    });
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_select_calls(SEXP settings, SEXP panel, Rcpp::IntegerVector animals,
                      Rcpp::IntegerVector snps) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    const Rcpp::RObject calls = bind::allocate_calls(context, animals.size(), snps.size());
    genotypes::select_calls(context, genotypes, bind::positions(animals, genotypes.animals),
                            bind::positions(snps, genotypes.snps), RAW(calls));
    return calls;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_count_alleles(SEXP settings, SEXP panel) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector called(genotypes.snps), alleles(genotypes.snps),
        heterozygous(genotypes.snps);
    genotypes::count_alleles(context, genotypes, called.begin(), alleles.begin(),
                             heterozygous.begin());
    return Rcpp::List::create(Named("called") = called, Named("alleles") = alleles,
                              Named("heterozygous") = heterozygous);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_sum_by_animal(SEXP settings, SEXP panel, SEXP coefficients) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector sums(genotypes.animals);
    genotypes::sum_by_animal(context, genotypes, scores_of(coefficients, genotypes.snps),
                             sums.begin());
    return sums;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_sum_by_snp(SEXP settings, SEXP panel, SEXP coefficients, SEXP factors) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector sums(genotypes.snps);
    genotypes::sum_by_snp(context, genotypes, scores_of(coefficients, genotypes.snps),
                          bind::doubles(factors, genotypes.animals), sums.begin());
    return sums;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_hardy_weinberg(SEXP settings, std::vector<double> called, std::vector<double> alleles,
                        std::vector<double> heterozygous) {
  return bind::with_context(settings, [&](const Context& context) {
    std::vector<double> p(called.size());
    parallel_ranges(context, p.size(), 1024, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t k = begin; k < end; ++k)
        p[k] = genotypes::hardy_weinberg_p(called[k], alleles[k], heterozygous[k]);
    });
    return Rcpp::wrap(p);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_compare_animals(SEXP settings, SEXP panel, SEXP first, SEXP second) {
  return bind::with_context(settings, [&](const Context& context) {
    const genotypes::Genotypes genotypes = bind::genotypes_view(panel);
    const auto a = bind::positions(first, genotypes.animals),
               b = bind::positions(second, genotypes.animals);
    std::vector<genotypes::Comparison> pairs;
    for (std::size_t k = 0; k < a.size(); ++k) pairs.push_back({a[k], b[k]});
    genotypes::compare_animals(context, genotypes, pairs);
    return comparisons_to_r(pairs);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_find_duplicates(SEXP settings, SEXP panel, double tolerance, int least_shared) {
  return bind::with_context(settings, [&](const Context& context) {
    return comparisons_to_r(
        genotypes::find_duplicates(context, bind::genotypes_view(panel), tolerance, least_shared));
  });
}
