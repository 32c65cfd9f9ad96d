#' Fold, project, mask and marginalise spectra
#'
#' These follow dadi's conventions.
#' * `sfs_fold()` counts minor alleles, for when the ancestral one is unknown. A cell with under
#'   half of all copies gains its mirror image, one with half becomes their mean, and the rest are
#'   masked.
#' * `sfs_project()` averages over all subsamples of `n` chromosomes, with hypergeometric weights. A
#'   masked cell masks every cell that it can reach.
#' * `sfs_mask()` masks further cells.
#' * `sfs_marginal()` sums over the other populations, leaving masked cells out.
#'
#' @param x An [sfs].
#' @param n The smaller sample sizes in chromosomes: one for all populations, or one each.
#' @param cells What to mask: a logical array like `x`; a matrix of derived copies with a column per
#'   population; or a vector of total derived copies, so that `1` masks the singletons.
#' @param keep The populations to keep, in order, by number or label.
#' @return An [sfs].
#' @references Gutenkunst, R. N., Hernandez, R. D., Williamson, S. H. and Bustamante, C. D. (2009)
#'   Inferring the joint demographic history of multiple populations from multidimensional SNP
#'   frequency data. PLoS Genetics 5, e1000695.
#' @section Formula:
#' Projecting a sample of \eqn{m} chromosomes to \eqn{n} gives \deqn{S'_i = \sum_j S_j {j \choose i}
#' {m - j \choose n - i} / {m \choose n}.}
#' @examples
#' x <- as_sfs(100 / outer(0:6, 0:4, function(i, j) (1 + i + j)^2), populations = c("A", "B"))
#' sfs_fold(x)
#' sfs_mask(sfs_project(x, c(4, 2)), 1)
#' sfs_marginal(x, "B")
#' @export
sfs_fold <- function(x) {
  if (is_folded(check_sfs(x))) {
    return(x)
  }
  values <- known_values(x)
  folded <- folding_shares(dim(x)) * (values + rev(values))
  update_sfs(x, folded, mask = is.na(x) | rev(is.na(x)), folded = TRUE)
}

# What each cell gets of the sum of itself and its mirror image: 1, a half or 0.
folding_shares <- function(dims) (1 - sign(2 * total_copies(dims) - sum(dims - 1))) / 2

# Masked cells may hold NaN, which must not spread.
known_values <- function(x) replace(as.vector(x), is.na(as.vector(x)), 0)

# Applies `operation` to an unfolded spectrum that folds to `x`, and folds the result like `x`.
while_unfolded <- function(x, operation) {
  if (!is_folded(x)) {
    return(operation(x))
  }
  kept <- !folded_away(dim(x))
  values <- known_values(x) * kept
  mask <- as.vector(is.na(x)) & kept
  unfolded <- update_sfs(x, (values + rev(values)) / 2, mask = mask | rev(mask), folded = FALSE)
  sfs_fold(operation(unfolded))
}

#' @rdname sfs_fold
#' @export
sfs_project <- function(x, n) {
  from <- dim(check_sfs(x)) - 1
  check_numbers(n, min = 0)
  if (!length(n) %in% c(1, length(from)) || any(n %% 1 != 0 | n > from) || sum(n) == 0) {
    abort(
      "input", "`n` must be whole sample sizes of at most ", enumerate(from, Inf), ", not ",
      enumerate(n), "."
    )
  }
  n <- rep_len(as.integer(n), length(from))
  while_unfolded(x, function(x) {
    values <- known_values(x)
    mask <- as.vector(is.na(x))
    # Each pass works on the first dimension and makes it the last.
    for (p in seq_along(n)) {
      values <- cpp_sfs_project(compute_settings("cpu"), matrix(values, from[p] + 1), n[p])
      mask <- project_mask(matrix(mask, from[p] + 1), n[p])
    }
    update_sfs(x, values, n + 1L, mask)
  })
}

# Cell i of a subsample of n from m draws on the cells i to i + m - n, and is masked if any of those
# is. `mask` has a column for each spectrum, and the result a row.
project_mask <- function(mask, n) {
  masked_before <- c(0, cumsum(mask))
  first <- outer((seq_len(ncol(mask)) - 1) * nrow(mask), seq_len(n + 1), "+")
  masked_before[first + nrow(mask) - n] > masked_before[first]
}

#' @rdname sfs_fold
#' @export
sfs_mask <- function(x, cells) {
  dims <- dim(check_sfs(x))
  mask <- is.na(x)
  if (is.logical(cells) && length(cells) == length(x) && !anyNA(cells)) {
    mask <- mask | as.vector(cells)
  } else if (!is.numeric(cells) || any(cells %% 1 != 0, na.rm = TRUE)) {
    stop_input("cells", "a logical array like `x`, or whole numbers of derived copies", cells)
  } else if (is.matrix(cells)) {
    if (ncol(cells) != length(dims) || any(t(check_numbers(cells, min = 0)) >= dims)) {
      rule <- paste("a matrix with a column per population, up to", enumerate(dims - 1, Inf))
      stop_input("cells", rule, cells)
    }
    mask[cells + 1] <- TRUE
  } else {
    mask <- mask | total_copies(dims) %in% check_numbers(cells, 0, sum(dims - 1))
  }
  update_sfs(x, mask = mask)
}

#' @rdname sfs_fold
#' @export
sfs_marginal <- function(x, keep) {
  labels <- attr(check_sfs(x), "populations")
  axes <- match(keep, if (is.character(keep)) labels else seq_along(dim(x)))
  if (length(axes) == 0 || anyNA(axes) || anyDuplicated(axes) || all(dim(x)[axes] == 1)) {
    stop_input("keep", "distinct numbers or labels of sampled populations of `x`", keep)
  }
  while_unfolded(x, function(x) {
    order <- c(axes, setdiff(seq_along(dim(x)), axes))
    total <- function(cells) rowSums(matrix(aperm(array(cells, dim(x)), order), prod(dim(x)[axes])))
    values <- total(unmasked_values(x))
    mask <- total(!is.na(x)) == 0 | corner_mask(values)
    update_sfs(x, values, dim(x)[axes], mask, populations = labels[axes])
  })
}
