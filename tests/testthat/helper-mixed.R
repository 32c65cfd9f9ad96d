# A small herd for the tests of mixed models: five generations with six sires each, of which the
# last two are genotyped. `gain` and `fat` have heritabilities near 0.5, and some records are
# missing.
small_herd <- function(size = 50, snps = 300, sires = 6, seed = 1) {
  withr::local_seed(seed)
  n <- 5 * size
  before <- (seq_len(n) - 1) %/% size * size - size
  parent <- function(choices) ifelse(before < 0, 0, before + sample(choices, n, TRUE))
  ped <- data.frame(id = seq_len(n), sire = parent(seq_len(sires)), dam = parent((size / 2):size))
  strands <- array(stats::rbinom(2 * snps * n, 1, 0.4), c(snps, 2, n))
  gamete <- function(parent) {
    strands[cbind(seq_len(snps), 1 + cumsum(stats::runif(snps) < 10 / snps) %% 2, parent)]
  }
  for (i in which(before >= 0)) strands[, , i] <- c(gamete(ped$sire[i]), gamete(ped$dam[i]))
  counts <- t(strands[, 1, ] + strands[, 2, ])
  merit <- scale(counts %*% matrix(stats::rnorm(2 * snps), snps) %*% rbind(1, 0:1))
  counts[stats::runif(length(counts)) < 0.01] <- NA
  dimnames(counts) <- list(ped$id, paste0("s", seq_len(snps)))
  records <- data.frame(
    ped[c("id", "dam")],
    farm = sample(letters[1:4], n, TRUE), age = stats::runif(n), w = sample(c(0.5, 1, 2), n, TRUE),
    gain = 50 + merit[, 1] + stats::rnorm(n), fat = 5 + merit[, 2] + stats::rnorm(n)
  )[before >= 0, ]
  records$fat[seq(1, nrow(records), by = 4)] <- NA
  records$gain[seq(2, nrow(records), by = 8)] <- NA
  list(ped = ped, records = records, genotypes = as_genotypes(counts[-seq_len(3 * size), ]))
}

quiet_fit <- function(...) suppressMessages(mixed_model(...))

# The textbook formulas on the dense covariance of the observations, with traits varying fastest. A
# term is a list of `K` and `z`, which has a records x levels matrix for each coefficient.
plain_mixed <- function(y, x, terms, variances, weights = rep(1, nrow(y))) {
  seen <- !is.na(t(y))
  unit <- diag(ncol(y))
  covariances <- Map(function(term, s) {
    z <- Reduce(`+`, lapply(seq_along(term$z), function(j) {
      term$z[[j]] %x% t(diag(length(term$z))[, j]) %x% unit
    }))[seen, ]
    list(z = z, gz = (term$K %x% s) %*% t(z), prior = diag(term$K) %x% diag(as.matrix(s)))
  }, terms, variances[seq_along(terms)])
  V <- (diag(1 / weights) %x% variances[[length(variances)]])[seen, seen]
  for (part in covariances) V <- V + part$z %*% part$gz
  X <- (x %x% unit)[seen, ]
  b <- solve(V, X)
  P <- solve(V) - b %*% solve(crossprod(X, b), t(b))
  y <- t(y)[seen]
  log_det <- function(m) c(determinant(m)$modulus)
  by_level <- function(v, term) c(t(matrix(v, ncol = nrow(term$K))))
  list(
    loglik = -((length(y) - ncol(X)) * log(2 * pi) + log_det(V) + log_det(crossprod(X, b)) -
      log_det(crossprod(X)) + sum(y * P %*% y)) / 2,
    P = P,
    effects = Map(function(part, term) {
      data.frame(
        value = by_level(part$gz %*% P %*% y, term),
        reliability = by_level(rowSums(part$gz %*% P * part$gz) / part$prior, term)
      )
    }, covariances, terms)
  )
}

incidence <- function(ids, levels) outer(as.character(ids), as.character(levels), `==`) + 0
