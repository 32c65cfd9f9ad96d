# Sizes are primes, so that no tile, word or warp divides them. 1e-12 allows for sums over thousands
# of SNPs in another order; the bound against other programs is 1e-10.

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("G matches rrBLUP and PLINK:", backend), {
    skip_unless_available(backend)
    for (name in names(expected_grms)) {
      how <- expected_grms[[name]]
      expected <- read_expected_matrix(tiny_path("expected", paste0(name, ".tsv")))
      G <- grm(tiny_path("tiny.bed"), how[1], how[2], backend = backend)
      expect_close(G, expected, 1e-10, name)
      expect_identical(dimnames(G), dimnames(expected))
      expect_identical(G, t(G))
      expect_identical(attr(G, "backend"), backend)
    }
  })

  test_that(paste("frequencies, weights, dosages and ploidy follow the formula:", backend), {
    skip_unless_available(backend)
    x <- random_counts(67, 1031, missing = 0.03)
    freq <- seq(0, 1, length.out = 1031)
    weights <- c(0, exp(3 * sin(1:1030)))
    dosages <- 0.9 * x + 0.13
    tetraploid <- random_counts(67, 1031, missing = 0.03, ploidy = 4)
    haploid <- random_counts(67, 1031, missing = 0.03, ploidy = 1)
    run <- function(...) grm(..., backend = backend)
    expect_close(run(x, freq = freq), plain_grm(x, freq), 1e-12)
    expect_close(run(x, freq = 0.5), plain_grm(x, rep(0.5, 1031)), 1e-12)
    expect_close(run(x, weights = weights), plain_grm(x, weights = weights), 1e-12)
    expect_close(run(x, weights = weights^8), plain_grm(x, weights = weights^8), 1e-12)
    expect_close(run(x, weights = 3), plain_grm(x), 1e-12)
    expect_close(run(dosages), plain_grm(dosages), 1e-12)
    expect_close(run(tetraploid, ploidy = 4), plain_grm(tetraploid, ploidy = 4), 1e-12)
    expect_close(run(haploid, ploidy = 1), plain_grm(haploid, ploidy = 1), 1e-12)
    shared <- tcrossprod(!is.na(x))
    expect_close(run(dosages, missing = "pairwise"), plain_grm(dosages) * 1031 / shared, 1e-12)
  })

  test_that(paste("the smallest panels work:", backend), {
    skip_unless_available(backend)
    expect_equal(c(grm(matrix(2), freq = 0.5, backend = backend)), 2)
    expect_equal(c(grm(matrix(c(0, 2)), backend = backend)), c(2, -2, -2, 2))
    apart <- rbind(c(0, NA), c(NA, 2), c(2, 0))
    expect_identical(grm(apart, missing = "pairwise", backend = backend)[1, 2], 0)
  })
}

panel_cases <- list(
  list(animals = 613, snps = 257, missing = 0),
  list(animals = 139, snps = 9001, missing = 0.04),
  list(animals = 1201, snps = 131, missing = 0.02),
  list(animals = 37, snps = 1031, missing = 0.3)
)

for (backend in c("cpu", "cuda")) {
  test_that(paste("every method matches the reference:", backend), {
    skip_unless_available(backend)
    for (case in panel_cases) {
      x <- as_genotypes(do.call(random_counts, case))
      for (how in expected_grms) {
        expect_close(
          grm(x, how[1], how[2], backend = backend), grm(x, how[1], how[2], backend = "reference"),
          1e-12, paste(toString(how), toString(case))
        )
      }
    }
  })

  test_that(paste("products of two panels match the blocks of G:", backend), {
    skip_unless_available(backend)
    x <- as_genotypes(random_counts(331, 4999, missing = 0.02))
    for (method in c("vanraden", "standardized", "dominance")) {
      G <- grm(x, method, backend = "reference")
      block <- cpp_multiply(
        compute_settings(backend), panel_of(x[1:197, ]), panel_of(x[198:331, ]),
        product_spec(attr(G, "model"), 0.02)
      )
      expect_close(block, G[1:197, 198:331], 1e-12, method)
    }
  })

  test_that(paste("missing calls stay on the integer path:", backend), {
    skip_unless_available(backend)
    G <- grm(random_counts(50, 300, missing = 0.04), backend = backend)
    expect_match(attr(G, "kernel"), if (backend == "cuda") "int8" else "integer")
  })
}

test_that("every SIMD level gives the same G", {
  x <- random_counts(139, 9001, missing = 0.04)
  expected <- grm(x, missing = "pairwise", backend = "reference")
  for (level in available_simd()) {
    withr::local_options(warpbio.simd = level)
    expect_close(grm(x, missing = "pairwise", backend = "cpu"), expected, 1e-12, level)
  }
})

test_that("the thread count does not change a bit", {
  x <- as_genotypes(random_counts(1201, 131, missing = 0.02))
  for (method in c("vanraden", "standardized")) {
    run <- function(threads) grm(x, method, backend = "cpu", threads = threads)
    expect_identical(run(2), run(1))
  }
})

