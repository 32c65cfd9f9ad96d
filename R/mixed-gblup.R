gblup_format <- 1L

#' Breeding values by GBLUP, pedigree BLUP or single step
#'
#' Fits the animal model \eqn{y = X b + Z u + e}, with \eqn{var(u) = V_u K} and
#' \eqn{var(e_i) = V_e / w_i}. \eqn{K} is `G`, which may be singular, or the inverse of `inverse`.
#' Records are matched to animals by ID. Animals may have several records or none, and those found
#' in only one input are counted in a message.
#'
#' The variances are estimated by REML, with Newton's method, unless they are given. The reliability
#' is \eqn{1 - PEV_i / (V_u K_{ii})}, where \eqn{PEV} is the prediction error variance.
#'
#' The direct solver works on dense matrices, on the chosen back end. The iterative solver runs
#' conjugate gradients on the mixed model equations, on the CPU, for pedigrees of millions. It needs
#' `inverse` and `variances`, and gives no reliabilities, standard errors or likelihood.
#'
#' @param formula The trait and the fixed effects, as for [lm()].
#' @param data A data frame of records, or a path for [read_records()].
#' @param G A relationship matrix with IDs as dimnames; or genotypes, which are passed to [grm()]
#'   and kept in the result for [snp_effects()].
#' @param id The name of the column of IDs in `data`.
#' @param inverse In place of `G`, an inverse relationship matrix, dense or sparse: from
#'   [pedigree_inverse()], [single_step_inverse()], [grm_inverse()] or [apy_inverse()].
#' @param variances `c(genetic, residual)`, if they are known. Names such as `Vu` and `Ve` overrule
#'   that order.
#' @param weights The weights of the records: a column of `data`, its name, or a vector, which is
#'   matched by name if its names are the animals' IDs.
#' @param solver `"direct"`, `"iterative"`, or `"auto"`, which iterates if it can and there are more
#'   than 10,000 animals or records.
#' @inheritParams compute-arguments
#' @return An object of class `gblup`, with the methods of [summary.gblup()] and the fields
#'   * `breeding_values`: a data frame of `id`, `value` and `reliability` for every animal;
#'   * `variances`: `c(genetic, residual)`;
#'   * `heritability`: `c(estimate, se)` of \eqn{V_u / (V_u + V_e)}, the standard error being from
#'     the average information;
#'   * `solver`, `iterations` and `backend`.
#' @references Henderson (1975) Biometrics 31:423. Harville (1974) Biometrika 61:383.
#' @seealso [snp_effects()], [gblup_cv()]
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' fit <- gblup(milk ~ farm, herd("herd-records.csv"), grm(herd("herd.bed")))
#' summary(fit)
#' head(fit$breeding_values)
#' @export
gblup <- function(formula, data, G = NULL, id = "id", inverse = NULL, variances = NULL,
                  weights = NULL, solver = "auto", backend = NULL, threads = NULL) {
  settings <- compute_settings(backend, threads)
  weights <- list(expression = substitute(weights), frame = parent.frame())
  job <- evaluation_job(formula, data, G, id, inverse, variances, weights, solver, settings)
  solution <- job$solve(seq_along(job$records$y))
  names(solution$coefficients) <- colnames(job$x)
  fitted <- fixed_part(job$x, solution$coefficients) + solution$values[job$records$animal]
  recorded <- job$ids[job$records$animal]
  structure(
    c(
      list(
        format_version = gblup_format, formula = format(formula),
        breeding_values = data.frame(
          id = job$ids, value = solution$values,
          reliability = if (is.null(solution$reliability)) NA_real_ else solution$reliability
        ),
        heritability = heritability(solution$variances, solution$variances_vcov),
        fitted.values = stats::setNames(fitted, recorded),
        residuals = stats::setNames(job$records$y - fitted, recorded),
        model = job$model, genotypes = job$genotypes
      ),
      solution[setdiff(names(solution), c("values", "reliability"))]
    ),
    class = "gblup"
  )
}

