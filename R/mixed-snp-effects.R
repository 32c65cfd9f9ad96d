#' SNP effects, and predictions for new genotypes
#'
#' Back-solves the breeding values \eqn{u} of the genotyped animals for the effects of the counted
#' alleles: \eqn{a = (1 - w) D Z' B^{-1} u}, where \eqn{G = Z D Z'} for the centred counts \eqn{Z},
#' and \eqn{B} is the matrix of the evaluation, which has the share \eqn{1 - w} of G. A new animal's
#' breeding value is then \eqn{z' a}, plus a constant that keeps it on the base of the evaluation.
#' For GBLUP this is the value that it would have had in G.
#'
#' The package's own blends and inverses say what \eqn{w} is. If it cannot be known, \eqn{u} is
#' taken as wholly genomic, with a warning.
#'
#' @param fit,object A result of [gblup()] or [mixed_model()]. `predict()` also takes the result of
#'   `snp_effects()`, which saves solving again.
#' @param term For a [mixed_model()], the number of the random term; by default the first genomic
#'   one.
#' @param blend \eqn{w}, for a matrix that you blended yourself.
#' @param genotypes The genotypes of the evaluated animals, or their path. Not needed if the fit
#'   was given genotypes.
#' @param newdata The genotypes to predict, or their path. SNPs are matched by name and, where both
#'   files name them, by allele. Without it, the evaluated animals' values are returned.
#' @param ... For a fit whose matrix does not come from [grm()] by the package's own steps: the
#'   `method`, `freq`, `weights` and `min_maf` that G was built with.
#' @inheritParams compute-arguments
#' @return `snp_effects()`: a data frame of class `snp_effects` with `snp`, `freq`, `effect` and,
#'   where known, `chromosome`, `position` and the `counted` allele. With several traits or
#'   coefficients it has the rows of one `component` after another. `predict()`: a named vector, or
#'   a matrix with a column for each component.
#' @references Stranden and Garrick (2009) J. Dairy Sci. 92:2971.
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' genotypes <- read_genotypes(herd("herd.bed"))
#' fit <- gblup(milk ~ farm, herd("herd-records.csv"), genotypes[1:300, ])
#' head(snp_effects(fit))
#' head(predict(fit, genotypes[301:360, ]))
#' @export
snp_effects <- function(fit, genotypes = NULL, ..., term = NULL, blend = NULL, backend = NULL,
                        threads = NULL) {
  settings <- compute_settings(backend, threads)
  link <- stored_link(fit, term)
  if (!is.null(blend)) link$share <- 1 - check_number(blend, 0, 1)
  if (is.null(genotypes)) genotypes <- link$genotypes
  if (is.null(genotypes)) abort("input", "Give `genotypes`: those of the evaluated animals.")
  model <- link$model
  x <- if (is.null(model)) genotypes_argument(genotypes) else model_genotypes(genotypes, model)
  evaluated <- rownames(x) %in% if (is.null(link$ids)) rownames(link$values) else link$ids
  if (!any(evaluated)) abort("input", "No animal of `genotypes` is in the evaluation.")
  inform_unmatched(rownames(x)[!evaluated], "genotyped but not evaluated", "left out")
  if (!all(evaluated)) x <- x[evaluated, ]
  if (is.null(model)) {
    model <- mean_model(x, count_alleles(x, settings), ...)
  } else {
    warn_unused(...)
  }
  # Only this form of G is a product of scores.
  is_product <- model$missing == "mean" && model$method != "yang"
  model$missing <- "mean"
  if (model$method == "yang") model$method <- "standardized"

  values <- link$values[rownames(x), , drop = FALSE]
  effects <- effects_from_solution(link, values, x, model, settings)
  if (is.null(effects)) {
    if (is_product && !is.null(link$ids)) {
      warn(
        "blend", "The fit's matrix is not the G of these genotypes, or a known blend of it, so ",
        "all of each breeding value is put down to the SNPs. Give all genotyped animals and ",
        "`blend`."
      )
    }
    G <- grm_block(model, x, NULL, missing_share(x), settings)
    effects <- back_solve(solve_semidefinite(G, values, settings), x, model, settings)
  }
  table <-
    data.frame(snp = model$snps, x$snps[intersect(c("chromosome", "position"), names(x$snps))])
  table$counted <- model$counted_allele
  table <- data.frame(table, freq = model$freq, effect = c(effects), row.names = NULL)
  if (ncol(values) > 1) table$component <- rep(colnames(values), each = ncol(x))
  structure(
    table,
    model = model, base = unname(colMeans(values - genomic_values(x, model, effects, settings))),
    class = c("snp_effects", "data.frame")
  )
}

