expect_refusal <- function(pattern, individuals = c(100, 50), mu = 1e-8, ...) {
  testthat::expect_error(
    wf_model(individuals, mu, 1e6, 20, ...), pattern, class = "warpbio_input_error"
  )
}

moving <- function(from, to, proportion) data.frame(from = from, to = to, proportion = proportion)

test_that("bad values are refused with their generation and population", {
  expect_refusal(
    "`size`.*NA in generation 7 for population 2", function(t) c(9, if (t == 7) NA else 9)
  )
  expect_refusal("`mu`.*NA in generation 3 for population 1", mu = function(t) if (t < 3) 0 else NA)
  expect_refusal("`inbreeding`.*2 in generation 0 for population 2", inbreeding = 1:2)
  expect_refusal("generation 4 it returned NULL", h = function(t) if (t < 4) 0.5)
  expect_refusal(
    "`size` failed in generation 2: no data", function(t) if (t < 2) 5 else stop("no data")
  )
  expect_refusal("`s` gives 3 values, but the model has 2", s = c(0, 0, 0))
  expect_refusal("No population exists in generation 5", function(t) 10 * (t < 5))
  expect_refusal(
    "generation 9.*NaN at frequency 0 for population 1", s = function(t, x) x / (x + (t < 9))
  )
})

test_that("a negative fitness is refused however selection is given", {
  expect_refusal(
    "homozygote.*-0.5 in generation 11 for population 2", s = function(t) c(0, -1.5 * (t > 10))
  )
  expect_refusal("heterozygote.*-1 in generation 0 for population 1", s = 0.5, h = -4)
  expect_refusal("heterozygote.*negative", s = wf_fitness(-0.1, 1))
  expect_refusal("homozygote.*generation 3 for population 1", s = function(t, x) -0.4 * t * x)
  expect_refusal("heterozygote.*negative", s = wf_dfe_gamma(-0.5, 1), h = 2)
})

test_that("impossible migration is refused with its generation and population", {
  late <- function(t) c(100, if (t >= 5) 50 else 0)
  expect_refusal(
    "generation 8: the proportions into population 3 sum to 1.2", c(9, 9, 9),
    migration = function(t) if (t == 8) moving(1:2, 3, 0.6)
  )
  expect_refusal("generation 5: population 2 is founded then.*not 0\\.$", late)
  expect_refusal(
    "generation 5: population 2 is founded.*not 0.5", late, migration = moving(1, 2, 0.5)
  )
  expect_refusal(
    "generation 1: population 1 has parents from population 2", late, migration = moving(2, 1, 0.1)
  )
  expect_refusal("into population 2 from population 1.*not NA", migration = moving(1, 2, NA))
  expect_refusal("there is no population 3", migration = moving(1, 3, 0.1))
  expect_refusal("\"x\" is not a population", migration = moving("x", 1, 0.1))
  expect_refusal("its own source", migration = moving(1, 1, 0.1))
  expect_refusal("must be a data frame", migration = function(t) NA)
})

test_that("labels are matched by name, and a scalar size serves all populations", {
  named <- wf_model(
    c(a = 10, b = 20), 0, 1, 3, s = c(b = 0.1, a = 0), migration = moving("b", "a", 0.25)
  )
  expect_identical(named$homozygote[1, ], c(a = 0, b = 0.1))
  expect_identical(named$proportions[, , 1], matrix(c(0.75, 0.25, 0, 1), 2))
  expect_identical(ncol(wf_model(10, 0, 1, 3, migration = moving(3, 1, 0.1))$chromosomes), 3L)
})

test_that("to name only some populations is an error, and other names mean nothing", {
  two <- function(...) wf_model(c(a = 10, b = 20), 1e-8, 1, 3, ...)
  partial <- "names some populations, but not \"a\""
  expect_error(two(s = c(b = 0.1)), partial, class = "warpbio_input_error")
  expect_error(two(s = c(b = 0.1, A = 0)), partial, class = "warpbio_input_error")
  expect_error(wf_expected_sfs(two(), c(b = 4)), partial, class = "warpbio_input_error")
  expect_identical(two(s = c(s = 0.1))$homozygote[1, ], c(a = 0.1, b = 0.1))
})

test_that("functions are evaluated once, up front, vectorised or not", {
  calls <- 0
  model <- wf_model(function(t) 10 + 0 * (calls <<- calls + 1), 1e-8, 1e7, 20)
  wf_simulate(model, seed = 1)
  expect_identical(calls, 21)
  curves <- function(s) wf_model(c(10, 10), 0, 1, 1, s = s)$curves
  expect_identical(
    curves(function(t, x) if (x > 0.5) x else 0), curves(function(t, x) x * (x > 0.5))
  )
  expect_identical(curves(function(t, x) c(x, -x)), curves(function(t, x) cbind(x, -x)))
})

test_that("print shows the fitnesses and dadi's units, and plot draws", {
  model <- wf_model(600, 1e-8, 1e10, 200, s = -0.005, h = 0.2, inbreeding = 0.5)
  expect_output(print(model), "1 +0.999 +0.995")
  expect_output(print(model), "theta = 160000, T = 0.25.*1 +-3 +0.4")
  expect_output(print(admixture_model(1)), "m21 = 2.4")
  expect_output(print(wf_model(9, 0, 1, 0, s = wf_dfe_gamma(-0.01, 1))), "gamma, mean -0.01")
  expect_output(print(wf_model(9, 0, 1, 1, s = function(t, x) x)), "1.25 +1.5")
  withr::local_pdf(NULL)
  for (shown in list(model, admixture_model(1), wf_model(9, 0, 1, 0))) {
    expect_identical(plot(shown, main = "Demography"), shown)
  }
})

test_that("what a function returns is matched by name in every generation", {
  swapped <- function(a, b) function(t) if (t < 3) c(A = a, B = b) else c(B = b, A = a)
  model <- function(make) {
    wf_model(
      make(100, 2000), make(1e-8, 0), 1e7, 5,
      s = make(0, 0.1), h = make(0.2, 1), inbreeding = make(1, 0)
    )
  }
  expect_identical(model(swapped), model(function(a, b) c(A = a, B = b)))
  two <- function(...) wf_model(c(A = 10, B = 20), 1e-8, 1, 5, ...)
  curves <- two(s = function(t, x) if (t < 3) c(A = x, B = 0) else c(B = 0, A = x))
  expect_true(all(curves$curves[, curves$curve[, "B"]] == 0))

  strange <- function(t) if (t < 3) c(A = 1, B = 2) else c(A = 1, C = 2)
  expect_refusal("`size` returns \"C\" in generation 3", strange)
  expect_refusal("`h` returns \"a\"", c(A = 9, B = 9), h = function(t) c(a = 0, b = 1))
  expect_refusal("some populations", c(A = 9, B = 9), s = function(t) if (t < 2) 0 else c(B = 1))
  expect_refusal("same names in different orders", h = swapped(0, 1))
  expect_warning(two(s = c(b = 0.1, a = 0)), "taken in the order", class = "warpbio_names_warning")
  expect_refusal(
    "`h` may be a function of one argument.*`t` and `s`", h = function(t, s) 1 / (2 - s)
  )
})
