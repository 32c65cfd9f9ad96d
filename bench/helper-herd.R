# Large herds by gene dropping, with selected sires.

# Ten generations. The genotyped animals are drawn from the last five, and the recorded ones from
# all but the first. A contemporary group has about 50 records of one generation. The traits have a
# genetic variance of 1 in the founders, a heritability of 1/3, and correlations of 0.4 and 0.25;
# each but the first is missing in a fifth of the records.
simulate_herd <- function(animals, recorded, genotyped = 4, snps = 2000, traits = 1,
                          sires = max(20, animals / 2000)) {
  simulator <- new.env()
  Rcpp::sourceCpp("bench/helper-herd.cpp", env = simulator, cacheDir = ".build/bench-cache")
  set.seed(1)
  size <- animals / 10
  correlated <- function(r, n) {
    t(chol(r + diag(1 - r, traits))) %*% matrix(rnorm(traits * n), traits)
  }
  chosen <- sort(animals / 2 + sample(animals / 2, genotyped))
  herd <- simulator$drop_genes(
    10, size, sires, snps, chosen - 1, correlated(0.4, 500) / sqrt(500 * 0.365)
  )
  id <- sprintf("%d", seq_len(animals))
  rows <- sort(size + sample(animals - size, recorded))
  groups <- ceiling(recorded / 9 / 50)
  group <- (rows - 1) %/% size * groups + sample(groups, recorded, replace = TRUE)
  y <- t(herd$merit[, rows, drop = FALSE] + sqrt(2) * correlated(0.25, recorded)) +
    rnorm(10 * groups)[group]
  y[col(y) > 1 & runif(length(y)) < 0.2] <- NA
  colnames(y) <- paste0("y", seq_len(traits))
  list(
    ped = data.frame(id, sire = c("0", id)[herd$sire + 1], dam = c("0", id)[herd$dam + 1]),
    records = data.frame(id = id[rows], group = factor(group), y),
    genotypes = warpbio:::new_genotypes(herd$calls, list(id = id[chosen]), list(), 2),
    variances = list(0.4 + diag(0.6, traits), 0.5 + diag(1.5, traits)),
    merit = stats::setNames(herd$merit[1, ], id)
  )
}
