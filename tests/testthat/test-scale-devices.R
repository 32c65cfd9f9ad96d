withr::local_envvar(R_TESTS = "")

expect_as_on_one_card <- function(call, name, ...) {
  spread <- call(...)
  single <- call(backend = "cuda")
  if (name == "grm") {
    testthat::expect_equal(spread, single, tolerance = 1e-13) # sums in another order
  } else {
    testthat::expect_identical(spread, single, label = name)
  }
}

test_that("one card named twice gives the result of one call: cuda", {
  skip_unless_available("cuda")
  calls <- scaled_calls()
  for (name in names(calls)) expect_as_on_one_card(calls[[name]], name, devices = c(0, 0))

  folder <- withr::local_tempdir()
  paths <- calls$grm(file = file.path(folder, "G"), devices = c(0, 0))
  expected <- calls$grm(file = file.path(folder, "expected"), backend = "cpu")
  expect_close(read_grm(paths[1]), read_grm(expected[1]), 1e-7) # single precision
  expect_identical(lapply(paths[2:3], file_bytes), lapply(expected[2:3], file_bytes))
})

test_that("the workers of a plan use the card: cuda", {
  skip_unless_available("cuda")
  local_plan("multisession", workers = 2)
  calls <- scaled_calls()
  for (name in names(calls)) {
    expect_as_on_one_card(calls[[name]], name, distribute = TRUE, devices = c(0, 0))
  }
})

test_that("a job begun on the card stays there: cuda", {
  skip_unless_available("cuda")
  folder <- withr::local_tempdir()
  simulate <- function(...) wf_simulate(wf_model(100, 1e-8, 1e8, 20), seed = 1, ...)
  first <- simulate(devices = 0, checkpoint = folder)
  unlink(shard_files(folder)[1:2])
  expect_identical(resumed(simulate(checkpoint = folder)), first)
  expect_identical(first$backend, "cuda")
  expect_error(simulate(devices = c(0, 99)), "no GPU 99", class = "warpbio_backend_error")
})