test_that("a small card gives the same G in blocks: cuda", {
  skip_unless_available("cuda")
  counts <- random_counts(613, 2003, missing = 0.02)
  for (x in list(as_genotypes(counts), as_genotypes(0.9 * counts))) {
    for (how in expected_grms[seq_len(5 - has_dosages(x))]) {
      expected <- grm(x, how[1], how[2], backend = "cpu")
      withr::with_options(list(warpbio.gpu_memory = 2e6), {
        cpp_cuda_usage()
        expect_close(grm(x, how[1], how[2], backend = "cuda"), expected, 1e-12, toString(how))
        expect_lte(cpp_cuda_usage()$peak, 2e6)
      })
    }
  }
  withr::local_options(warpbio.gpu_memory = 1000)
  expect_error(grm(counts, backend = "cuda"), "gpu_memory", class = "warpbio_memory_error")
  expect_identical(cpp_cuda_usage()$live, 0)
})

test_that("several tiles and chunks add up: cuda", {
  skip_unless_available("cuda")
  skip_if(under_sanitizer("racecheck"), "it has a racecheck of its own, without the kernel filter")
  # A tile has 2,048 columns, and a chunk 32,768 SNPs.
  small <- under_sanitizer("unfiltered")
  x <- as_genotypes(random_counts(if (small) 2099 else 4999, 701, missing = 0.01))
  x <- x[, rep(1:701, if (small) 49 else 101)]
  expect_close(grm(x, backend = "cuda"), grm(x[, 1:701], backend = "cpu"), 1e-12)
  expect_close(
    despite_rare(grm(x, "yang", "pairwise", backend = "cuda")),
    despite_rare(grm(x[, 1:701], "yang", "pairwise", backend = "cpu")), 1e-12
  )
})

test_that("G says which SNPs were dropped", {
  x <- read_genotypes(tiny_path("tiny.bed"))
  expect_identical(attr(expect_silent(grm(x)), "dropped"), data.frame(
    snp = c("snp005", "snp006", "snp009", "snp010", "snp135"),
    reason = c("monomorphic", "monomorphic", "no calls", "monomorphic", "monomorphic")
  ))
  common <- which(summary(x)$snps$maf >= 0.1 - 1e-12)
  expect_message(
    G <- grm(x, "standardized", "pairwise", min_maf = 0.1),
    paste("Dropped", 203 - length(common), "of 203"),
    class = "warpbio_message"
  )
  expect_identical(attr(G, "dropped")$snp, colnames(x)[-common])
  expect_close(G, grm(x[, common], "standardized", "pairwise"), 1e-13)
  expect_output(print(attr(G, "model")), paste(length(common), "of 203 SNPs"))
})

test_that("frequencies are matched by name, and fix G for any subset of animals", {
  x <- read_genotypes(tiny_path("tiny.bed"))
  G <- grm(x)
  freq <- rev(stats::setNames(attr(G, "model")$freq, colnames(x)))
  expect_close(grm(x[5:9, ], freq = freq), G[5:9, 5:9], 1e-13)
  expect_error(grm(x, freq = freq[-1]), "no value for the SNP \"snp203\"")
})

test_that("bad arguments are named", {
  x <- random_counts(5, 20)
  refused <- function(call, text) expect_error(call, text, class = "warpbio_input_error")
  refused(grm(x, "vr2"), "`method` must be \"vanraden\"")
  refused(grm(x, freq = c(0.5, 1.2, rep(0.5, 18))), "`freq\\[2\\]` must be .* not 1.2")
  refused(grm(x, weights = -1), "`weights\\[1\\]`")
  refused(grm(x, weights = 1:3), "each of the 20 SNPs")
  refused(grm(x, ridge = 1), "no argument `ridge`")
  refused(grm(as_genotypes(x), ploidy = 4), "`ploidy`")
  refused(grm(x / 3, "dominance"), "hard calls")
  refused(grm(x, "yang", ploidy = 4), "diploids")
  refused(grm(0 * x), "No SNP is left")
  damaged <- as_genotypes(x)
  damaged$calls <- damaged$calls[, 1:3]
  refused(grm(damaged), "damaged")
  expect_identical(conditionCall(tryCatch(grm(x, "a"), error = identity)), quote(grm(x, "a")))
})

test_that("a G too large for memory is refused before any work", {
  x <- as_genotypes(matrix(0:1, 2e6, 1))
  expect_error(grm(x), "2000000 x 2000000 matrix needs 32 TB", class = "warpbio_memory_error")
})

test_that("neither G nor its inverse is copied on its way out", {
  skip_if_not(capabilities("profmem"))
  x <- as_genotypes(random_counts(600, 50))
  log <- withr::local_tempfile()
  utils::Rprofmem(log, threshold = 8 * 600^2)
  total <- sum(grm_inverse(grm(x, backend = "cpu"), 0.1, backend = "cpu") %*% numeric(600))
  utils::Rprofmem(NULL)
  expect_identical(total, 0)
  expect_length(grep("^[0-9]", readLines(log)), 2)
})
