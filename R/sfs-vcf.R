#' A spectrum from a VCF
#'
#' Counts SNPs by their derived copies in each population. A SNP has one base as REF and one as ALT,
#' and a FILTER of `PASS` or `.`; a message counts the other records. A call gives as many
#' chromosomes as it has alleles that are not missing, so haploids and X chromosomes are counted
#' rightly. Each site is projected down to `n` chromosomes with hypergeometric weights, so that
#' sites with missing calls still count. Those with fewer than `n` are left out, with a message.
#'
#' @param path A VCF, or any other file that [read_genotypes()] reads, or its result.
#' @param populations Which sample belongs where: a data frame or the path of a text table. The
#'   samples' column has a name that [read_pedigree()] knows for animals, such as `sample` or `IID`.
#'   That of the populations is `population`, `pop`, `group`, `breed` or `cluster`. Otherwise the
#'   first two columns are taken, with a warning if a header has more; or the second and third of a
#'   PLINK cluster file. Samples that it does not list are not used.
#' @param n The chromosomes to keep of each population: one number, or one each, by name or in order
#'   of first appearance. By default all that its samples have.
#' @param folded Whether to count minor alleles. With `FALSE`, REF is taken for the ancestral allele
#'   unless `ancestral` says otherwise.
#' @param ancestral `"REF"`, or `"AA"` for that INFO field, in either case of letter and up to any
#'   `|`. A site whose AA is absent, or neither REF nor ALT, is left out with a message.
#' @param bootstraps How many spectra to make by resampling blocks of the genome, for
#'   [vcov.wf_fit()].
#' @param block_size The length of a block in base pairs. It should be well beyond the reach of
#'   linkage.
#' @param seed The seed of the bootstrap; `NULL` uses R's generator.
#' @param preview If `TRUE`, the result is instead a data frame that helps to choose `n`: for each
#'   `population` and `n`, the `sites` with enough calls, and how many of them are expected to be
#'   `segregating` in that population's sample.
#' @param columns The names or numbers of those columns, as in
#'   `c(sample = "Tag", population = "Site")`.
#' @inheritParams table-arguments
#' @return An [sfs] with a dimension for each population. Its attribute `bootstraps` lists any
#'   bootstrap spectra.
#' @section Formula:
#' A site with \eqn{j} ALT copies among \eqn{m} called chromosomes adds `dhyper(i, j, m - j, n)` to
#' cell \eqn{i}; with several populations, the product of theirs.
#' @inherit sfs_fold references
#' @examples
#' calls <- rbind(a = c(0, 1, 2), b = c(1, 0, NA), c = c(0, 2, 1), d = c(0, 1, 1))
#' where <- data.frame(sample = c("a", "b", "c", "d"), population = c("hill", "hill", "sea", "sea"))
#' sfs_from_vcf(as_genotypes(calls), where, n = c(hill = 2, sea = 4), folded = FALSE)
#' sfs_from_vcf(as_genotypes(calls), where, preview = TRUE)
#' @export
sfs_from_vcf <- function(path, populations, n = NULL, folded = is.null(ancestral), columns = NULL,
                         sep = NULL, dec = NULL, header = NULL, skip = NULL, encoding = NULL,
                         ancestral = NULL, bootstraps = 0, block_size = 1e6, seed = NULL,
                         preview = FALSE) {
  if (!is.null(ancestral)) check_choice(ancestral, c("REF", "AA"))
  check_flag(folded)
  check_flag(preview)
  check_count(block_size, max = Inf)
  options <- table_options(sep, dec, header, skip, encoding)
  table <- population_table(populations, check_columns(columns, c("sample", "population")), options)
  members_among <- function(samples) genotyped_members(table, columns, samples)
  found <- count_site_alleles(
    path, encoding, members_among, identical(ancestral, "AA"),
    if (check_count(bootstraps, min = 0) > 0) block_size else 0
  )
  omitted <- found$omitted[found$omitted > 0]
  if (length(omitted) > 0) {
    reasons <- paste(vapply(omitted, counted, "", "record"), names(omitted))
    inform("dropped", "Left out ", paste(reasons, collapse = "; "), ".")
  }
  if (length(found$sites) == 0) abort("input", "No SNP is left to count.")
  found$counts <- matrix(found$counts, ncol = length(found$sites))
  if (preview) {
    return(preview_projections(found))
  }
  spectra <- projected_spectra(found, projection_sizes(n, found$available), bootstraps, seed)
  if (folded) spectra <- lapply(spectra, sfs_fold)
  structure(spectra[[1]], bootstraps = if (bootstraps > 0) spectra[-1])
}

# The places of each population's members among `samples`. Blanks around a name do not count.
genotyped_members <- function(table, columns, samples) {
  samples <- trim_blanks(samples)
  if (anyDuplicated(samples)) {
    abort("input", "Two samples are called ", quoted(samples[anyDuplicated(samples)]), ".")
  }
  members <- lapply(population_members(table, columns, samples), trim_blanks)
  absent <- setdiff(unlist(members), samples)
  if (length(absent) > 0) {
    abort(
      "input", "`populations` lists samples that have no genotypes: ", enumerate(quoted(absent)),
      "."
    )
  }
  lapply(members, match, samples)
}

