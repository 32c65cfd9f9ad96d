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
  G <- relationship_matrix(G)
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
  if (!isTRUE(max(abs(self_relationships(model, old, share, settings) - diag(G))) <= 1e-8)) {
    abort(
      "input", "`G` is not what grm() gives for `genotypes`: it has been blended or scaled, or ",
      "the calls have changed. Update the plain G, and blend afterwards."
    )
  }
  new_by_old <- grm_block(model, new, old, share, settings)
  new_by_new <- grm_block(model, new, NULL, share, settings)
  updated <- join_blocks(G, new_by_old, new_by_new)
  families <- c(model$families, new$animals$family)
  model["families"] <- list(if (length(families) == nrow(updated)) families)
  attr(updated, "backend") <- attr(new_by_old, "backend")
  attr(updated, "dropped") <- dropped_snps(model)
  attr(updated, "model") <- model
  if (!is.null(inverse)) {
    inverse <- update_inverse(inverse, G, updated, new_by_old, new_by_new, settings)
  }
  list(G = updated, inverse = inverse)
}

join_blocks <- function(old, new_by_old, new_by_new) {
  ids <- c(colnames(new_by_old), rownames(new_by_old))
  require_memory(8 * length(ids)^2, paste("A matrix of", counted(length(ids), "animal")))
  first <- seq_len(nrow(old))
  joined <- matrix(0, length(ids), length(ids), dimnames = list(ids, ids))
  joined[first, first] <- old
  joined[-first, first] <- new_by_old
  joined[first, -first] <- t(new_by_old)
  joined[-first, -first] <- new_by_new
  joined
}

# The ridge of `inverse`, once a product with a vector has shown that it is the inverse of G.
ridge_of_inverse <- function(inverse, G, settings) {
  ridge <- attr(inverse, "ridge")
  if (!is.null(ridge) && identical(dimnames(inverse), dimnames(G))) {
    v <- cos(seq_len(nrow(G)))
    error <- times_thin(inverse, times_thin(G, v, settings) + ridge * v, settings) - v
    if (isTRUE(max(abs(error)) < 1e-3)) {
      return(ridge)
    }
  }
  abort("input", "`inverse` must be what grm_inverse() gave for `G`.")
}

# The formula of ?grm_update, where `regression` is B' and `complement` is S.
update_inverse <- function(inverse, G, updated, new_by_old, new_by_new, settings) {
  inverse <- square_matrix(inverse)
  ridge <- ridge_of_inverse(inverse, G, settings)
  regression <- cpp_tcrossprod(settings, new_by_old, inverse)
  complement <- new_by_new - cpp_tcrossprod(settings, regression, new_by_old)
  complement_inverse <- cpp_invert(settings, (complement + t(complement)) / 2, "G", ridge)
  inversion <- attr(complement_inverse, "inversion")
  inversion$sums <- cpp_check_symmetric(settings, updated, "G")
  if (inversion$failed_pivot > 0) {
    inversion$failed_pivot <- nrow(G) + inversion$failed_pivot
    check_condition(updated, "G", ridge, inversion, settings)
  }
  # As a product of a matrix with itself, the change to the old block stays symmetric.
  root <- t(chol(complement_inverse))
  update_root <- cpp_tcrossprod(settings, t(regression), t(root))
  off_diagonal <- -cpp_tcrossprod(settings, root, update_root)
  dimnames(off_diagonal) <- dimnames(new_by_old)
  result <- join_blocks(
    inverse + cpp_tcrossprod(settings, update_root, update_root), off_diagonal, complement_inverse
  )
  inversion$inverse_sums <- cpp_check_symmetric(settings, result, "inverse")
  attr(result, "log_determinant") <- attr(inverse, "log_determinant") + inversion$log_determinant
  attr(result, "condition") <- check_condition(updated, "G", ridge, inversion, settings)
  attr(result, "ridge") <- ridge
  attr(result, "source") <- genomic_source(updated)
  attr(result, "backend") <- inversion$backend
  result
}
