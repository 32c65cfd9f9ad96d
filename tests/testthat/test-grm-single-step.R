expected_tiny <- function(name) read_expected_matrix(tiny_path("expected", paste0(name, ".tsv")))

test_that("blending and tuning match ASRgenomics, matched by ID", {
  G <- grm(tiny_path("tiny.bed"))
  ped <- read_pedigree(tiny_path("pedigree.csv"))
  reversed <- pedigree_matrix(ped, rev(rownames(G)))
  expect_close(grm_blend(G, reversed), expected_tiny("G_blend"), 1e-10)
  expect_close(grm_blend(G, ped, tune = TRUE), expected_tiny("G_blend_tuned"), 1e-10)
  expect_message(blend <- grm_blend(G, pedigree_matrix(ped)), "9 animals in `A22` but not in `G`")
  expect_identical(dimnames(blend), dimnames(G))
  expect_error(grm_blend(G, reversed[-1, -1]), "`A22` lacks 1 animal of `G`: \"COW39dup\"")
  expect_error(grm_blend(unname(G), ped), "IDs as its dimnames")
})

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("the single-step inverse matches ASRgenomics:", backend), {
    skip_unless_available(backend)
    run <- function(G, ...) {
      suppressMessages(
        single_step_inverse(tiny_path("pedigree.csv"), expected_tiny(G), ..., backend = backend)
      )
    }
    inverse <- run("G_blend")
    expect_s4_class(inverse, "dsCMatrix")
    expect_identical(dimnames(inverse), dimnames(expected_tiny("Hinv")))
    expect_close(as.matrix(inverse), expected_tiny("Hinv"), 1e-10)
    scaled <- run("G_blend_tuned", tau = 1.1, omega = 0.7)
    expect_close(as.matrix(scaled), expected_tiny("Hinv_tuned_t1.1_w0.7"), 1e-10)
    expect_error(run("vr1"), "grm_blend", class = "warpbio_singular_error")
  })

  test_that(paste("APY gives the same from G and from genotypes:", backend), {
    skip_unless_available(backend)
    x <- read_genotypes(tiny_path("tiny.bed"))
    expected <- expected_tiny("G_blend_apy_inv")
    apy <- function(...) apy_inverse(..., backend = backend)
    expect_close(as.matrix(apy(expected_tiny("G_blend"), 1:10)), expected, 1e-10)
    inverse <- apy(x, rownames(x)[10:1], ped = tiny_path("pedigree.csv"))
    expect_close(as.matrix(inverse), expected, 1e-10)
    expect_identical(dimnames(as.matrix(inverse)), dimnames(expected))
    expect_close(inverse[c("7", "COW39"), 8:12], expected[c("7", "COW39"), 8:12], 1e-10)
    for (method in c("standardized", "yang", "dominance")) {
      core <- c(3, 29, 12, 8)
      expect_close(
        as.matrix(apy(x, core, 0.5, method = method)), as.matrix(apy(grm(x, method), core, 0.5)),
        1e-11, method
      )
    }
    expect_close(as.matrix(apy(x, rownames(x), 0.01)), grm_inverse(grm(x), 0.01), 1e-11)
    expect_error(
      apy(x, c("COW39", "7")), "explains all of .*COW39dup", class = "warpbio_singular_error"
    )
  })

  test_that(paste("an update equals starting again at the same frequencies:", backend), {
    skip_unless_available(backend)
    x <- as_genotypes(random_counts(211, 1031, missing = 0.02))
    for (method in c("vanraden", "yang", "dominance")) {
      G <- grm(x[1:150, ], method)
      first <- grm_update(G, x[1:210, ], inverse = grm_inverse(G, 1), backend = backend)
      second <- grm_update(first$G, x[210:1, ], x[211, 1031:1], first$inverse, backend = backend)
      model <- attr(G, "model")
      whole <- grm_block(model, x, NULL, 0.02, compute_settings("reference"))
      expect_close(second$G, whole, 1e-12, method)
      expect_identical(dimnames(second$inverse), dimnames(whole))
      expected <- grm_inverse(whole, 1)
      expect_close(second$inverse, expected, 1e-11, method)
      for (name in c("log_determinant", "condition", "ridge")) {
        expect_equal(attr(second$inverse, name), attr(expected, name))
      }
    }
  })

  test_that(paste("dense products match R's:", backend), {
    skip_unless_available(backend)
    withr::local_seed(1)
    withr::local_options(warpbio.gpu_memory = 2e6)
    a <- matrix(rnorm(811 * 307), 811)
    b <- matrix(rnorm(997 * 307), 997)
    expect_close(cpp_tcrossprod(compute_settings(backend), a, b), tcrossprod(a, b), 1e-13)
    before <- a + 0
    product <- cpp_transform_rows(compute_settings(backend), a, crossprod(b))
    expect_close(attr(product, "quadratic_forms"), rowSums(tcrossprod(a, b)^2), 1e-13)
    expect_identical(a, before)
  })
}

test_that("a logical core is matched by name", {
  G <- expected_tiny("G_blend")
  flags <- setNames(seq_len(nrow(G)) <= 10, rownames(G))
  expect_setequal(apy_inverse(G, rev(flags))$core, 1:10)
  expect_identical(apy_inverse(G, unname(flags) & seq_along(flags) == 7)$core, 7L)
  expect_error(apy_inverse(G, c(TRUE, FALSE)), "every animal", class = "warpbio_input_error")
})

test_that("an update at supplied frequencies equals grm() of all animals", {
  x <- as_genotypes(random_counts(40, 301, missing = 0.02))
  updated <- grm_update(grm(x[1:25, ], freq = 0.4), x)
  expect_close(updated$G, grm(x, freq = 0.4), 1e-12)
  expect_null(updated$inverse)
})

test_that("an update follows swapped alleles, and refuses what would be wrong", {
  x <- read_genotypes(tiny_path("tiny.bed"))
  minor <- read_genotypes(tiny_path("tiny.ped"))
  G <- grm(x[1:30, ], freq = 0.3)
  expect_close(grm_update(G, minor)$G, grm(x, freq = 0.3), 1e-12)
  expect_error(
    grm_update(G, x, inverse = grm_inverse(G)), "COW39dup", class = "warpbio_singular_error"
  )
  expect_error(grm_update(0.99 * G, x), "blended or scaled")
  expect_error(grm_update(G, x, inverse = grm_inverse(G + diag(30))), "what grm_inverse\\(\\) gave")
  expect_error(grm_update(G, x, x[30:31, ]), "already has \"COW39\"")
  expect_error(grm_update(G, x[, -1]), "lacks 1 SNP")
  expect_error(grm_update(G[, ], x), "must come from grm")
  x$snps[1, c("counted", "other")] <- c("A", "G")
  expect_error(grm_update(G, x), "other alleles than G at 1 SNP: \"snp001\"")
})

test_that("genotyped animals outside the pedigree are counted, and sparse inverses are exported", {
  G <- expected_tiny("G_blend")
  ped <- read_pedigree(tiny_path("pedigree.csv"))
  messages <- capture_messages(inverse <- single_step_inverse(ped[ped$id != "COW39dup", ], G))
  expect_match(messages[1], "1 animal genotyped but not in the pedigree")
  expect_match(messages[2], "9 animals in the pedigree but not in `G`")
  for (format in c("blupf90", "asreml", "csv")) {
    folder <- withr::local_tempdir()
    sparse <- write_grm(inverse, file.path(folder, "sparse"), format)
    dense <- write_grm(as.matrix(inverse), file.path(folder, "dense"), format)
    expect_identical(lapply(sparse, readLines), lapply(dense, readLines))
  }
})