# The `block`, `counts` and `sites` of AlleleCounts in C++, the chromosomes `available` in each
# population, and the numbers of records `omitted`, named by the reason.
count_site_alleles <- function(path, encoding, members_among, use_ancestral, block_size) {
  if (!inherits(path, "genotypes")) {
    format <- format_by_extension(check_path(path))
    if (format %in% c("vcf", "auto") && file.exists(check_path(path))) {
      source <- local_source(path, table_options(encoding = encoding))
      if (format == "vcf" || format_by_content(read_lines(source, 10)$text) == "vcf") {
        return(count_vcf_alleles(source, members_among, use_ancestral, block_size))
      }
    }
    path <- read_genotypes(path, encoding = encoding)
  }
  if (use_ancestral) abort("input", "ancestral = \"AA\" needs a VCF file.")
  count_genotype_alleles(as_genotypes(path), members_among, block_size)
}

count_vcf_alleles <- function(source, members_among, use_ancestral, block_size) {
  settings <- compute_settings("cpu")
  samples <- as_ids(decode_text(cpp_vcf_samples(settings, stream_of(source)), source))
  members <- members_among(samples)
  population_of <- rep(-1L, length(samples))
  population_of[unlist(members)] <- rep(seq_along(members), lengths(members)) - 1L
  found <- cpp_vcf_allele_counts(
    settings, stream_of(source), population_of, length(members), use_ancestral, block_size
  )
  c(found, list(available = vapply(members, function(i) sum(found$ploidy[i]), numeric(1))))
}

count_genotype_alleles <- function(genotypes, members_among, block_size) {
  members <- members_among(rownames(genotypes))
  if (has_dosages(genotypes)) abort("input", "A spectrum needs called genotypes, not dosages.")
  snps <- genotypes$snps
  sites <- seq_len(ncol(genotypes))
  alleles <- c(snps[["counted"]], snps[["other"]])
  other <- grepl("^([ACGTN]{2,}|[*]|<.*>)$", alleles, ignore.case = TRUE)
  sites <- setdiff(sites, rep_len(sites, length(alleles))[other])
  block <- genotype_blocks(snps, sites, block_size)
  sites <- sites[order(block)]
  pieces <- split(sites, (seq_along(sites) - 1) %/% max(1, 2^22 %/% nrow(genotypes)))
  counts <- lapply(pieces, function(piece) {
    calls <- as.matrix(genotypes[, piece])
    do.call(rbind, lapply(members, function(ids) {
      own <- calls[ids, , drop = FALSE]
      rbind(colSums(own, na.rm = TRUE), genotypes$ploidy * colSums(!is.na(own)))
    }))
  })
  list(
    block = sort(block), counts = as.integer(unlist(counts, use.names = FALSE)),
    sites = rep(1, length(sites)), available = lengths(members) * genotypes$ploidy,
    omitted = c("with an allele that is not one base" = ncol(genotypes) - length(sites))
  )
}

genotype_blocks <- function(snps, sites, block_size) {
  if (block_size == 0) {
    return(integer(length(sites)))
  }
  position <- snps[["position"]][sites]
  if (is.null(position) || anyNA(position)) {
    abort("input", "Bootstrap blocks need the position of every SNP.")
  }
  windows <- paste(snps[["chromosome"]][sites], ceiling(as.numeric(position) / block_size))
  match(windows, unique(windows)) - 1L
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

# The spectrum of the data, and then those of the bootstrap.
projected_spectra <- function(found, n, bootstraps, seed) {
  enough <- colSums(found$counts[2 * seq_along(n), , drop = FALSE] < n) == 0
  if (!all(enough)) {
    inform(
      "dropped", "Left out ", counted(sum(found$sites[!enough]), "site"),
      " with too few calls. A smaller `n` keeps more; preview = TRUE shows how many."
    )
  }
  blocks <- max(found$block) + 1
  weights <- matrix(1, 1, blocks)
  if (bootstraps > 0) {
    if (blocks < 2) abort("input", "All SNPs lie in one block. Give a smaller `block_size`.")
    require_memory(20 * bootstraps * (blocks + prod(n + 1)), "The bootstrap")
    draws <- with_seed(seed, stats::rmultinom(bootstraps, blocks, rep(1, blocks)))
    weights <- rbind(weights, t(draws))
  }
  cells <- matrix(
    cpp_project_sites(compute_settings("cpu"), found, n, weights), ncol = nrow(weights)
  )
  apply(cells, 2, function(x) {
    new_sfs(x, n + 1L, corner_mask(x), FALSE, names(found$available))
  }, simplify = FALSE)
}

# A site stops segregating if all n chromosomes drawn have the one allele, or all the other.
preview_projections <- function(found) {
  tables <- lapply(seq_along(found$available), function(p) {
    base <- found$available[[p]] + 1
    kind <- found$counts[2 * p, ] * base + found$counts[2 * p - 1, ]
    sites <- as.vector(rowsum(found$sites, kind))
    called <- sort(unique(kind)) %/% base
    copies <- sort(unique(kind)) %% base
    all_derived <- all_ancestral <- 1
    kept <- vapply(seq_len(base - 1), function(n) {
      left <- pmax(called - n + 1, 1)
      all_derived <<- all_derived * pmax(copies - n + 1, 0) / left
      all_ancestral <<- all_ancestral * pmax(called - copies - n + 1, 0) / left
      c(sum(sites[called >= n]), sum((sites * (1 - all_derived - all_ancestral))[called >= n]))
    }, numeric(2))
    data.frame(
      population = names(found$available)[p], n = seq_len(base - 1), sites = kept[1, ],
      segregating = pmax(kept[2, ], 0)
    )
  })
  do.call(rbind, tables)
}
