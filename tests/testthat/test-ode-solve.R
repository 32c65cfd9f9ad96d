for (engine in names(ode_engines)) {
  test_that(paste("Robertson's problem reaches its reference values:", engine), {
    methods <- if (engine == "compiled") "auto" else c("auto", "rosenbrock", "bulirsch_stoer")
    for (method in methods) {
      solution <- on_engine(
        engine, ode_solve, robertson_model(), c(0, 1e5),
        rtol = 1e-10, atol = 1e-16, method = method
      )
      # The reference has nine or ten digits.
      expect_lt(max(abs(unlist(solution[2, -1]) / robertson_final - 1)), 5e-9, label = method)
      expect_identical(attr(solution, "backend"), ode_engines[[engine]]$backend)
    }
  })
}

# The slope of log error against log step, at times that fall inside steps and at the end.
observed_order <- function(engine, method, step, ...) {
  times <- c(seq(0, 1.99, length.out = 54), 2)
  errors <- vapply(step / c(1, 2), function(h) {
    solution <- on_engine(engine, ode_solve, smooth_model(), times, method = method, step = h, ...)
    max(abs(as.matrix(solution[-1]) - smooth_solution(times)))
  }, 0)
  log2(errors[1] / errors[2])
}

for (engine in c("interpreter", "compiled", "cuda")) {
  test_that(paste("each method converges at its order, also between steps:", engine), {
    if (engine == "compiled") skip_on_cran()
    expect_equal(observed_order(engine, "euler", 1 / 256), 1, tolerance = 0.05)
    expect_equal(observed_order(engine, "rk4", 1 / 64), 4, tolerance = 0.05)
    expect_equal(observed_order(engine, "tsit5", 1 / 64), 5, tolerance = 0.05)
    expect_equal(observed_order(engine, "rosenbrock", 1 / 64), 5, tolerance = 0.05)
    expect_gt(observed_order(engine, "bulirsch_stoer", 1 / 16, rtol = 1e-3), 4.75)
    expect_gt(observed_order(engine, "bulirsch_stoer", 1 / 8, rtol = 1e-6), 6.65)
  })
}

test_that("the error follows the tolerance", {
  times <- seq(0, 3, by = 0.01)
  for (method in c("auto", "tsit5", "rosenbrock", "bulirsch_stoer")) {
    for (rtol in 10^-c(4, 7, 10)) {
      solution <- ode_solve(
        smooth_model(), times,
        method = method, rtol = rtol, atol = rtol, max_step = Inf, backend = "cpu"
      )
      # Local errors add up over the steps, and this problem amplifies them.
      expect_close(as.matrix(solution[-1]), smooth_solution(times), 100 * rtol, label = method)
    }
  }
})

test_that("the reference takes the same fixed steps", {
  for (method in c("euler", "rk4")) {
    solve <- function(backend) {
      as.matrix(ode_solve(rossler_model(), 0:5, method = method, step = 1 / 64, backend = backend))
    }
    expect_close(solve("cpu"), solve("reference"), 1e-12)
  }
})

test_that("solutions agree with deSolve on a stiff and a non-stiff model", {
  skip_if_not_installed("deSolve")
  oscillator <- ode_model(
    c("d/dt(x) <- v", "d/dt(v) <- mu * (1 - x^2) * v - x"), c(mu = 1), c(x = 2, v = 0)
  )
  rates <- function(t, y, mu) list(c(y[2], mu * (1 - y[1]^2) * y[2] - y[1]))
  for (mu in c(1, 1000)) {
    times <- seq(0, 3 * mu + 10, length.out = 41)
    theirs <- deSolve::lsoda(c(2, 0), times, rates, mu, rtol = 1e-12, atol = 1e-12, maxsteps = 1e5)
    ours <- ode_solve(oscillator, times, c(mu = mu), rtol = 1e-10, atol = 1e-12, max_steps = 2e4)
    expect_close(as.matrix(ours[-1]), theirs[, -1], 1e-6)
  }
})

