genotype_qc_format <- 1L

#' Quality control of genotypes
#'
#' Applies these checks in order, each to what the earlier ones left, and reports all that it drops:
#' 1. the call rate of SNPs, and then of animals;
#' 2. duplicate animals, of which the one with the most calls is kept;
#' 3. the minor allele frequency, and the exact test of Hardy-Weinberg proportions;
#' 4. with a pedigree, opposite homozygotes between an animal and its genotyped parents.
#'
#' Dosages are rounded for the comparisons of animals and the Hardy-Weinberg test, which like the
#' check of parents is for diploids only. Animals are compared only if they share 50 calls.
#'
#' SNPs on the chromosome `X` or `chrX` count against a sire only for a known daughter, and their
#' Hardy-Weinberg test is of the known females. Neither check uses Y, Z, W or MT. In a panel of
#' inbred lines no SNP is dropped for that test, with a message.
#'
#' @param x Genotypes, a matrix for [as_genotypes()], or a path for [read_genotypes()].
#' @param ped A pedigree, as a data frame or a path; see [read_pedigree()].
#' @param min_snp_call_rate,min_animal_call_rate,min_maf,min_hwe_p The lowest values kept.
#' @param duplicate_tolerance Animals that differ at no more than this share of their common calls
#'   are duplicates. `NA` skips the check.
#' @param max_conflict_rate A parent conflicts if it and its offspring are opposite homozygotes at
#'   more than this share of their common calls.
#' @param on_conflict `"unlink"` keeps the animal and makes that parent unknown; `"drop"` drops the
#'   animal's genotypes and leaves the pedigree alone.
#' @inheritParams compute-arguments
#' @return An object of class `genotype_qc`, which [grm()] takes in place of genotypes:
#'   * `genotypes`, `pedigree`: what is left;
#'   * `snps`, `animals`: a row for each, with its statistics and the `reason` if it was dropped;
#'   * `duplicates`, `conflicts`: the pairs found.
#' @references Wigginton, Cutler and Abecasis (2005) Am. J. Hum. Genet. 76:887.
#' @section Formula:
#' Among \eqn{n} animals with \eqn{n_A} and \eqn{n_B} copies of the two alleles, \eqn{n_{AB}}
#' heterozygotes have the probability \deqn{P = \frac{2^{n_{AB}} n! \, n_A! \, n_B!}{n_{AA}! \,
#' n_{AB}! \, n_{BB}! \, (2n)!}.} The Hardy-Weinberg p-value sums it over all counts that are no
#' more probable than the observed one.
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' qc <- genotype_qc(herd("herd.bed"), herd("herd-pedigree.csv"))
#' qc
#' head(qc$snps[!is.na(qc$snps$reason), ])
#' @export
genotype_qc <- function(x, ped = NULL, min_snp_call_rate = 0.9, min_animal_call_rate = 0.9,
                        min_maf = 0.01, min_hwe_p = 1e-6, duplicate_tolerance = 0.01,
                        max_conflict_rate = 0.01, on_conflict = "unlink", threads = NULL) {
  settings <- compute_settings("cpu", threads)
  check_number(min_snp_call_rate, 0, 1)
  check_number(min_animal_call_rate, 0, 1)
  check_number(min_maf, 0, 0.5)
  check_number(min_hwe_p, 0, 1)
  if (!isTRUE(is.na(duplicate_tolerance))) check_number(duplicate_tolerance, 0, 0.5)
  check_number(max_conflict_rate, 0, 1)
  check_choice(on_conflict, c("unlink", "drop"))
  x <- genotypes_argument(x, threads = threads)
  if (!is.null(ped)) ped <- pedigree_frame(as_pedigree(ped))
  if (!is.null(ped) && x$ploidy != 2) abort("input", "Parents can be checked in diploids only.")
  calls <- rounded_calls(x)
  kept <- function(table) which(is.na(table$reason))

  snps <- data.frame(id = colnames(x), call_rate = count_alleles(x, settings)$called / nrow(x))
  snps <- drop_where(
    cbind(snps, maf = NA, hwe_p = NA, reason = NA), snps$call_rate < min_snp_call_rate, "call rate",
    "SNP"
  )
  called <- sum_by_animal(x, is.na(snps$reason), settings = settings)
  animals <- data.frame(id = rownames(x), call_rate = called / length(kept(snps)), reason = NA)
  animals <- drop_where(animals, animals$call_rate < min_animal_call_rate, "call rate", "animal")

  best_first <- kept(animals)[order(-called[kept(animals)])]
  duplicates <- find_duplicates(calls[best_first, kept(snps)], duplicate_tolerance, settings)
  animals <- drop_where(animals, animals$id %in% duplicates$id, "duplicate", "animal")

  counts <- count_alleles(x[kept(animals), ], settings)
  freq <- counts$alleles / (x$ploidy * pmax(counts$called, 1))
  snps$maf <- pmin(freq, 1 - freq)
  snps <- drop_where(snps, snps$maf < min_maf - 1e-12, "minor allele frequency", "SNP")
  if (x$ploidy == 2) {
    snps$hwe_p <- hardy_weinberg_p(calls[kept(animals), ], settings)
    if (min_hwe_p > 0 && !are_inbred_lines(calls[kept(animals), kept(snps)], settings)) {
      snps <- drop_where(snps, snps$hwe_p < min_hwe_p, "Hardy-Weinberg", "SNP")
    }
  }

  conflicts <- find_conflicts(
    calls[kept(animals), kept(snps)], rownames(x), ped, max_conflict_rate, settings
  )
  if (on_conflict == "drop") {
    animals <- drop_where(animals, animals$id %in% conflicts$id, "conflict with a parent", "animal")
  }
  for (role in if (on_conflict == "unlink") unique(conflicts$role)) {
    ped[[role]][ped$id %in% conflicts$id[conflicts$role == role]] <- NA
  }
  result <- structure(
    list(
      format_version = genotype_qc_format, genotypes = x[kept(animals), kept(snps)], pedigree = ped,
      snps = snps, animals = animals, duplicates = duplicates, conflicts = conflicts,
      on_conflict = on_conflict
    ),
    class = "genotype_qc"
  )
  inform("dropped", paste(qc_headline(result), collapse = " "))
  result
}

