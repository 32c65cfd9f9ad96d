#' A spectrum from a VCF
#'
#' Counts the biallelic sites of a VCF by their ALT copies in each population. Each site is
#' projected down to `n` chromosomes with hypergeometric weights, so that sites with missing calls
#' still count. Those with fewer than `n` called chromosomes are left out, with a message.
#'
#' @param path A VCF, or any other file that [read_genotypes()] reads, or its result.
#' @param populations Which sample belongs where: a data frame or the path of a text table. The
#'   samples' column has a name that [read_pedigree()] knows for animals, such as `sample` or `IID`.
#'   That of the populations is `population`, `pop`, `group`, `breed` or `cluster`. Otherwise the
#'   first two columns are taken, with a warning if a header has more; or the second and third of a
#'   PLINK cluster file. Samples that it does not list are not used.
#' @param n The chromosomes to keep of each population: one number, or one each, by name or in order
#'   of first appearance. By default all.
#' @param folded Whether to count minor alleles. Use `FALSE` only if REF is the ancestral allele.
#' @param columns The names or numbers of those columns, as in
#'   `c(sample = "Tag", population = "Site")`.
#' @inheritParams table-arguments
#' @return An [sfs] with a dimension for each population.
#' @section Formula:
#' A site with \eqn{j} ALT copies among \eqn{m} called chromosomes adds `dhyper(i, j, m - j, n)` to
#' cell \eqn{i}; with several populations, the product of theirs.
#' @inherit sfs_fold references
#' @examples
#' calls <- rbind(a = c(0, 1, 2), b = c(1, 0, NA), c = c(0, 2, 1), d = c(0, 1, 1))
#' where <- data.frame(sample = c("a", "b", "c", "d"), population = c("hill", "hill", "sea", "sea"))
#' sfs_from_vcf(as_genotypes(calls), where, n = c(hill = 2, sea = 4), folded = FALSE)
#' @export
sfs_from_vcf <- function(path, populations, n = NULL, folded = TRUE, columns = NULL, sep = NULL,
                         dec = NULL, header = NULL, skip = NULL, encoding = NULL) {
  check_flag(folded)
  options <- table_options(sep, dec, header, skip, encoding)
  table <- population_table(populations, check_columns(columns, c("sample", "population")), options)
  if (!inherits(path, "genotypes")) path <- read_genotypes(path, encoding = encoding)
  genotypes <- as_genotypes(path)
  members <- population_members(table, columns, rownames(genotypes))
  if (has_dosages(genotypes)) abort("input", "A spectrum needs called genotypes, not dosages.")
  absent <- setdiff(unlist(members), rownames(genotypes))
  if (length(absent) > 0) {
    abort(
      "input", "`populations` lists samples that have no genotypes: ", enumerate(quoted(absent)),
      "."
    )
  }
  n <- projection_sizes(n, lengths(members) * genotypes$ploidy)
  require_memory(24 * prod(n + 1), "The spectrum")
  cells <- 0
  dropped <- 0
  # Blocks of sites keep both the calls and the products of their weights small.
  block <- max(1, 2^22 %/% max(nrow(genotypes), prod(n[-1] + 1), n + 1))
  for (first in seq(1, ncol(genotypes), by = block)) {
    calls <- as.matrix(genotypes[, first:min(first + block - 1, ncol(genotypes))])
    weights <- Map(function(ids, size) {
      projection_weights(calls[ids, , drop = FALSE], genotypes$ploidy, size)
    }, members, n)
    joint <- crossprod(weights[[1]], Reduce(row_products, weights[-1], matrix(1, ncol(calls))))
    cells <- cells + joint
    dropped <- dropped + ncol(calls) - round(sum(joint))
  }
  if (dropped > 0) {
    inform(
      "dropped", "Left out ", counted(dropped, "site"),
      " with too few calls. A smaller `n` keeps more."
    )
  }
  x <- new_sfs(cells, n + 1L, corner_mask(cells), FALSE, names(members))
  if (folded) sfs_fold(x) else x
}

projection_sizes <- function(n, available) {
  if (is.null(n)) n <- available
  if (!is.null(names(n))) n <- n[match_populations(names(available), names(n))]
  fits <- length(n) %in% c(1, length(available))
  if (!fits || any(check_numbers(n, 1) %% 1 != 0 | n > available)) {
    abort(
      "input", "`n` must give whole numbers of chromosomes, at most ",
      enumerate(paste(available, "for", quoted(names(available))), Inf), "."
    )
  }
  rep_len(as.integer(n), length(available))
}

# A row for each site: the chances of 0 to n copies in a subsample, or zeros if it has too few
# calls.
projection_weights <- function(calls, ploidy, n) {
  called <- ploidy * colSums(!is.na(calls))
  copies <- colSums(calls, na.rm = TRUE)
  kind <- called * (max(called) + 1) + copies
  distinct <- which(!duplicated(kind) & called >= n)
  weights <- outer(distinct, 0:n, function(site, i) {
    stats::dhyper(i, copies[site], called[site] - copies[site], n)
  })
  rbind(weights, 0)[match(kind, kind[distinct], length(distinct) + 1), , drop = FALSE]
}

# Each row's outer product, with the columns of `a` running fastest.
row_products <- function(a, b) {
  a[, rep(seq_len(ncol(a)), ncol(b)), drop = FALSE] *
    b[, rep(seq_len(ncol(b)), each = ncol(a)), drop = FALSE]
}
