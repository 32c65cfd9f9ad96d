# Pedigree, single-step and REML results against AGHmatrix, ASRgenomics, rrBLUP and BLUPF90.

# rrBLUP's optimiser stops early, hence 1e-3; the exact root of the score is good to 1e-6.
expect_reference_fit <- function(fit, set, model, values) {
  rows <- grm_expected(set, "reml.tsv")
  row <- function(source) rows[rows$model == model & rows$source == source, ]
  expect_close(fit$variances, unlist(row("plain_R")[c("Vu", "Ve")]), 1e-6, "variances")
  expect_close(coef(fit), as.numeric(strsplit(as.character(row("plain_R")$beta), ",")[[1]]), 1e-6)
  # rrBLUP takes pi as 3.14159.
  constant <- (nobs(fit) - length(coef(fit))) / 2 * log(pi / 3.14159)
  expect_close(c(logLik(fit)), row("rrBLUP")$loglik - constant, 1e-8, "likelihood")
  testthat::expect_equal(nobs(fit), row("rrBLUP")$records)
  testthat::expect_identical(fit$breeding_values$id, values[[1]])
  expect_close(fit$breeding_values$value, values[[2]], 1e-3, "breeding values")
}

for (set in c("tiny", "pine", "mice")) {
  test_that(paste("A and its inverse match on", set), {
    ped <- read_pedigree(reference_path("grm", set, "pedigree.csv"))
    A <- pedigree_matrix(ped)
    expect_identical(expect_reference_matrix(A, set, "A"), 5L)
    expect_identical(expect_reference_matrix(as.matrix(pedigree_inverse(ped)), set, "Ainv"), 5L)
    expected <- if (set == "mice") diag(A) - 1 else grm_expected(set, "by_pedigree.tsv")[["F"]]
    expect_lte(max(abs(pedigree_inbreeding(ped) - expected)), 1e-10)
  })

  for (backend in c(if (set == "tiny") "reference", "cpu", "cuda")) {
    test_that(paste("GBLUP matches on", set, "-", backend), {
      skip_unless_available(backend)
      withr::local_options(warpbio.backend = backend)
      records <- reference_path("grm", set, "pheno.csv")
      formula <- if (set == "mice") y ~ sex else y ~ 1
      fit <- suppressMessages(gblup(formula, records, grm(reference_genotypes(set))))
      expect_reference_fit(
        fit, set, "gblup", grm_expected(set, "by_genotyped.tsv")[c("id", "gebv")]
      )
    })

    if (set == "mice") next
    test_that(paste("single step matches on", set, "-", backend), {
      skip_unless_available(backend)
      withr::local_options(warpbio.backend = backend)
      matches <- function(M, name) {
        expect_identical(expect_reference_matrix(as.matrix(M), set, name), 5L)
        M
      }
      x <- reference_genotypes(set)
      if (set == "pine") {
        x <- x[rownames(x) %in% readLines(reference_path("grm", set, "single_step_ids.txt")), ]
      }
      ped <- read_pedigree(reference_path("grm", set, "pedigree.csv"))
      A22 <- pedigree_matrix(ped, rownames(x))
      blend <- matches(grm_blend(grm(x), A22), "G_blend")
      tuned <- matches(grm_blend(grm(x), A22, tune = TRUE), "G_blend_tuned")
      core <- rownames(x)[seq_len(nrow(x) %/% 3)]
      matches(apy_inverse(blend, core), "G_blend_apy_inv")
      matches(apy_inverse(x, core, ped = ped), "G_blend_apy_inv")
      suppressMessages({
        inverse <- matches(single_step_inverse(ped, blend), "Hinv")
        matches(single_step_inverse(ped, tuned, 1.1, 0.7), "Hinv_tuned_t1.1_w0.7")
        fit <- gblup(y ~ 1, reference_path("grm", set, "pheno.csv"), inverse = inverse)
      })
      matches(grm_inverse(inverse), "H")
      expect_reference_fit(
        fit, set, "ssgblup", grm_expected(set, "by_pedigree.tsv")[c("id", "ssgebv")]
      )
    })
  }
}

textbook <- function(file) reference_path("grm", "textbook", file)

test_that("the textbook's A and its inverse are reproduced", {
  expected <- read.delim(textbook("ch2_A.tsv"))
  at <- cbind(expected$i, expected$j)
  expect_close(pedigree_matrix(textbook("ch2_pedigree.csv"))[at], expected$A, 1e-10)
  expect_close(as.matrix(pedigree_inverse(textbook("ch2_pedigree.csv")))[at], expected$Ainv, 1e-10)
})

test_that("BLUPF90's solutions and standard errors for the textbook are reproduced", {
  expected <- read.delim(textbook("ch3_blup_blupf90.tsv"))
  data <- textbook("ch3_data.csv")
  fit <- suppressMessages(
    gblup(y ~ 0 + sex, data, inverse = pedigree_inverse(data), variances = c(20, 40))
  )
  animals <- tidy(fit, "breeding_values")
  ours <- rbind(tidy(fit), with(animals, data.frame(term = id, estimate = value, std.error)))
  ours <- ours[match(expected$effect, sub("^sex", "", ours$term)), ]
  expect_close(ours$estimate, expected$solution, 1e-7)
  expect_close(ours$std.error, expected$se, 1e-7)
})

test_that("BLUPF90's inverse and single-step solutions for the textbook are reproduced", {
  x <- read_genotypes(textbook("ch11_genotypes.blupf90.txt"))
  ped <- read_pedigree(textbook("ch11_pedigree.csv"))
  expected <- read.delim(textbook("ch11_Ginv_pregsf90.tsv"))
  inverse <- grm_inverse(grm_blend(grm(x), ped, 0.01))
  expect_close(inverse[cbind(expected$i, expected$j)], expected$value, 2e-6)

  expected <- read.delim(textbook("ch11_ssgblup_blupf90.tsv"))
  records <- read_records(textbook("ch11_pheno.csv"))
  inverse <- suppressMessages(
    single_step_inverse(ped, grm_blend(grm(x[as.character(18:26), ]), ped))
  )
  for (solver in c("direct", "iterative")) {
    fit <- suppressMessages(gblup(
      dyd ~ 1, records[records$id %in% 13:22, ],
      inverse = inverse, variances = c(35.241, 245), weights = "edc", solver = solver
    ))
    expect_close(
      c(mean = unname(coef(fit)), predict(fit))[expected$effect], expected$solution, 4e-7
    )
  }
})
