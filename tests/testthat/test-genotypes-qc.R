# The example herd with planted faults.
faulty_herd <- function() {
  counts <- as.matrix(read_genotypes(herd_path("herd.bed")))[, 1:1500]
  counts[1:100, "s1"] <- NA
  counts[, "s2"] <- 1
  counts[, "s3"] <- c(1, rep(0, 359))
  counts["A500", 1:400] <- NA
  counts["A510", ] <- replace(counts["A520", ], 11:60, NA)
  counts["A510", 100:104] <- (counts["A510", 100:104] + 1) %% 3
  ped <- read_pedigree(herd_path("herd-pedigree.csv"))
  ped$sire[ped$id == "A530"] <- "A184"
  list(counts = counts, ped = ped)
}

test_that("each planted fault is found and reported, and nothing else among the animals", {
  herd <- faulty_herd()
  expect_message(qc <- genotype_qc(herd$counts, herd$ped), "Kept 358 of 360 animals")
  expect_identical(qc$snps$reason[1:3], c("call rate", "Hardy-Weinberg", "minor allele frequency"))
  dropped <- qc$animals[!is.na(qc$animals$reason), ]
  expect_identical(paste(dropped$id, dropped$reason), c("A500 call rate", "A510 duplicate"))
  expect_identical(unlist(qc$duplicates[1:2], use.names = FALSE), c("A510", "A520"))
  expect_identical(unlist(qc$conflicts[1:3], use.names = FALSE), c("A530", "sire", "A184"))
  kept <- herd$counts[is.na(qc$animals$reason), is.na(qc$snps$reason)]
  expect_equal(as.matrix(qc$genotypes), kept)
  expect_equal(qc$conflicts$opposite, sum(abs(kept["A530", ] - kept["A184", ]) == 2, na.rm = TRUE))
  expect_identical(qc$pedigree, within(herd$ped, sire[id == "A530"] <- NA))
  expect_output(print(qc), "call rate: 1 SNP \\(s1\\).*duplicate: 1 animal \\(A510\\).*A530")
  expect_identical(grm(qc), grm(qc$genotypes))
})

test_that("checks can be changed, and work on dosages", {
  herd <- faulty_herd()
  run <- function(...) suppressMessages(genotype_qc(...))
  strict <- run(herd$counts, herd$ped, on_conflict = "drop")
  expect_identical(strict$animals$reason[strict$animals$id == "A530"], "conflict with a parent")
  expect_identical(strict$pedigree, herd$ped)
  none <- run(herd$counts, NULL, 0, 0, 0, 0, NA)
  expect_identical(dim(none$genotypes), dim(herd$counts))
  expect_identical(run(0.9 * herd$counts + 0.1, herd$ped)$duplicates$id, "A510")
  expect_error(run(herd$counts[, 2:3]), "No SNP is left", class = "warpbio_input_error")
})

test_that("the Hardy-Weinberg test is exact", {
  enumerated <- function(n, alleles, seen) {
    h <- seq(alleles %% 2, min(alleles, 2 * n - alleles), 2)
    terms <- h * log(2) - lfactorial(h) - lfactorial((alleles - h) / 2) - lfactorial(
      n - (alleles + h) / 2
    )
    terms <- exp(terms - max(terms))
    sum(terms[terms <= terms[h == seen] * (1 + 1e-9)]) / sum(terms)
  }
  cases <- list(
    c(100, 21, 5), c(100, 21, 21), c(100, 179, 15), c(5000, 4000, 2300), c(7, 0, 0),
    c(300, 300, 300)
  )
  for (case in cases) {
    p <- cpp_hardy_weinberg(compute_settings("cpu"), case[1], case[2], case[3])
    expect_close(p, enumerated(case[1], case[2], case[3]), 1e-9, toString(case))
  }
})

test_that("principal components match eigen(), also by the Krylov method", {
  for (n in c(50, 1009)) {
    G <- grm(random_counts(n, 60))
    exact <- eigen(G, symmetric = TRUE)
    components <- grm_pca(G, 3)
    expect_close(abs(components), abs(exact$vectors[, 1:3] %*% diag(sqrt(exact$values[1:3]))), 1e-6)
    expect_equal(attr(components, "explained"), exact$values[1:3] / sum(diag(G)))
    expect_identical(rownames(components), rownames(G))
  }
})

test_that("the pictures draw, and G against A22 shows a wrong parent", {
  withr::local_pdf(NULL)
  herd <- faulty_herd()
  G <- grm(herd_path("herd.bed"))
  expect_setequal(grm_plot(G, main = "Herd"), rownames(G))
  sex <- stats::setNames(rep(c("M", "F", "F"), 120), rownames(G))
  expect_identical(grm_plot(G, "pca", groups = sex), grm_pca(G))
  expect_identical(nrow(grm_plot(G, A22 = herd_path("herd-pedigree.csv"))), 0L)
  marked <- grm_plot(G, A22 = herd$ped)
  expect_gt(nrow(marked), 0)
  expect_true(all(marked$id1 == "A530" | marked$id2 == "A530"))
})
