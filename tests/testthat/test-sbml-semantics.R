# Expected values are closed forms. Solves at rtol 1e-10 are compared at 1e-7.
solve_tightly <- function(model, times, ...) {
  ode_solve(model, times, ..., rtol = 1e-10, atol = 1e-14)
}

isomers <- function(size = 2, ...) {
  sbml_model(
    sb_compartment(size = size), sb_parameter("total", 3),
    sb_species("A", initialConcentration = 1), sb_species("B"), sb_initial("B", "total - A"),
    sb_reaction("forward", "A", "B", "cell * k * A", c(k = 2)),
    sb_reaction("back", "B", "A", "cell * k * B", c(k = 1)), ...
  )
}

test_that("outputs are amounts, concentrations, values and rates", {
  model <- isomers()
  expect_named(ode_solve(model, 0:1), c("time", "[A]", "[B]"))
  found <- ode_solve(model, 0, outputs = c("B", "[B]", "cell", "forward.k", "back.k", "back"))
  expect_equal(unlist(found[-1], use.names = FALSE), c(4, 2, 2, 2, 1, 4))
  expect_identical(coef(model), c(cell = 2, total = 3, forward.k = 2, back.k = 1))
})

test_that("a start may be given as an amount or a concentration, whichever the file states", {
  model <- isomers(2, sb_species("C", initialAmount = 6))
  start <- function(...) unlist(ode_solve(model, 0, initial = c(...))[-1], use.names = FALSE)
  expect_equal(start(), c(1, 2, 3))
  expect_equal(start(A = 1, C = 1), c(0.5, 2.5, 0.5))
  expect_equal(start("[A]" = 2, "[B]" = 7, "[C]" = 5), c(2, 7, 5))
  expect_equal(start(cell = 3), c(1, 2, 2))
})

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("initial assignments and totals are evaluated for each set:", backend), {
    skip_unless_available(backend)
    sets <- data.frame(total = seq(1, 9, length.out = 37), cell = 1:37)
    sweep <- ode_sweep(isomers(), sets, c(0, 30), backend = backend, rtol = 1e-10, atol = 1e-14)
    expect_each_close(sweep$values[1, "[B]", ], sets$total - 1, 1e-12)
    expect_each_close(sweep$values[2, "[B]", ], sets$total * 2 / 3, 1e-7)
  })

  test_that(paste("a brief piece and `time == 10` are found on any grid:", backend), {
    skip_unless_available(backend)
    model <- sbml_model(
      sb_parameter("x", 0), sb_parameter("fired", 0),
      sb_rate("x", "if (and(time > 5, time < 5.001)) 1000 else 0"),
      sb_event("time == 10", fired = "fired + time")
    )
    for (times in list(c(0, 100), seq(0, 21, by = 3), 0:20)) {
      found <- solve_tightly(model, times, backend = backend)
      expect_each_close(unlist(found[length(times), -1]), c(1, 10), 1e-7)
    }
  })

  test_that(paste("absolute tolerances scale with the compartment:", backend), {
    skip_unless_available(backend)
    times <- seq(0, 3, by = 0.5)
    found <- ode_solve(isomers(1e-16), times, initial = c("[B]" = 0), backend = backend)
    expect_close(found[["[A]"]], (1 + 2 * exp(-3 * times)) / 3, 1e-5) # at the default rtol, 1e-6
  })
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("conserved moieties give no zero exponent:", backend), {
    skip_unless_available(backend)
    found <- ode_lyapunov(isomers(), NULL, 100, 10, backend = backend)
    expect_equal(found$lambda1, -3, tolerance = 1e-4)
  })

  test_that(paste("a total that an event changes has an exponent:", backend), {
    skip_unless_available(backend)
    # At each whole time A is halved. In between, (A, B) relaxes to (1, 2) / 3 of the total.
    model <- isomers(
      1, sb_parameter("due", 1), sb_event("time >= due", A = "A / 2", due = "due + 1")
    )
    settled <- matrix(c(1, 2, 1, 2) / 3, 2)
    period <- diag(c(0.5, 1)) %*% (settled + exp(-3) * (diag(2) - settled))
    found <- ode_lyapunov(model, NULL, 40, 10.5, exponents = 2, backend = backend)
    expect_each_close(c(found$lambda1, found$lambda2), log(eigen(period)$values), 1e-4)
  })
}