# The checked inputs, and `solve(rows)`, which fits the model to some of the records.
evaluation_job <- function(formula, data, G, id, inverse, variances, weights, solver, settings) {
  check_choice(solver, c("auto", "direct", "iterative"))
  variances <- check_variances(variances)
  given <- relationship_argument(G, inverse, settings)
  records <- evaluation_records(formula, data, id, weights, given$ids, given$what)
  can_iterate <- !is.null(inverse) && !is.null(variances) && settings$backend != "cuda"
  if (solver == "iterative" && !can_iterate) {
    abort("input", "The iterative solver needs `inverse` and `variances`, and runs on the CPU.")
  }
  size <- max(length(given$ids), length(records$y))
  iterative <- can_iterate && (solver == "iterative" || (solver == "auto" && size > 10000))
  terms <- attr(records$frame, "terms")
  if (iterative) {
    x <- Matrix::sparse.model.matrix(terms, records$frame)
  } else {
    require_memory(
      16 * (length(records$y)^2 + if (is.null(inverse)) 0 else length(given$ids)^2),
      "The direct solver (`inverse` with `variances` allows the iterative one)"
    )
    x <- stats::model.matrix(terms, records$frame)
    if (!is.null(inverse)) {
      given$matrix <- invert_matrix(square_matrix(given$matrix), 0, settings, "inverse")
    }
  }
  solve <- function(rows, reliabilities = TRUE) {
    some <- lapply(records[c("y", "weight", "animal")], `[`, rows)
    if (iterative) {
      solve_iteratively(given$matrix, x[rows, , drop = FALSE], some, variances, settings)
    } else {
      solve_directly(
        given$matrix, x[rows, , drop = FALSE], some, variances, settings, reliabilities
      )
    }
  }
  list(
    ids = given$ids, records = records, x = x, solve = solve, model = given$model,
    genotypes = given$genotypes
  )
}

# The names that are understood in `variances`, in lower case and without punctuation.
variance_names <- list(
  genetic = c("genetic", "additive", "animal", "vu", "va", "vg", "u", "a", "g"),
  residual = c("residual", "error", "ve", "vr", "e")
)

check_variances <- function(variances) {
  if (is.null(variances)) {
    return(NULL)
  }
  if (is.list(variances)) variances <- unlist(variances)
  positive <- is.numeric(variances) && all(is.finite(variances) & variances > 0)
  if (!positive || length(variances) != 2) {
    stop_input("variances", "two positive numbers, `c(genetic, residual)`", variances)
  }
  given <- gsub("[^a-z0-9]", "", chartr("A-Z", "a-z", names(variances)))
  given <- sub("^(var|sigma2?)([a-z])2?$", "\\2", given)
  place <- (given %in% variance_names$genetic) + 2 * (given %in% variance_names$residual)
  if (any(place == 0 & nzchar(given)) || anyDuplicated(place[place > 0])) {
    abort(
      "input", "`variances` must be named `genetic` and `residual`, or `Vu` and `Ve`, or not at ",
      "all; its names are ", enumerate(quoted(names(variances))), "."
    )
  }
  as.numeric(if (any(place == 2:1)) rev(variances) else variances)
}

relationship_argument <- function(G, inverse, settings) {
  if (is.null(G) == is.null(inverse)) abort("input", "Give either `G` or `inverse`.")
  genotypes <- NULL
  if (inherits(G, c("genotypes", "genotype_qc")) || is.character(G)) {
    threads <- if (settings$threads > 0) settings$threads
    genotypes <- genotypes_argument(G, threads = threads)
    G <- grm(genotypes, backend = settings$backend, threads = threads)
  }
  if (inherits(G, "apy_inverse") || !is.null(attr(G, "condition"))) {
    abort("input", "`G` is an inverse. Pass it as `inverse`.")
  }
  arg <- if (is.null(G)) "inverse" else "G"
  matrix <- if (is.null(G)) inverse else G
  if (inherits(inverse, "sparseMatrix")) {
    matrix <- symmetric_sparse(matrix, arg)
  } else if (!inherits(inverse, "apy_inverse")) {
    matrix <- square_matrix(matrix, arg)
    cpp_check_symmetric(settings, matrix, arg)
  }
  if (!inherits(matrix, "apy_inverse") && !any(Matrix::diag(matrix) > 0)) {
    abort("input", "`", arg, "` has no positive number on its diagonal.")
  }
  list(
    matrix = matrix, ids = named_ids(matrix, arg), what = paste0("`", arg, "`"),
    model = model_of(G), genotypes = genotypes
  )
}

# An effect that cannot be estimated counts as 0, as in lm().
fixed_part <- function(x, coefficients) {
  as.numeric(x %*% replace(coefficients, is.na(coefficients), 0))
}

heritability <- function(variances, covariance) {
  gradient <- c(variances[[2]], -variances[[1]]) / sum(variances)^2
  se <- if (is.null(covariance)) NA_real_ else sqrt(sum(gradient * covariance %*% gradient))
  c(estimate = variances[[1]] / sum(variances), se = se)
}