test_that("the default method copes where the explicit one runs out of steps", {
  expect_warning(
    failed <- ode_solve(robertson_model(), c(0, 1e-3, 1e5), method = "tsit5", max_steps = 1000),
    "before time 1e\\+05 with \"step limit\"",
    class = "warpbio_solver_warning"
  )
  expect_identical(is.na(failed$a), c(FALSE, FALSE, TRUE))
  expect_identical(attr(ode_solve(robertson_model(), c(0, 1e5), max_steps = 1000), "status"), "ok")
  expect_lt(ode_solve(robertson_model(), c(0, 4e10), max_steps = 1000)$a[2], 1e-7)
})

test_that("the steps do not depend on the output times", {
  few <- ode_solve(rossler_model(), c(0, 20))
  many <- ode_solve(rossler_model(), seq(0, 20, by = 0.01))
  expect_identical(few$x[2], many$x[2001])
})

test_that("a smooth pulse in time is not stepped over", {
  pulse <- ode_model("d/dt(x) <- dnorm(t, 700, 2)", initial = c(x = 0))
  expect_equal(ode_solve(pulse, c(0, 1000))$x[2], 1, tolerance = 1e-5)
})

test_that("a stiff method starts from a root's infinite slope", {
  model <- ode_model(c("d/dt(x) <- 1", "d/dt(y) <- sqrt(x) + x^0.25"), initial = c(x = 0, y = 0))
  expect_equal(ode_solve(model, 0:1, method = "rosenbrock")$y[2], 2 / 3 + 0.8, tolerance = 1e-5)
})

test_that("times, start values, outputs and tolerances are taken by name", {
  decay <- ode_model(c("loss <- k * x", "d/dt(x) <- -loss"), c(k = 1), c(x = 1))
  solution <- ode_solve(decay, c(2, 3, 3), c(k = 2), c(x = 5), c("loss", "k"), 1e-9, c(x = 1e-12))
  expect_named(solution, c("time", "loss", "k"))
  expect_equal(solution$loss, 10 * exp(-2 * c(0, 1, 1)), tolerance = 1e-8)
  expect_equal(ode_solve(decay, 2)$x, exp(-2), tolerance = 1e-5)
  expect_equal(ode_solve(decay, 1:2, start = -1)$x, exp(-2:-3), tolerance = 1e-5)
  expect_identical(ode_solve(decay, 0)$x, 1)
})

test_that("bad arguments are named", {
  refused <- function(pattern, ...) {
    expect_error(ode_solve(rossler_model(), ...), pattern, class = "warpbio_input_error")
  }
  refused("`times\\[3\\]` must be at least 2", c(0, 2, 1))
  refused("`times\\[2\\]`", c(0, NA))
  refused("at least one time", numeric())
  refused("`start`", 0:1, start = 0.5)
  refused("`parameters` names `d`", 0:1, parameters = c(d = 1))
  refused("must have a name", 0:1, initial = 1:3)
  refused("`initial\\[\"x\"\\]` must be a number", 0:1, initial = c(x = NA))
  refused("`outputs` names `w`", 0:1, outputs = "w")
  refused("`rtol`", 0:1, rtol = 0)
  refused("`atol`", 0:1, atol = c(1, 2))
  refused("`method`", 0:1, method = "lsoda")
  refused("needs a `step`", 0:1, method = "rk4")
  refused("`step` must be a positive number", 0:1, method = "rk4", step = -1)
  expect_error(ode_solve(list(), 0:1), "`model` must be", class = "warpbio_input_error")
})

for (engine in names(ode_engines)) {
  test_that(paste("250 equations are solved:", engine), {
    skip_on_cran()
    slow <- engine == "reference" || under_sanitizer()
    model <- network_model(if (slow) 60 else 250)
    times <- c(0, 0.1, 1)
    explicit <- ode_solve(model, times, method = "tsit5", rtol = 1e-10, backend = "cpu")
    solution <- on_engine(engine, ode_solve, model, times, method = "rosenbrock", rtol = 1e-8)
    expect_close(as.matrix(solution[-1]), as.matrix(explicit[-1]), 1e-7)
    expect_close(rowSums(solution[-1]), rep(sum(solution[1, -1]), 3), 1e-10)
  })
}