test_that("an event that is true at the start fires in Level 3 if it says so, never in Level 2", {
  skip_without_libsbml()
  start <- function(level, version) {
    parts <- sb_model(sb_parameter("x", 0), sb_event("time >= 0", x = "1", level = level))
    ode_solve(read_sbml(write_sbml(parts, level = level, version = version)), 0:1)$x
  }
  expect_equal(start(3, 2), c(1, 1))
  expect_equal(start(2, 4), c(0, 0))
})

test_that("rate rules on a concentration and its compartment follow the product rule", {
  model <- sbml_model(
    sb_compartment(constant = FALSE), sb_species("S", initialAmount = 1),
    sb_rate("S", "2"), sb_rate("cell", "3")
  )
  found <- solve_tightly(model, 0:4, outputs = c("S", "[S]"))
  expect_close(found[["[S]"]], 1 + 2 * 0:4, 1e-7)
  expect_each_close(found$S, (1 + 2 * 0:4) * (1 + 3 * 0:4), 1e-7)
})

test_that("resizing a compartment keeps amounts, and rateOf counts dilution", {
  resized <- sbml_model(
    sb_compartment(constant = FALSE), sb_species("S", initialAmount = 4), sb_rate("S", "0"),
    sb_species("U", initialAmount = 4), sb_event("time > 0.5", cell = "2")
  )
  expect_equal(unlist(ode_solve(resized, 1)[-1], use.names = FALSE), c(2, 2))
  growing <- sbml_model(
    sb_compartment(constant = FALSE), sb_species("S", initialAmount = 1), sb_rate("cell", "1"),
    sb_parameter("slope"), sb_rule("slope", "rateOf(S)")
  )
  expect_each_close(solve_tightly(growing, 0:3, outputs = "slope")$slope, -1 / (1:4)^2, 1e-7)
})

test_that("a compartment may start from a species inside it", {
  start <- function(...) {
    model <- sbml_model(sb_compartment(size = NULL), sb_initial("cell", "2 * S"), sb_species(...))
    unlist(ode_solve(model, 0, outputs = c("cell", "S"))[-1], use.names = FALSE)
  }
  expect_equal(start("S", initialConcentration = 3), c(6, 18))
  expect_equal(start("S", initialAmount = 3, in_amounts = TRUE), c(6, 3))
})

test_that("MathML has its standard meanings", {
  expected <- c(
    "root(3, -8)" = -2, "log(2, 8)" = 3, "quotient(-7, 2)" = -3, "rem(-7, 2)" = -1,
    "factorial(5)" = 120, "arccot(1)" = pi / 4, "sech(1)" = 1 / cosh(1), "max(1, 5, 2)" = 5,
    "lt(1, 2, 2)" = 0, "geq(3, 2, 2)" = 1, "xor(1 < 2, 1 < 2, 1 < 2)" = 1, "plus()" = 0,
    "implies(2 < 1, 2 < 1)" = 1, "if (2 < 1) 1" = NaN, "ceiling(-1.5)" = -1, "times()" = 1
  )
  ids <- paste0("p", seq_along(expected))
  parts <- Map(function(id, text) c(sb_parameter(id), sb_rule(id, text)), ids, names(expected))
  found <- ode_solve(sbml_model(unlist(unname(parts))), 0)
  expect_equal(unlist(found[-1], use.names = FALSE), unname(expected))
})

test_that("a function's arguments are not confused with the ids passed to it", {
  model <- sbml_model(
    sb_function("f", "lambda(x, y, x - y)"), sb_parameter("x", 1), sb_parameter("y", 5),
    sb_parameter("z"), sb_rule("z", ".f(.f(y, x), x * y)")
  )
  expect_equal(ode_solve(model, 0)$z, -1)
})

test_that("an endless cascade of events ends the solution", {
  model <- sbml_model(sb_parameter("x", 1), sb_event("x > 0", x = "-1"), sb_event("x < 0", x = "1"))
  expect_warning(found <- ode_solve(model, 0:1), "endless events", class = "warpbio_solver_warning")
  expect_true(all(is.na(found$x)))
})

test_that("ids that mean something in C++ or R are only labels", {
  model <- sbml_model(
    sb_parameter("return", 1), sb_parameter("t", 2), sb_parameter("Real", 3),
    sb_rate("return", "t * Real")
  )
  expect_close(ode_solve(model, 0:2, compile = TRUE, backend = "cpu")$return, c(1, 7, 13), 1e-12)
})
