test_that("backend_info() describes the machine", {
  info <- backend_info()
  expect_true(isTRUE(info$cuda) || isFALSE(info$cuda))
  expect_gte(info$threads, 1)
  expect_true(info$simd %in% simd_levels)
  expect_output(print(info), "Threads:.*SIMD:.*BLAS:")
  if (info$cuda) {
    expect_output(print(info), info$devices$name[1], fixed = TRUE)
  } else {
    expect_output(print(info), info$reason, fixed = TRUE)
    expect_output(print(info), info$remedy, fixed = TRUE)
  }
})

test_that("options set the threads and cap the SIMD level", {
  withr::local_options(warpbio.threads = 1, warpbio.simd = "portable")
  expect_identical(backend_info()[c("threads", "simd")], list(threads = 1L, simd = "portable"))
})

test_that("a package check gets at most two threads", {
  withr::local_envvar(`_R_CHECK_LIMIT_CORES_` = "TRUE")
  withr::local_options(warpbio.threads = 8)
  expect_lte(backend_info()$threads, 2)
})

test_that("bad settings name the argument, the rule and the value", {
  expect_error(
    compute_settings("gpu"),
    "`backend` must be \"auto\", \"cuda\", \"cpu\" or \"reference\", not \"gpu\".",
    fixed = TRUE, class = "warpbio_input_error"
  )
  expect_error(compute_settings(threads = 1.5), "`threads` must be a whole number .* not 1.5")
  withr::local_options(warpbio.gpu_memory = "1GB")
  expect_error(compute_settings(), "`warpbio.gpu_memory` must be a number", class = "warpbio_error")
})

test_that("errors from the core are classed conditions", {
  expect_error(
    require_memory(1e17, "The matrix"), "The matrix needs 100 PB of memory",
    class = "warpbio_memory_error"
  )
  withr::local_options(warpbio.host_memory = 1000)
  expect_error(require_memory(2000, "It"), "warpbio.host_memory allows 1 kB")
})

test_that("a failed write leaves the earlier file whole and no litter", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "result.txt")
  write_atomically(path, function(temporary) writeLines("first", temporary))
  expect_error(write_atomically(path, function(temporary) {
    writeLines("second", temporary)
    stop("disk full")
  }), "disk full")
  expect_identical(readLines(path), "first")
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "result.txt")
})

test_that("the citation credits the package and a paper for each family", {
  first_authors <- vapply(utils::citation("warpbio")$author[-1], function(x) x[[1]]$family, "")
  expect_identical(first_authors[-2], c("Meyer", "Lawrie", "Chittenden", "Ackermann"))
  expect_length(first_authors, 5)
})
