#include "bind_io.h"
#include "wf/allele_counts.h"

using namespace warpbio;
using Rcpp::List;
using Rcpp::Named;

// [[Rcpp::export(rng = false)]]
SEXP cpp_vcf_samples(SEXP settings, Rcpp::List stream) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    return bind::strings(wf::read_vcf_samples(context, bind::read_source(stream)));
  });
}

// `population_of` counts from 0, and so do the result's blocks.
// [[Rcpp::export(rng = false)]]
SEXP cpp_vcf_allele_counts(SEXP settings, Rcpp::List stream, std::vector<int> population_of,
                           int populations, bool use_ancestral, double block_size) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    const wf::VcfCounts found =
        wf::count_vcf_alleles(context, bind::read_source(stream),
                              {population_of, populations, use_ancestral, block_size});
    Rcpp::NumericVector omitted;
    for (int i = 0; i < static_cast<int>(wf::Omission::count); ++i) {
      omitted.push_back(found.omitted[i], wf::omission_text(static_cast<wf::Omission>(i)));
    }
    return List::create(Named("block") = found.rows.block, Named("counts") = found.rows.counts,
                        Named("sites") = found.rows.sites, Named("ploidy") = found.ploidy,
                        Named("omitted") = omitted);
  });
}

// A column of cells for each row of `weights`, which has a column for each block.
// [[Rcpp::export(rng = false)]]
SEXP cpp_project_sites(SEXP settings, Rcpp::List rows, std::vector<int> sample,
                       Rcpp::NumericMatrix weights) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    double cells = 1;
    for (const int n : sample) cells *= n + 1.0;
    const Rcpp::RObject spectra =
        bind::allocate(context, REALSXP, cells * weights.nrow(), "The spectrum");
    const wf::AlleleCounts counts{Rcpp::as<std::vector<int>>(rows["block"]),
                                  Rcpp::as<std::vector<int>>(rows["counts"]),
                                  Rcpp::as<std::vector<double>>(rows["sites"])};
    wf::project_sites(context, counts, sample, weights.begin(), weights.nrow(), REAL(spectra));
    return spectra;
  });
}
