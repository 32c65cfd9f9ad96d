#' Add animals to G and its inverse
#'
#' Computes only the new rows of G, at the allele frequencies and weights that G was built with, and
#' updates the inverse through the Schur complement of the new animals. The result equals that of
#' starting again with those frequencies as `freq`. Its cost grows with the number of new animals.
#'
#' @param G A matrix from [grm()] with `missing = "mean"`, or from an earlier update.
#' @param genotypes Genotypes, or a path, holding at least the animals of `G`.
#' @param new The genotypes of the new animals; by default the animals of `genotypes` that are not
#'   in `G`. SNPs are matched by name and, where both files name them, by allele.
#' @param inverse The result of [grm_inverse()] for `G`, if that is to be updated too. Its ridge is
#'   kept.
#' @inheritParams compute-arguments
#' @return A list of `G` and `inverse` (or `NULL`), with the new animals last.
#' @section Formula:
#' With old animals 1 and new animals 2, \eqn{B = G_{11}^{-1} G_{12}} and \eqn{S = G_{22} - G_{21}
#' B}, the new inverse has the blocks \eqn{G_{11}^{-1} + B S^{-1} B'}, \eqn{-B S^{-1}} and
#' \eqn{S^{-1}}.
#' @inherit grm_inverse references
#' @examples
#' herd <- read_genotypes(system.file("extdata", "herd.bed", package = "warpbio"))
#' G <- grm(herd[1:300, ])
#' updated <- grm_update(G, herd, inverse = grm_inverse(G, ridge = 0.01))
#' dim(updated$G)
#' @export
grm_update <- function(G, genotypes, new = NULL, inverse = NULL, backend = NULL, threads = NULL) {
  settings <- compute_settings(backend, threads)
  G <- square_matrix(G)
  model <- model_of(G)
  if (!identical(model$missing, "mean")) {
    abort(
      "input", "`G` must come from grm() with `missing = \"mean\"`, and still have its attributes."
    )
  }
  ids <- named_ids(G)
  genotypes <- model_genotypes(genotypes, model)
  rows <- match_ids(ids, rownames(genotypes), "`G`", "`genotypes`")
  new <- if (is.null(new)) genotypes[-rows, ] else model_genotypes(new, model)
  known <- intersect(rownames(new), ids)
  if (length(known) > 0) abort("input", "`G` already has ", enumerate(quoted(known)), ".")
  if (nrow(new) == 0) {
    abort("input", "`genotypes` has no animal that is not in `G`, and `new` is not given.")
  }
  old <- as_storage_of(genotypes[rows, ], new)
  new <- as_storage_of(new, old)
  share <- max(missing_share(old), missing_share(new))
  if (max(abs(self_relationships(model, old, share, settings) - diag(G))) > 1e-8) {
    abort(
      "input", "`G` is not what grm() gives for `genotypes`: it has been blended or scaled, or ",
      "the calls have changed. Update the plain G, and blend afterwards."
    )
  }
  across <- relate(model, new, old, share, settings)
  corner <- relate(model, new, NULL, share, settings)
  updated <- join_blocks(G, across, corner)
  families <- c(model$families, new$animals$family)
  model["families"] <- list(if (length(families) == nrow(updated)) families)
  attr(updated, "backend") <- attr(across, "backend")
  attr(updated, "dropped") <- dropped_snps(model)
  attr(updated, "model") <- model
  if (!is.null(inverse)) inverse <- update_inverse(inverse, G, updated, across, corner, settings)
  list(G = updated, inverse = inverse)
}

join_blocks <- function(old, across, corner) {
  ids <- c(colnames(across), rownames(across))
  require_memory(8 * length(ids)^2, paste("A matrix of", counted(length(ids), "animal")))
  first <- seq_len(nrow(old))
  joined <- matrix(0, length(ids), length(ids), dimnames = list(ids, ids))
  joined[first, first] <- old
  joined[-first, first] <- across
  joined[first, -first] <- t(across)
  joined[-first, -first] <- corner
  joined
}

update_inverse <- function(inverse, G, updated, across, corner, settings) {
  inverse <- square_matrix(inverse)
  ridge <- attr(inverse, "ridge")
  probe <- cos(seq_len(nrow(G)))
  fits <- !is.null(ridge) && identical(dimnames(inverse), dimnames(G)) && isTRUE(
    max(
      abs(times_thin(inverse, times_thin(G, probe, settings) + ridge * probe, settings) - probe)
    ) < 1e-3
  )
  if (!fits) abort("input", "`inverse` must be what grm_inverse() gave for `G`.")

  regression <- cpp_tcrossprod(settings, across, inverse)
  complement <- corner - cpp_tcrossprod(settings, regression, across)
  corner_inverse <- cpp_invert(settings, (complement + t(complement)) / 2, "G", ridge)
  run <- attr(corner_inverse, "inversion")
  run$sums <- cpp_survey(settings, updated, "G")
  if (run$failed_pivot > 0) {
    run$failed_pivot <- nrow(G) + run$failed_pivot
    check_condition(updated, "G", ridge, run, settings)
  }
  # As a product of a matrix with itself, the change to the old block stays symmetric.
  root <- t(chol(corner_inverse))
  half <- cpp_tcrossprod(settings, t(regression), t(root))
  side <- -cpp_tcrossprod(settings, root, half)
  dimnames(side) <- dimnames(across)
  result <- join_blocks(inverse + cpp_tcrossprod(settings, half, half), side, corner_inverse)
  run$inverse_sums <- cpp_survey(settings, result, "inverse")
  attr(result, "log_determinant") <- attr(inverse, "log_determinant") + run$log_determinant
  attr(result, "condition") <- check_condition(updated, "G", ridge, run, settings)
  attr(result, "ridge") <- ridge
  attr(result, "backend") <- run$backend
  result
}
