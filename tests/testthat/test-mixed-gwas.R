herd <- small_herd()
genotypes <- herd$genotypes
genotypes$snps$chromosome <- rep(c("1", "2", "X"), each = 100)
data <- herd$records[herd$records$id > 160 & !is.na(herd$records$gain), ]
data <- rbind(data, transform(data[1:20, ], gain = gain + 0.5))

plain_scan <- function(G, variances, snps = 1:300) {
  z <- incidence(data$id, rownames(G))
  P <- plain_mixed(
    cbind(data$gain), model.matrix(~farm, data), list(list(K = G, z = list(z))), as.list(variances)
  )$P
  counts <- scale(as.matrix(genotypes)[, snps], scale = FALSE)
  counts <- z %*% replace(counts, is.na(counts), 0)
  information <- colSums(counts * P %*% counts)
  cbind(drop(crossprod(counts, P %*% data$gain)) / information, 1 / sqrt(information))
}

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("the scan matches the plain formulas:", backend), {
    skip_unless_available(backend)
    scan <- suppressMessages(gwas(gain ~ farm, data, genotypes, backend = backend))
    null <- suppressMessages(gblup(gain ~ farm, data, genotypes, backend = "cpu"))
    expect_equal(attr(scan, "variances"), null$variances, tolerance = 1e-6)
    tested <- !is.na(scan$p)
    expect_gt(sum(tested), 280)
    plain <- plain_scan(grm(genotypes), attr(scan, "variances"))
    expect_each_close(as.matrix(scan[tested, c("effect", "se")]), plain[tested, ], 1e-8)
    expect_equal(scan$p, 2 * pnorm(-abs(scan$effect / scan$se)))
  })
}

test_that("a scan is cut to fit the card's memory: cuda", {
  skip_unless_available("cuda")
  # The centred counts of these SNPs take more than the limit.
  calls <- genotypes[, rep(1:300, 100)]
  colnames(calls) <- seq_len(ncol(calls))
  for (x in list(calls, as_genotypes(as.matrix(calls) * 0.9))) {
    run <- function(backend) suppressMessages(gwas(gain ~ farm, data, x, backend = backend))$effect
    expect_equal(
      withr::with_options(list(warpbio.gpu_memory = 1e7), run("cuda")), run("cpu"), tolerance = 1e-6
    )
  }
})

test_that("each chromosome can be left out of G, and scans plot", {
  scan <- suppressMessages(gwas(gain ~ farm, data, genotypes, loco = TRUE))
  other <-
    suppressMessages(gwas(gain ~ farm, data, genotypes[, 101:200], grm(genotypes[, -(101:200)])))
  expect_equal(scan$p[101:200], other$p, tolerance = 1e-5)
  withr::local_pdf(NULL)
  for (type in c("manhattan", "qq")) expect_identical(plot(scan, type), scan)
  expect_error(
    gwas(gain ~ 1, data, herd$genotypes, loco = TRUE), "chromosome", class = "warpbio_input_error"
  )
})

test_that("a SNP that is constant among the records, or is a fixed effect, has no test", {
  counts <- as.matrix(genotypes)
  counts[, 1] <- ifelse(rownames(counts) %in% data$id, 2, 0)
  counts[, 2] <- rep(0:1, 50)
  scan <- suppressMessages(gwas(gain ~ x, transform(data, x = counts[as.character(id), 2]), counts))
  expect_identical(is.na(scan$p[1:3]), c(TRUE, TRUE, FALSE))
})
