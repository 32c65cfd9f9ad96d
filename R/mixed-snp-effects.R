#' SNP effects, and predictions for new genotypes
#'
#' Back-solves the breeding values \eqn{u} of the genotyped animals for the effects of the counted
#' alleles: \eqn{a = D Z' (Z D Z')^{-} u}, where \eqn{Z} holds the centred counts and \eqn{D} the
#' SNPs' weights in G. A new animal's breeding value is then \eqn{z' a}, plus a constant that keeps
#' it on the base of the evaluation. For GBLUP this is the value that it would have had in G.
#'
#' @param fit,object A result of [gblup()]. `predict()` also takes the result of `snp_effects()`,
#'   which saves solving again.
#' @param genotypes The genotypes of the evaluated animals, or their path. Not needed if [gblup()]
#'   was given genotypes.
#' @param newdata The genotypes to predict, or their path. SNPs are matched by name and, where both
#'   files name them, by allele. Without it, the evaluated animals' values are returned.
#' @param ... For a fit that did not get its G from [grm()], such as a single-step one: the
#'   `method`, `freq`, `weights` and `min_maf` that G was built with.
#' @inheritParams compute-arguments
#' @return `snp_effects()`: a data frame of class `snp_effects` with `snp`, `freq`, `effect` and,
#'   where known, `chromosome`, `position` and the `counted` allele. `predict()`: a named vector.
#' @references Stranden and Garrick (2009) J. Dairy Sci. 92:2971.
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' genotypes <- read_genotypes(herd("herd.bed"))
#' fit <- gblup(milk ~ farm, herd("herd-records.csv"), genotypes[1:300, ])
#' head(snp_effects(fit))
#' head(predict(fit, genotypes[301:360, ]))
#' @export
snp_effects <- function(fit, genotypes = NULL, ..., backend = NULL, threads = NULL) {
  settings <- compute_settings(backend, threads)
  check_stored(fit, "gblup", gblup_format)
  if (is.null(genotypes)) genotypes <- fit$genotypes
  if (is.null(genotypes)) abort("input", "Give `genotypes`: those of the evaluated animals.")
  model <- fit$model
  x <- if (is.null(model)) genotypes_argument(genotypes) else model_genotypes(genotypes, model)
  evaluated <- rownames(x) %in% fit$breeding_values$id
  if (!any(evaluated)) abort("input", "No animal of `genotypes` is in the evaluation.")
  inform_unmatched(rownames(x)[!evaluated], "genotyped but not evaluated", "left out")
  x <- x[evaluated, ]
  if (is.null(model)) {
    model <- mean_model(x, count_alleles(x, settings), ...)
  } else {
    warn_unused(...)
  }
  # Only this form of G is a product of scores.
  model$missing <- "mean"
  if (model$method == "yang") model$method <- "standardized"

  values <- fit$breeding_values$value[match(rownames(x), fit$breeding_values$id)]
  G <- grm_block(model, x, NULL, missing_share(x), settings)
  solution <- solve_semidefinite(G, values, settings)
  scores <- score_coefficients(model)
  effect <- model$scale * model$weights * cpp_sum_by_snp(settings, panel_of(x), scores, solution)
  known <- x$snps[intersect(c("chromosome", "position"), names(x$snps))]
  table <- data.frame(snp = model$snps, known)
  table$counted <- model$counted_allele
  structure(
    cbind(table, freq = model$freq, effect = effect),
    model = model, base = mean(values - genomic_values(x, model, effect, settings)),
    class = c("snp_effects", "data.frame")
  )
}

# Solves with a small ridge, then twice more for what is left. Along an eigenvalue e the error falls
# as (ridge / e)^3, and what gathers in the null space of G does not reach the SNP effects.
solve_semidefinite <- function(G, values, settings) {
  inverse <- invert_matrix(G, 1e-5 * mean(diag(G)), settings)
  solution <- numeric(length(values))
  for (round in 1:3) {
    residual <- values - times_thin(G, solution, settings)
    solution <- solution + drop(times_thin(inverse, residual, settings))
  }
  solution
}

genomic_values <- function(x, model, effect, settings) {
  cpp_sum_by_animal(settings, panel_of(x), score_coefficients(model) * rep(effect, each = 3))
}

#' @rdname snp_effects
#' @importFrom stats predict
#' @export
predict.gblup <- function(object, newdata = NULL, genotypes = NULL, ..., backend = NULL,
                          threads = NULL) {
  if (is.null(newdata)) {
    warn_unused(...)
    if (!is.null(genotypes)) {
      warn("unused", "`genotypes` is not used without `newdata`, the animals to predict.")
    }
    return(stats::setNames(object$breeding_values$value, object$breeding_values$id))
  }
  effects <- snp_effects(object, genotypes, ..., backend = backend, threads = threads)
  stats::predict(effects, newdata, threads = threads)
}

#' @rdname snp_effects
#' @importFrom stats predict
#' @export
predict.snp_effects <- function(object, newdata, threads = NULL, ...) {
  warn_unused(...)
  model <- model_of(object)
  if (is.null(model) || !identical(object$snp, model$snps)) {
    abort("input", "`object` must be the whole result of snp_effects(), in its order.")
  }
  if (missing(newdata)) abort("input", "Give `newdata`: the genotypes to predict.")
  x <- model_genotypes(newdata, model)
  values <- genomic_values(x, model, object$effect, compute_settings("cpu", threads))
  stats::setNames(attr(object, "base") + values, rownames(x))
}
