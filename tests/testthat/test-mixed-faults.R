# Input that once gave a wrong answer without a word.
herd <- small_herd()
ped <- herd$ped
genotypes <- herd$genotypes
records <- herd$records[herd$records$id > 150 & !is.na(herd$records$gain), ]
G <- grm(genotypes)
fit <- function(..., formula = gain ~ 1, data = records) suppressMessages(gblup(formula, data, ...))

test_that("SNP effects allow for blending, however the fit got its matrix", {
  B <- grm_blend(G, ped, 0.2)
  z <- scale(as.matrix(genotypes), scale = FALSE)
  scale <- attr(G, "model")$scale
  run <- function(...) fit(..., variances = c(1, 2))
  right <- 0.8 * scale * crossprod(replace(z, is.na(z), 0), solve(B, predict(run(B))))
  inverses <- list(
    grm_inverse(B), suppressMessages(single_step_inverse(ped, B)),
    apy_inverse(genotypes, rownames(G), ped = ped, weight = 0.2)
  )
  for (result in c(list(run(B)), lapply(inverses, function(x) run(inverse = x)))) {
    expect_close(snp_effects(result, genotypes)$effect, right, 1e-8)
  }
  expect_warning(snp_effects(run(B[, ]), genotypes), "`blend`", class = "warpbio_blend_warning")
  expect_close(snp_effects(run(B[, ]), genotypes, blend = 0.2)$effect, right, 1e-8)
  expect_silent(snp_effects(run(0.9 * G + diag(0.1, 100)), genotypes))
})

test_that("inverses and relationships are not taken for each other", {
  B <- grm_blend(G, ped)
  inverse <- grm_inverse(B)
  refused <- function(call, text) expect_error(call, text, class = "warpbio_input_error")
  made <- list(inverse, pedigree_inverse(ped), suppressMessages(single_step_inverse(ped, B)))
  for (x in made) {
    refused(fit(x), "is an inverse")
    refused(single_step_inverse(ped, x), "is an inverse")
    refused(grm_blend(G, x), "is an inverse")
    refused(apy_inverse(x, 5), "is an inverse")
    refused(grm_pca(x), "is an inverse")
  }
  for (x in list(G, B, pedigree_matrix(ped), grm_inverse(inverse))) {
    refused(fit(inverse = x), "must be an inverse")
  }
})

test_that("gblup() says what it does not fit", {
  messages <- capture_messages(gblup(gain ~ 1, rbind(records, records), G, variances = c(1, 1)))
  expect_match(messages, "No permanent environmental effect", all = FALSE)
  expect_error(fit(G, formula = gain ~ (1 | farm)), "mixed_model", class = "warpbio_input_error")
})

test_that("for inbred lines a warning gives a heritability that does not depend on the coding", {
  withr::local_seed(13)
  x <- matrix(rbinom(100 * 80, 1, 0.4), 100, dimnames = list(1:100, NULL))
  data <- data.frame(id = 1:100, gain = drop(scale(x %*% rnorm(80))) + rnorm(100))
  right <- sprintf("it is %.3f", fit(grm(x, ploidy = 1), data = data)$heritability[[1]])
  for (K in list(grm(x), grm(2 * x))) {
    expect_warning(fit(K, data = data), right, class = "warpbio_scale_warning")
  }
  expect_identical(ncol(suppressMessages(genotype_qc(2 * x))$genotypes), 80L)
})

test_that("codes for missing records and numbered classes give a warning", {
  run <- function(...) fit(G, variances = c(1, 1), ...)
  for (code in c(-9, -99, -999, 9999)) {
    coded <- transform(records, gain = replace(gain, 1:3, code))
    expect_warning(run(data = coded), paste("is", code), class = "warpbio_missing_code_warning")
  }
  data <- transform(records, herd_id = id %% 4, k = id %% 7 + 1, days = id + 200)
  data$gain <- round(data$gain - 59 + 4 * (data$k %% 2))
  expect_warning(run(formula = gain ~ herd_id, data = data), "factor\\(herd_id\\)")
  expect_warning(run(formula = gain ~ k, data = data), class = "warpbio_covariate_warning")
  expect_silent(run(formula = gain ~ days + factor(k), data = data))
})

test_that("the accuracy of a trait without genetic variance is NA", {
  data <- data.frame(id = rownames(G), y = rowSums(eigen(G, TRUE)$vectors[, 60:99]))
  expect_identical(gblup_cv(y ~ 1, data, G, seed = 1)$accuracy, NA_real_)
})

test_that("private alleles that multiply a diagonal give a warning", {
  x <- cbind(as.matrix(genotypes), matrix(1:100 == 1, 100, 20, dimnames = list(NULL, 1:20)))
  expect_warning(grm(x, "standardized"), "\"151\".*min_maf", class = "warpbio_rare_alleles_warning")
  expect_silent(grm(x))
})

test_that("codes for unknown parents do not silently become one parent", {
  coded <- function(sire, dam) data.frame(id = 1:3, sire = c(sire, sire, 1), dam = c(dam, dam, 2))
  for (codes in list(c(-1, -2), c(999, 9999), c("unknown sire", "XX"))) {
    expect_warning(
      suppressMessages(read_pedigree(coded(codes[1], codes[2]))), "one real parent",
      class = "warpbio_pedigree_warning"
    )
  }
  expect_identical(unname(pedigree_inbreeding(coded("UNK", "UNK"))), numeric(3))
})

test_that("a .raw file that does not name an allele is not used to predict", {
  named <- genotypes
  named$snps$counted <- "A"
  header <- paste0(colnames(named), c("_0", "_A"), collapse = " ")
  path <- saved(calf.raw = c(
    paste("FID IID PAT MAT SEX PHENOTYPE", header), paste("f calf 0 0 0 -9", strrep("0 1 ", 150))
  ))
  expect_error(predict(fit(named), path), "which allele", class = "warpbio_input_error")
})
