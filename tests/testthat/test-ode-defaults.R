# Models that need no setting but the defaults.

for (backend in c("cpu", "reference", "cuda")) {
  solve <- function(...) {
    skip_unless_available(backend)
    ode_solve(..., backend = backend)
  }

  test_that(paste("the default absolute tolerance follows small values:", backend), {
    model <- ode_model(
      "d/dt(a) <- supply - a; d/dt(b) <- -b / 1000", c(supply = 0), c(a = 1e-12, b = 0)
    )
    for (b in c(0, 1e-12, 1)) {
      expect_each_close(solve(model, 0:10, initial = c(b = b))$a, 1e-12 * exp(-0:-10), 0, 1e-17)
    }
    filled <- solve(model, 0:10, c(supply = 1e-15), c(a = 0))$a
    expect_each_close(filled, 1e-15 * (1 - exp(-0:-10)), 1e-5)
  })

  test_that(paste("a stage below zero does not end a solve, but a true value does:", backend), {
    gains <- c("7", "50 * x1", "0.8 * x2", "0.4 * x3", "50 * x4^2", "3 * x5", "40 * x6")
    states <- paste0("x", 1:8)
    cascade <- ode_model(
      sprintf("d/dt(%s) <- %s - %1$s", states, c(gains, "x7^2.5 / (0.2 + x7^2.5)")),
      initial = stats::setNames(numeric(8), states)
    )
    expect_each_close(solve(cascade, 10)$x8, 0.9999119, 1e-5) # deSolve's lsoda at rtol 1e-12
    root <- ode_model("d/dt(a) <- -sqrt(a) - loss", c(loss = 0), c(a = 1))
    expect_each_close(solve(root, 0:4)$a, c(1, 0.25, 0, 0, 0), 1e-5, absolute = 1e-9)
    expect_warning(solve(root, 0:4, c(loss = 1)), "rate of `a`", class = "warpbio_solver_warning")
  })

  test_that(paste("a state that is used up stays at zero until its supply grows:", backend), {
    model <- ode_model(
      "use <- ifelse(a > 0, 1, 0); d/dt(a) <- supply - use; d/dt(b) <- use
       at(4, a <- 0.5); at(6, supply <- 2)",
      c(supply = 0.5), c(a = 1, b = 0)
    )
    found <- solve(model, 0:7)
    expect_each_close(found$a, c(1, 0.5, 0, 0, 0.5, 0, 0, 1), 1e-9, absolute = 1e-9)
    expect_each_close(found$b, c(0, 1, 2, 2.5, 3, 4, 4.5, 5.5), 1e-9)
    rising <- ode_model("d/dt(a) <- t / 2 - (a > 0)", initial = c(a = 0))
    expect_each_close(solve(rising, 0:4)$a, c(0, 0, 0, 0.25, 1), 1e-9, absolute = 1e-9)
  })
}

test_that("an absolute tolerance that is given stays as given", {
  model <- ode_model("d/dt(a) <- -a", initial = c(a = 1e-12))
  expect_silent(ode_solve(model, 0:10, atol = 1e-10, max_steps = 8))
  expect_warning(ode_solve(model, 0:10, max_steps = 8), "step limit")
})

test_that("a slope is finite where the rate has levelled off", {
  stiff <- ode_model("d/dt(x) <- 1e4 * (1 / (1 + exp(-5 * (t - 200))) - x)", initial = c(x = 1))
  expect_each_close(ode_solve(stiff, 300)$x, 1, 1e-6)
  flat <- c(
    "1 / (1 + exp(-10 * (x - 100)))", "(1 + exp(1000 - x))^-0.5", "exp(-exp(1000 - x))",
    "exp(-1 / x^2)", "tanh(cosh(1000 + x))", "1 / (1 + (2 / x)^2.5)", "x^2 / cosh(1000 + x)"
  )
  for (term in flat) {
    model <- ode_model(paste("d/dt(x) <-", term, "- x"), initial = c(x = 0))
    expect_identical(ode_jacobian(model)[1], -1, label = term)
  }
})

test_that("a failure names the rate or the state", {
  model <- ode_model(
    "d/dt(calm) <- -calm; d/dt(glucose) <- log(glucose - k); d/dt(z) <- g * z^2",
    c(k = 0, g = 0), c(calm = 1, glucose = 2, z = 1)
  )
  expect_warning(ode_solve(model, 0:2, c(k = 3)), "rate of `glucose` is not finite")
  expect_warning(ode_solve(model, 0:2, c(g = 1)), "fastest there is `z`")
  expect_warning(ode_sweep(model, parameter_grid(k = c(0, 3, 4)), 0:2), "set 2.*`glucose`")
})

test_that("an output may be a formula", {
  model <- ode_model("d/dt(x) <- -k * x", c(k = 1), c(x = 4000))
  expect_each_close(ode_solve(model, 0:1, outputs = "2*x")$`2*x`, 8000 * exp(0:-1), 1e-6)
  swept <- ode_sweep(model, data.frame(k = 1:2), 2, outputs = c("x", "log(x / 4000) + k * t"))
  expect_each_close(swept$values[1, 2, ], c(0, 0), 0, absolute = 1e-5)
  expect_error(ode_solve(model, 1, outputs = "2*y"), "`y` is not", class = "warpbio_model_error")
  expect_error(ode_solve(model, 1, outputs = "system('ls')"), class = "warpbio_model_error")
})

test_that("a derived value that is passed back unchanged is said to be frozen", {
  model <- ode_model("d/dt(x) <- 0; x(0) <- a * b", c(a = 2, b = 3, other = 1))
  start <- function(...) ode_solve(model, 0, ...)$x
  expect_warning(frozen <- start(c(a = 1), c(x = 6)), "derives `x`")
  expect_identical(frozen, 6)
  expect_warning(ode_sweep(model, data.frame(b = 1:2), 0, initial = c(x = 6)), "derives `x`")
  expect_identical(expect_silent(start(c(a = 1))), 3)
  expect_identical(expect_silent(start(c(a = 1), c(x = 10))), 10)
  expect_identical(expect_silent(start(c(other = 5), c(x = 6))), 6)
})
