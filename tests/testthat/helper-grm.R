tiny_path <- function(...) testthat::test_path("tiny", ...)

read_expected_matrix <- function(path) {
  table <- utils::read.delim(path, check.names = FALSE, colClasses = c(id = "character"))
  structure(as.matrix(table[-1]), dimnames = list(table$id, table$id))
}

# The method and missing-call rule behind each expected matrix.
expected_grms <- list(
  vr1 = c("vanraden", "mean"),
  std_meanimpute = c("standardized", "mean"),
  std_pairwise = c("standardized", "pairwise"),
  yang_plink19 = c("yang", "pairwise"),
  dom_vitezica = c("dominance", "mean")
)

random_counts <- function(animals, snps, missing = 0, ploidy = 2, seed = 1) {
  withr::local_seed(seed)
  freq <- rep(stats::rbeta(snps, 0.6, 0.8), each = animals)
  counts <- matrix(stats::rbinom(animals * snps, ploidy, freq), animals)
  counts[stats::runif(length(counts)) < missing] <- NA
  dimnames(counts) <- list(paste0("a", seq_len(animals)), paste0("s", seq_len(snps)))
  counts
}

# For panels that repeat a few SNPs many times, whose rare alleles inflate a standardized G.
despite_rare <- function(code) suppressWarnings(code, classes = "warpbio_rare_alleles_warning")

# VanRaden's G in plain R.
plain_grm <- function(x, freq = colMeans(x, na.rm = TRUE) / ploidy, weights = 1, ploidy = 2) {
  z <- t(x) - ploidy * freq
  z[is.na(z)] <- 0
  crossprod(z * weights, z) / sum(weights * ploidy * freq * (1 - freq))
}

# A temporary copy of a text file after `change` has been applied to its lines.
changed_copy <- function(path, change, frame = parent.frame()) {
  copy <- withr::local_tempfile(fileext = sub(".*[.]", ".", path), .local_envir = frame)
  writeLines(change(readLines(path)), copy, useBytes = TRUE)
  copy
}

herd_path <- function(file) system.file("extdata", file, package = "warpbio")

# Each animal's parents are drawn from those before it, or unknown; some are selfed.
random_pedigree <- function(n, seed = 1) {
  withr::local_seed(seed)
  parent <- function(i) if (stats::runif(1) < 0.15) 0 else max(0, i - sample(25, 1))
  data.frame(id = seq_len(n), sire = sapply(seq_len(n), parent), dam = sapply(seq_len(n), parent))
}

# A by the tabular method, for a pedigree numbered with parents first.
tabular_relationships <- function(ped) {
  A <- matrix(0, nrow(ped) + 1, nrow(ped) + 1)
  for (i in seq_len(nrow(ped)) + 1) {
    parents <- c(ped$sire[i - 1], ped$dam[i - 1]) + 1
    A[i, ] <- A[, i] <- colMeans(A[parents, ])
    A[i, i] <- 1 + A[parents[1], parents[2]] / 2
  }
  A[-1, -1]
}