# What a fit keeps of term k for snp_effects(): the `model` of G and its `share` in B, if known; the
# genotyped animals' `ids`; and `solution`, inverse(B) u with a column for each component. For a
# result of single_step_inverse() that is inverse(H) u, and `single_step` says how H was made.
genomic_link <- function(k, problem, solution, settings) {
  x <- problem$terms[[k]]$relationship
  if (x$kind %in% c("identity", "pedigree")) {
    return(NULL)
  }
  term <- solution$terms[[k]]
  link <- c(x$source, list(ids = x$ids, genotypes = x$genotypes))
  if (!is.null(x$genotypes)) {
    link$model <- genomic_coding(x, settings)$model
    link$share <- if (x$kind == "genotypes") 1 else single_step_blend(x, settings)$genomic_share
  }
  if (x$kind != "single_step") {
    # u = K Z' P y S.
    return(c(link, list(solution = crossprod(term$sums, solution$variances[[k]]))))
  }
  link$ids <- x$ids[x$genotyped]
  link$solution <- if (solution$solver == "iterative") {
    t(term$genomic_solution)
  } else {
    genomic_inverse(x, settings) %*% t(term$values[, x$genotyped, drop = FALSE])
  }
  link
}

# That link, with the `values` of all animals. A fit of release 0.1.0 has no `ids` or `solution`.
stored_link <- function(fit, term) {
  if (!inherits(fit, "mixed_model")) {
    check_stored(fit, "gblup", gblup_format)
    values <- matrix(fit$breeding_values$value, dimnames = list(fit$breeding_values$id, NULL))
    return(c(fit[["genomic"]], list(model = fit$model, genotypes = fit$genotypes, values = values)))
  }
  genomic <- which(lengths(fit$genomic) > 0)
  term <- chosen_term(fit, if (is.null(term) && length(genomic) > 0) genomic[1] else term)
  if (!term %in% genomic) abort("input", "The term ", names(fit$effects)[term], " is not genomic.")
  c(fit$genomic[[term]], list(values = value_matrix(fit, term)))
}

# NULL if the link does not settle them.
effects_from_solution <- function(link, values, x, model, settings) {
  if (!is.null(link$single_step)) link <- genotyped_link(link, settings)
  if (is.null(link$solution) || nrow(x) != length(link$ids) || !all(link$ids %in% rownames(x))) {
    return(NULL)
  }
  solution <- link$solution[match(rownames(x), link$ids), , drop = FALSE]
  effects <- back_solve(solution, x, model, settings)
  share <- link$share
  if (is.null(share)) {
    # B may be a multiple of G plus a ridge and a constant, which a regression then shows exactly.
    genomic <- genomic_values(x, model, effects, settings)
    exact <- stats::lm.fit(cbind(genomic[, 1], solution[, 1], 1), values[, 1])
    if (sum(exact$residuals^2) > 1e-10 * sum(values[, 1]^2)) {
      return(NULL)
    }
    share <- sum(exact$coefficients[1], na.rm = TRUE)
  }
  share * effects
}

# inverse(H) u less the parts of the pedigree leaves tau inverse(B) u for the genotyped animals.
genotyped_link <- function(link, settings) {
  made <- link$single_step
  traced <- trace_pedigree(made$ped, settings)
  if (!identical(link$ids, made$ped$id) || made$tau == 0) {
    return(NULL)
  }
  at <- match(made$ids, link$ids)
  rest <- link$solution - as.matrix(henderson_inverse(made$ped, traced) %*% link$values)
  a22 <- pedigree_block(traced, made$ids, made$ids, settings)
  rest <- rest[at, ] + made$omega * solve(a22, link$values[at, , drop = FALSE])
  list(ids = made$ids, solution = rest / made$tau, share = link$share)
}

# D Z' times each column.
back_solve <- function(solution, x, model, settings) {
  scores <- score_coefficients(model)
  sums <- apply(solution, 2, function(v) cpp_sum_by_snp(settings, panel_of(x), scores, v))
  model$scale * model$weights * matrix(sums, ncol(x))
}

# Solves with a small ridge, then twice more for what is left. Along an eigenvalue e the error falls
# as (ridge / e)^3, and what gathers in the null space of G does not reach the SNP effects.
solve_semidefinite <- function(G, values, settings) {
  inverse <- invert_matrix(G, 1e-5 * mean(diag(G)), settings)
  solution <- 0 * values
  for (round in 1:3) {
    residual <- values - times_thin(G, solution, settings)
    solution <- solution + times_thin(inverse, residual, settings)
  }
  solution
}

# Z times each column of `effects`.
genomic_values <- function(x, model, effects, settings) {
  scores <- score_coefficients(model)
  of_column <- function(a) cpp_sum_by_animal(settings, panel_of(x), scores * rep(a, each = 3))
  matrix(apply(effects, 2, of_column), nrow(x))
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
  base <- attr(object, "base")
  if (is.null(model) || !identical(object$snp, rep(model$snps, length(base)))) {
    abort("input", "`object` must be the whole result of snp_effects(), in its order.")
  }
  if (missing(newdata)) abort("input", "Give `newdata`: the genotypes to predict.")
  x <- model_genotypes(newdata, model)
  effects <- matrix(object$effect, ncol(x))
  values <- genomic_values(x, model, effects, compute_settings("cpu", threads))
  dimnames(values) <- list(rownames(x), unique(object$component))
  drop_single(values + rep(base, each = nrow(x)))
}
