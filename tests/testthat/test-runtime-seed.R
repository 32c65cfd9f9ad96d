test_that("a missing seed follows set.seed(), and a given one leaves R's generator alone", {
  first <- withr::with_seed(1, c(resolve_seed(NULL), resolve_seed(NULL)))
  expect_identical(withr::with_seed(1, resolve_seed(NULL)), first[1])
  expect_false(first[1] == first[2])
  expect_identical(withr::with_seed(1, c(resolve_seed(7L), resolve_seed(NULL))), c(7, first[1]))
  expect_identical(resolve_seed(-1), 2^53 - 1)
  expect_error(resolve_seed(1.5), "`seed` must be a whole number", class = "warpbio_input_error")
})
