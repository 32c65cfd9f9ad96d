# The matrices here have condition numbers near 1e3, so 1e-11 leaves two digits of room.
expect_inverse <- function(inverse, G, ridge = 0) {
  G <- G + diag(ridge, nrow(G))
  expected <- solve(G)
  expect_close(inverse, expected, 1e-11)
  expect_identical(inverse, t(inverse))
  expect_identical(dimnames(inverse), dimnames(G))
  expect_equal(attr(inverse, "log_determinant"), c(determinant(G)$modulus), tolerance = 1e-11)
  expect_equal(attr(inverse, "condition"), norm(G, "1") * norm(expected, "1"), tolerance = 1e-9)
}

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("the inverse matches ASRgenomics and solve():", backend), {
    skip_unless_available(backend)
    inverse <- grm_inverse(0.99 * grm(tiny_path("tiny.bed")), ridge = 0.01, backend = backend)
    expect_close(inverse, read_expected_matrix(tiny_path("expected", "vr1_ridge_inv.tsv")), 1e-10)
    expect_identical(attr(inverse, "backend"), backend)
    for (n in c(1, 2, 256, 513, if (backend != "reference") 1291)) {
      G <- grm(random_counts(n, 701), freq = 0.4, backend = "cpu")
      expect_inverse(grm_inverse(G, ridge = 0.5, backend = backend), G, 0.5)
    }
  })

  test_that(paste("a singular G is refused with its cause:", backend), {
    skip_unless_available(backend)
    refused <- function(G, cause) {
      expect_error(grm_inverse(G, backend = backend), cause, class = "warpbio_singular_error")
    }
    # Rounding lets the factorisation of about half of these succeed.
    for (seed in 1:8) refused(grm(random_counts(40, 500, seed = seed)), "rows sum to zero.*ridge")
    refused(signif(grm(random_counts(40, 500)), 7), "rows sum to zero")
    refused(grm(tiny_path("tiny.bed"), freq = 0.5), "\"COW39\" = \"COW39dup\"")
    refused(grm(random_counts(600, 550), freq = 0.5), "more animals than SNPs.*600 and 550")
    refused(grm(random_counts(60, 50), freq = 0.5)[, ], "more animals than SNPs")
    refused(diag(c(1, -1)), "not positive definite")
    refused(matrix(0, 3, 3), "diagonal is zero")
  })

  test_that(paste("a matrix that is not finite and symmetric is refused:", backend), {
    skip_unless_available(backend)
    refused <- function(row, column, value, text) {
      G <- diag(700)
      G[row, column] <- value
      expect_error(grm_inverse(G, backend = backend), text, class = "warpbio_input_error")
    }
    refused(2, 650, NA, "`G\\[2, 650\\]` must be a finite number, not NA")
    refused(699, 699, Inf, "`G\\[699, 699\\]`")
    refused(690, 680, 0.5, "must be symmetric, but `G\\[690, 680\\]` is 0.5")
  })
}

test_that("a matrix larger than the card streams through it: cuda", {
  skip_unless_available("cuda")
  G <- grm(random_counts(1291, 701), backend = "cpu")
  for (limit in c(1e6, 1.2e7)) {
    withr::local_options(warpbio.gpu_memory = limit)
    cpp_cuda_usage()
    expect_inverse(grm_inverse(G, ridge = 0.1, backend = "cuda"), G, 0.1)
    expect_lte(cpp_cuda_usage()$peak, limit)
  }
  expect_error(grm_inverse(G, backend = "cuda"), class = "warpbio_singular_error")
  expect_identical(cpp_cuda_usage()$live, 0)
})

test_that("a small ridge is enough, and the input is left alone", {
  G <- grm(random_counts(300, 2000))
  before <- G + 0
  inverse <- grm_inverse(G, ridge = 1e-7)
  expect_equal(sum(inverse), 300 / 1e-7, tolerance = 1e-6)
  expect_identical(G, before)
  expect_identical(grm_inverse(G, 0.1, "cpu", threads = 1), grm_inverse(G, 0.1, "cpu", threads = 2))
})

test_that("bad arguments are named", {
  expect_error(grm_inverse(matrix(1, 2, 3)), "square numeric matrix, not a 2 x 3")
  expect_error(grm_inverse(diag(2), ridge = -1), "`ridge` must be a number of at least 0")
  swapped <- matrix(c(2, 1, 1, 2), 2, dimnames = list(c("a", "b"), c("b", "a")))
  expect_error(grm_inverse(swapped), "row 1 is \"a\" and column 1 is \"b\"")
})
