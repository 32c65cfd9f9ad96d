test_that("every check passes on every back end that this machine has: cpu, cuda", {
  set.seed(5)
  state <- .Random.seed
  report <- backend_selftest()
  expect_identical(.Random.seed, state)
  expect_setequal(report$family, c("grm", "beta", "wf", "ode", "pk"))
  info <- backend_info()
  possible <- (report$backend == "cpu" | info$cuda) &
    (report$check != "SBML sweep" | !is.na(info$libsbml))
  expect_identical(report$result, ifelse(possible, "pass", "skipped"))
  expect_true(all(nzchar(report$note[!possible])))
  expect_output(print(report), paste0("Threads:.*\n", sum(possible), " passed, 0 failed"))
})

test_that("a wrong, missing or stopped result fails its check", {
  result <- function(run) run_check("x", selftest_check(1e-9, run), list(reason = "no card"))
  expect_identical(result(function(backend) 1:3)$result, c("pass", "skipped"))
  expect_identical(result(function(backend) 1 + 1e-8 * (backend == "cpu"))$result[1], "FAIL")
  expect_identical(result(function(backend) if (backend == "cpu") NA else 1)$result[1], "FAIL")
  for (short in list(NULL, 1)) {
    cut <- result(function(backend) if (backend == "cpu") short else c(1, 1))
    expect_identical(cut$result[1], "FAIL")
  }
  for (broken in c("cpu", "reference")) {
    stopped <- result(function(backend) if (backend == broken) stop("it broke") else 1)
    expect_identical(stopped$result[1], "FAIL")
    expect_identical(stopped$note[1], "it broke")
  }
})

test_that("a failed check is a warning that names it, and is counted in the table", {
  families <- selftest_families
  withr::defer(utils::assignInNamespace("selftest_families", families, "warpbio"))
  wrong <- list(sum = selftest_check(1e-9, function(backend) 2 - (backend == "cpu")))
  utils::assignInNamespace("selftest_families", list(beta = function() wrong), "warpbio")
  expect_warning(
    report <- backend_selftest(), "Failed: sum on \"cpu\"",
    class = "warpbio_selftest_warning"
  )
  expect_output(print(report), "passed, 1 failed")
})

test_that("an unknown family is refused", {
  expect_error(backend_selftest("sbml"), "`families` must be", class = "warpbio_input_error")
})
