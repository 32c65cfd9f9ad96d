sfs_format <- 1L

#' Site frequency spectra
#'
#' An `sfs` is a numeric array with one dimension per population. Cell `[i + 1, j + 1]` holds the
#' number of sites with `i` derived copies in the first sample and `j` in the second.
#'
#' Masked cells keep their values, but all statistics, likelihoods and plots ignore them, as do
#' `sum()`, `max()` and their like. `is.na()` gives the mask, and `as.array()` a plain array with
#' `NA` in the masked cells. Arithmetic on two spectra joins their masks, and `t()` and
#' `aperm()` move the mask and the labels with the cells. The attributes `folded`
#' and `populations` say whether it is folded, and give the labels if there are any.
#'
#' @param x A numeric vector or array. `NA` cells are masked, as are the two monomorphic corners.
#' @param folded Whether `x` already counts minor alleles. It must still have all its cells, with
#'   0 or `NA` in those that folding empties.
#' @param populations A label for each dimension, or `NULL`.
#' @return An array of class `sfs`.
#' @inherit sfs_fold references
#' @seealso [read_sfs()], [sfs_from_vcf()], [sfs_fold()], [sfs_stats()], [plot.sfs()]
#' @examples
#' x <- as_sfs(c(9000, 120, 55, 38, 30, 0))
#' x
#' sum(x)
#' as.array(x)
#' @aliases sfs
#' @export
as_sfs <- function(x, folded = FALSE, populations = NULL) {
  if (inherits(x, "sfs")) {
    return(check_sfs(x))
  }
  if (!is.numeric(x) || length(x) < 2) stop_input("x", "a numeric array of at least two cells", x)
  check_numbers(replace(x, is.na(x), 0), min = 0, arg = "x")
  dims <- if (is.null(dim(x))) length(x) else unname(dim(x))
  labelled <- is.character(populations) && length(populations) == length(dims)
  if (!is.null(populations) && !labelled) {
    stop_input("populations", counted(length(dims), "label"), populations)
  }
  if (check_flag(folded) && any(x[folded_away(dims) & !corner_mask(x)] != 0, na.rm = TRUE)) {
    abort(
      "input", "`x` is said to be folded, but has sites in its upper half. A folded spectrum ",
      "keeps all n + 1 cells: add zeros after the minor-allele counts 0 to n / 2."
    )
  }
  new_sfs(x, dims, corner_mask(x), folded, populations)
}

new_sfs <- function(values, dims, mask, folded, populations) {
  values <- as.numeric(values)
  mask <- as.vector(mask) | is.na(values)
  if (folded) mask <- mask | folded_away(dims)
  structure(
    values,
    dim = dims, mask = mask, folded = folded, populations = populations,
    format_version = sfs_format, class = "sfs"
  )
}

# `x` with other cells.
update_sfs <- function(x, values = x, dims = dim(x), mask = is.na(x), folded = is_folded(x),
                       populations = attr(x, "populations")) {
  new_sfs(values, dims, mask, folded, populations)
}

check_sfs <- function(x, arg = deparse(substitute(x))) {
  if (!inherits(x, "sfs") || is.null(dim(x)) || length(attr(x, "mask")) != length(x)) {
    stop_input(arg, "a spectrum, as from read_sfs() or as_sfs()", x)
  }
  stored <- structure(list(format_version = attr(x, "format_version")), class = "sfs")
  check_stored(stored, "sfs", sfs_format, arg)
  x
}

is_folded <- function(x) attr(x, "folded")

corner_mask <- function(x) c(TRUE, logical(length(x) - 2), TRUE)

# The derived copies of each cell in population p, and in all.
copies_along <- function(dims, p) {
  rep_len(rep(seq_len(dims[p]) - 1, each = prod(dims[seq_len(p - 1)])), prod(dims))
}
total_copies <- function(dims) Reduce(`+`, lapply(seq_along(dims), copies_along, dims = dims))

folded_away <- function(dims) 2 * total_copies(dims) > sum(dims - 1)

# The cells as a plain vector, with 0 for the masked ones.
unmasked_values <- function(x) replace(as.vector(x), is.na(x), 0)

sfs_labels <- function(x) {
  labels <- attr(x, "populations")
  if (is.null(labels)) paste("population", seq_along(dim(x))) else labels
}

#' @export
is.na.sfs <- function(x) array(attr(x, "mask") | is.na(as.vector(x)), dim(x))

#' @export
as.array.sfs <- function(x, ...) {
  warn_unused(...)
  copies <- stats::setNames(lapply(dim(x), function(bins) seq_len(bins) - 1), sfs_labels(x))
  array(replace(as.vector(x), is.na(x), NA), dim(x), copies)
}

#' @export
aperm.sfs <- function(a, perm = NULL, ...) {
  warn_unused(...)
  axes <- seq_along(dim(check_sfs(a)))
  labels <- attr(a, "populations")
  order <- if (is.null(perm)) rev(axes) else match(perm, if (is.character(perm)) labels else axes)
  if (!identical(sort(order, na.last = TRUE), axes)) {
    stop_input("perm", "an order of all the populations, by number or label", perm)
  }
  permute <- function(cells) aperm(array(cells, dim(a)), order)
  update_sfs(a, permute(a), dim(a)[order], permute(is.na(a)), populations = labels[order])
}

#' @export
t.sfs <- function(x) {
  if (length(dim(x)) > 2) abort("input", "t() needs one or two populations. Use aperm().")
  aperm(x)
}

#' @export
Summary.sfs <- function(..., na.rm = FALSE) {
  cells <- lapply(list(...), function(x) if (inherits(x, "sfs")) as.vector(x)[!is.na(x)] else x)
  do.call(.Generic, c(cells, na.rm = na.rm)) # nolint: object_usage_linter.
}

#' @export
Ops.sfs <- function(e1, e2) {
  operands <- if (missing(e2)) list(e1) else list(e1, e2)
  spectra <- Filter(function(x) inherits(x, "sfs"), operands)
  first <- spectra[[1]]
  second <- spectra[[length(spectra)]]
  if (!identical(dim(first), dim(second)) || is_folded(first) != is_folded(second)) {
    abort("input", "The spectra must have the same sample sizes, and both be folded or neither.")
  }
  labels <- lapply(list(first, second), attr, "populations")
  if (setequal(labels[[1]], labels[[2]]) && !identical(labels[[1]], labels[[2]])) {
    abort("input", "The spectra have their populations in different orders; see `sfs_marginal()`.")
  }
  values <- do.call(.Generic, lapply(operands, as.vector)) # nolint: object_usage_linter.
  if (is.logical(values)) {
    return(array(values, dim(first)))
  }
  update_sfs(first, values, mask = is.na(first) | is.na(second))
}

#' @export
print.sfs <- function(x, digits = 5, ...) {
  check_sfs(x)
  cat(
    if (is_folded(x)) "Folded" else "Unfolded", " spectrum of ", enumerate(dim(x) - 1, Inf),
    " chromosomes: ", big(sum(x), digits = 7), " sites, ",
    counted(sum(is.na(x)), "cell"), " masked\n",
    sep = ""
  )
  if (!is.null(attr(x, "error"))) {
    cat(sprintf("Diffusion limit, with an estimated relative error under %.1g\n", attr(x, "error")))
  }
  if (length(dim(x)) == 1 || length(x) <= 500) {
    print(signif(as.array(x), digits), na.print = "-", ...)
  } else {
    cat("as.array() shows the cells of ", enumerate(sfs_labels(x), Inf), ".\n", sep = "")
  }
  invisible(x)
}
