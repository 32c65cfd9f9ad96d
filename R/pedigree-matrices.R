#' Inbreeding and relationships from a pedigree
#'
#' The numerator relationship matrix is \eqn{A = T D T'}, where \eqn{T} passes half of each parent's
#' genes to its offspring and \eqn{D_{ii} = 1/2 - (F_{sire} + F_{dam}) / 4}, with \eqn{F = -1} for
#' an unknown parent. Inbreeding is \eqn{F_i = A_{ii} - 1}. `pedigree_matrix()` computes only the
#' columns asked for, and `pedigree_inverse()` writes down \eqn{A^{-1}} by Henderson's rules with
#' inbreeding. These run on the CPU.
#'
#' @param ped A pedigree, as a data frame or a path; see [read_pedigree()].
#' @param ids The animals wanted, in order; by default all.
#' @inheritParams compute-arguments
#' @return `pedigree_inbreeding()`: a named vector. `pedigree_matrix()`: a matrix.
#'   `pedigree_inverse()`: a sparse symmetric matrix of class `dsCMatrix`. All are named by ID, in
#'   the order of [read_pedigree()].
#' @references Colleau (2002) Genet. Sel. Evol. 34:409. Sargolzaei, Iwaisaki and Colleau (2005)
#'   J. Anim. Breed. Genet. 122:325.
#' @examples
#' ped <- data.frame(id = 1:6, sire = c(0, 0, 1, 1, 4, 5), dam = c(0, 0, 2, 0, 3, 2))
#' pedigree_inbreeding(ped)
#' pedigree_matrix(ped, c("5", "6"))
#' pedigree_inverse(ped)
#' @export
pedigree_inbreeding <- function(ped, threads = NULL) {
  ped <- as_pedigree(ped)
  traced <- trace_pedigree(ped, compute_settings("cpu", threads))
  stats::setNames(traced$inbreeding[traced$position], ped$id)
}

#' @rdname pedigree_inbreeding
#' @export
pedigree_matrix <- function(ped, ids = NULL, threads = NULL) {
  settings <- compute_settings("cpu", threads)
  ped <- as_pedigree(ped)
  ids <- if (is.null(ids)) ped$id else id_argument(ids, "ids")
  require_memory(8 * length(ids)^2, paste("A for", counted(length(ids), "animal")))
  traced <- trace_pedigree(ped, settings, match_ids(ids, ped$id, "`ids`", "The pedigree"))
  pedigree_block(traced, ids, ids, settings)
}

#' @rdname pedigree_inbreeding
#' @export
pedigree_inverse <- function(ped, threads = NULL) {
  ped <- as_pedigree(ped)
  henderson_inverse(ped, trace_pedigree(ped, compute_settings("cpu", threads)))
}

# The pedigree sorted by generation, with each animal's inbreeding and sampling variance. If rows
# are `wanted`, only they and their ancestors are kept. `position` is each row's new place.
trace_pedigree <- function(ped, settings, wanted = NULL) {
  keep <- rep(is.null(wanted), length(ped$id))
  while (length(wanted) > 0) {
    keep[wanted] <- TRUE
    parents <- setdiff(c(ped$sire[wanted], ped$dam[wanted]), 0L)
    wanted <- parents[!keep[parents]]
  }
  sorted <- which(keep)[order(ped$generation[keep])]
  position <- replace(integer(length(keep)), sorted, seq_along(sorted))
  renumber <- function(parents) c(0L, position)[parents[sorted] + 1L]
  traced <- list(id = ped$id[sorted], sire = renumber(ped$sire), dam = renumber(ped$dam))
  c(traced, cpp_pedigree_inbreeding(settings, traced$sire, traced$dam), list(position = position))
}

pedigree_block <- function(traced, rows, columns, settings) {
  block <- cpp_pedigree_block(
    settings, traced$sire, traced$dam, traced$variance, match(rows, traced$id),
    match(columns, traced$id)
  )
  dimnames(block) <- list(rows, columns)
  block
}

# inverse(A) = B' inverse(D) B, where B = inverse(T) subtracts the mean of its parents from each
# animal (Henderson 1976; Quaas 1976).
henderson_inverse <- function(ped, traced) {
  variance <- traced$variance[traced$position]
  if (any(variance < 1e-12)) {
    abort(
      "singular", "A has no inverse: the parents of ", enumerate(quoted(ped$id[variance < 1e-12])),
      " are fully inbred, so nothing is left to vary among their offspring."
    )
  }
  n <- length(ped$id)
  columns <- c(seq_len(n), ped$sire, ped$dam)
  known <- columns > 0
  b <- Matrix::sparseMatrix(
    rep(seq_len(n), 3)[known], columns[known],
    x = rep(c(1, -0.5, -0.5), each = n)[known], dims = c(n, n)
  )
  inverse <- Matrix::forceSymmetric(Matrix::crossprod(b, b / variance))
  dimnames(inverse) <- list(ped$id, ped$id)
  inverse
}

# Genotyped animals that a pedigree lacks join it as founders.
with_founders <- function(ped, ids) {
  absent <- setdiff(ids, ped$id)
  if (length(absent) == length(ids)) {
    abort(
      "input", "No genotyped animal is in the pedigree. Their IDs look like ",
      enumerate(quoted(ids), 2), "; those of the pedigree like ", enumerate(quoted(ped$id), 2), "."
    )
  }
  inform_unmatched(absent, "genotyped but not in the pedigree", "added as founders")
  none <- integer(length(absent))
  Map(c, ped, list(id = absent, sire = none, dam = none, generation = none))
}

# The traced pedigree of some genotyped animals and their ancestors.
trace_genotyped <- function(ped, ids, settings, arg = "ped") {
  ped <- with_founders(as_pedigree(ped, arg), ids)
  trace_pedigree(ped, settings, match(ids, ped$id))
}
