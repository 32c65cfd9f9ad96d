#include <algorithm>

#include "bind_grm.h"
#include "core/parallel.h"
#include "grm/readers.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

Rcpp::List columns_to_r(const grm::Columns& columns) {
  Rcpp::List list;
  for (const auto& [name, values] : columns) list.push_back(bind::strings(values), name);
  return list;
}

SEXP panel_to_r(const Context& context, const grm::Panel& panel) {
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
  return Rcpp::List::create(Named("calls") = calls, Named("animals") = columns_to_r(panel.animals),
                            Named("snps") = columns_to_r(panel.snps),
                            Named("lines") = panel.animal_lines,
                            Named("multiallelic") = static_cast<double>(panel.multiallelic));
}

// `coefficients` has a column for each SNP: the constant, the slope and the square.
std::vector<grm::Quadratic> scores_of(SEXP coefficients, std::size_t snps) {
  const double* c = bind::doubles(coefficients, 3 * snps);
  std::vector<grm::Quadratic> scores(snps);
  for (std::size_t k = 0; k < snps; ++k) scores[k] = {c[3 * k], c[3 * k + 1], c[3 * k + 2]};
  return scores;
}

double as_count(double x) { return x; }
double as_count(int x) { return x == NA_INTEGER ? NAN : x; }

// False if some value plus `shift` is not 0, 1, 2 or missing.
template <class T>
bool pack_matrix(const Context& context, grm::View<const T> x, double shift, std::uint8_t* out) {
  std::atomic<bool> fits{true};
  const std::size_t bytes = grm::packed_bytes(x.rows);
  parallel_ranges(context, x.columns, divide_up(1 << 20, x.rows), [&](auto begin, auto end, int) {
    std::fill(out + begin * bytes, out + end * bytes, 0);
    for (std::size_t snp = begin; snp < end && fits; ++snp) {
      bool known = true;
      for (std::size_t animal = 0; animal < x.rows; ++animal) {
        const double count = as_count(x(animal, snp)) + shift;
        const bool none = count == 0, one = count == 1, missing = std::isnan(count);
        known &= none | one | missing | (count == 2);
        grm::put_code(out + snp * bytes, animal,
                      none * grm::kNone + one * grm::kOne + missing * grm::kMissing);
      }
      if (!known) fits = false;
    }
  });
  return fits;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_panel(SEXP settings, std::string path, std::string format, int ploidy,
                    std::string coding, std::vector<std::string> missing, bool dosages) {
  return bind::with_context(settings, [&](const Context& context) {
    const auto read = format == "vcf"       ? grm::read_vcf
                      : format == "blupf90" ? grm::read_blupf90
                                            : grm::read_table;
    return panel_to_r(context, read(context, path, {ploidy, coding, missing, dosages}));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_ped(SEXP settings, std::string path, int snps) {
  return bind::with_context(settings, [&](const Context& context) {
    return panel_to_r(context, grm::read_ped(context, path, snps));
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_read_bed(SEXP settings, std::string path, int animals, int snps) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    grm::check_bed(path, animals, snps);
    const Rcpp::RObject calls = bind::allocate_calls(context, animals, snps);
    const bool spare_calls = grm::read_bed(context, path, animals, snps, RAW(calls));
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
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    const std::size_t n = genotypes.animals;
    const Rcpp::RObject result =
        bind::allocate_matrix(context, INTSXP, n, genotypes.snps, "The matrix of genotypes");
    int* out = INTEGER(result);
    const int counts[4] = {2, NA_INTEGER, 1, 0};
    parallel_ranges(context, genotypes.snps, 256, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t snp = begin; snp < end; ++snp) {
        for (std::size_t i = 0; i < n; ++i)
          out[snp * n + i] = counts[grm::get_code(genotypes.line(snp), i)];
      }
    });
    return result;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_select_calls(SEXP settings, SEXP panel, Rcpp::IntegerVector animals,
                      Rcpp::IntegerVector snps) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    const Rcpp::RObject calls = bind::allocate_calls(context, animals.size(), snps.size());
    grm::select_calls(context, genotypes, bind::positions(animals, genotypes.animals),
                      bind::positions(snps, genotypes.snps), RAW(calls));
    return calls;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_count_alleles(SEXP settings, SEXP panel) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector called(genotypes.snps), alleles(genotypes.snps),
        heterozygous(genotypes.snps);
    grm::count_alleles(context, genotypes, called.begin(), alleles.begin(), heterozygous.begin());
    return Rcpp::List::create(Named("called") = called, Named("alleles") = alleles,
                              Named("heterozygous") = heterozygous);
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_sum_by_animal(SEXP settings, SEXP panel, SEXP coefficients) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector sums(genotypes.animals);
    grm::sum_by_animal(context, genotypes, scores_of(coefficients, genotypes.snps), sums.begin());
    return sums;
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_sum_by_snp(SEXP settings, SEXP panel, SEXP coefficients, SEXP factors) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const grm::Genotypes genotypes = bind::genotypes_view(panel);
    Rcpp::NumericVector sums(genotypes.snps);
    grm::sum_by_snp(context, genotypes, scores_of(coefficients, genotypes.snps),
                    bind::doubles(factors, genotypes.animals), sums.begin());
    return sums;
  });
}