drop_where <- function(table, condition, reason, noun) {
  table$reason <- as.character(table$reason)
  table$reason[condition & is.na(table$reason)] <- reason
  if (!anyNA(table$reason)) abort("input", "No ", noun, " is left after the check of ", reason, ".")
  table
}

sex_chromosomes <- c("X", "chrX", "Z", "chrZ")
uniparental_chromosomes <- c("Y", "chrY", "W", "chrW", "MT", "chrMT", "M", "chrM")

# On the X, of the known females only; 1 where the test does not apply.
hardy_weinberg_p <- function(calls, settings) {
  test <- function(x) {
    counts <- count_alleles(x, settings)
    cpp_hardy_weinberg(settings, counts$called, counts$alleles, counts$heterozygous)
  }
  p <- replace(test(calls), on_chromosome(calls, c(sex_chromosomes, uniparental_chromosomes)), 1)
  on_x <- which(on_chromosome(calls, c("X", "chrX")))
  females <- which(!is_male(calls$animals$sex))
  if (length(on_x) > 0 && length(females) > 0) p[on_x] <- test(calls[females, on_x])
  p
}

# With less than a third of the expected heterozygotes, every SNP would fail the test.
are_inbred_lines <- function(calls, settings) {
  counts <- count_alleles(calls, settings)
  expected <- sum(counts$alleles * (1 - counts$alleles / pmax(2 * counts$called, 1)))
  inbred <- sum(counts$heterozygous) < expected / 3
  if (inbred) {
    inform(
      "inbred", "There are almost no heterozygotes, as in inbred lines, so no SNP is dropped for ",
      "its Hardy-Weinberg test."
    )
  }
  inbred
}

# Hard calls on the diploid scale.
rounded_calls <- function(x) {
  if (has_dosages(x)) as_genotypes(round(as.matrix(x) * 2 / x$ploidy)) else x
}

find_duplicates <- function(calls, tolerance, settings) {
  if (is.na(tolerance)) calls <- calls[0, ]
  pairs <- cpp_find_duplicates(settings, panel_of(calls), tolerance, 50)
  data.frame(
    id = rownames(calls)[pairs$second], duplicate_of = rownames(calls)[pairs$first],
    shared = pairs$shared, different = pairs$different
  )
}

find_conflicts <- function(calls, genotyped, ped, max_rate, settings) {
  if (is.null(ped)) {
    return(NULL)
  }
  inform_unmatched(setdiff(genotyped, ped$id), "genotyped but not in the pedigree", "not checked")
  ids <- rownames(calls)
  links <- data.frame(
    id = ped$id, role = rep(c("sire", "dam"), each = nrow(ped)), parent = c(ped$sire, ped$dam)
  )
  links <- links[links$id %in% ids & links$parent %in% ids, ]
  compare <- function(snps) {
    pairs <- cpp_compare_animals(
      settings, panel_of(calls[, snps]), match(links$id, ids), match(links$parent, ids)
    )
    as.data.frame(pairs[c("shared", "opposite")])
  }
  pairs <- compare(!on_chromosome(calls, c(sex_chromosomes, uniparental_chromosomes)))
  # A sire passes his X to his daughters only.
  on_x <- on_chromosome(calls, c("X", "chrX"))
  daughter <- links$id %in% c(ids[which(!is_male(calls$animals$sex))], setdiff(ped$dam, ped$sire))
  if (any(on_x)) pairs <- pairs + compare(on_x) * (links$role == "dam" | daughter)
  links <- cbind(links, pairs, rate = pairs$opposite / pairs$shared)
  data.frame(links[links$shared >= 50 & links$rate > max_rate, ], row.names = NULL)
}

qc_headline <- function(x) {
  c(
    paste0(
      "Kept ", big(nrow(x$genotypes)), " of ", counted(nrow(x$animals), "animal"), " and ",
      big(ncol(x$genotypes)), " of ", counted(nrow(x$snps), "SNP"), "."
    ),
    if (!is.null(x$conflicts)) {
      paste0("Found ", counted(nrow(x$conflicts), "conflict"), " with a parent.")
    }
  )
}

#' @export
print.genotype_qc <- function(x, ...) {
  warn_unused(...)
  check_stored(x, "genotype_qc", genotype_qc_format)
  cat(qc_headline(x), "\n")
  for (part in list(list(x$snps, "SNP"), list(x$animals, "animal"))) {
    dropped <- split(part[[1]]$id, part[[1]]$reason)
    for (reason in names(dropped)) {
      ids <- dropped[[reason]]
      cat(
        "Dropped for ", reason, ": ", counted(length(ids), part[[2]]), " (", enumerate(ids), ")\n",
        sep = ""
      )
    }
  }
  if (nrow(x$duplicates) > 0) {
    cat("\nDuplicates:\n")
    print(x$duplicates, row.names = FALSE, max = 40)
  }
  if (NROW(x$conflicts) > 0) {
    cat(
      "\nConflicts", if (x$on_conflict == "unlink") ", whose parents are now unknown", ":\n",
      sep = ""
    )
    print(x$conflicts, row.names = FALSE, digits = 2, max = 60)
  }
  invisible(x)
}
