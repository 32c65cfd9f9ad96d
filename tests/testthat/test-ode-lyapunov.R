exponents_of <- function(result) unname(as.matrix(result[grep("^lambda", names(result))]))

for (engine in names(ode_engines)) {
  test_that(paste("Lorenz's spectrum is right at rest and in chaos:", engine), {
    result <- on_engine(
      engine, ode_lyapunov, lorenz_model(), data.frame(rho = c(10, 28)),
      time = 500, exponents = 3, method = if (engine == "reference") "tsit5" else "auto"
    )
    expect_named(result, c("rho", paste0("lambda", 1:3), paste0("se", 1:3), "status"))
    found <- exponents_of(result)
    # The real parts of the Jacobian's eigenvalues; the rotation leaves an error of order 1 / time.
    expect_lt(max(abs(found[1, ] - c(-0.595497, -0.595497, -12.475672))), 2e-3)
    # Sprott's values, within four standard deviations of a run of this length.
    expect_lt(max(abs(found[2, ] - c(0.9056, 0, -14.5723))), 0.03)
    expect_lt(max(abs(rowSums(found) + 41 / 3)), 1e-3) # the trace of the Jacobian
    expect_true(result$se1[2] > 0.002 && result$se1[2] < 0.03)
  })
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("single-precision Euler finds the paper's exponent:", backend), {
    skip_unless_available(backend)
    skip_without_compiler()
    sets <- data.frame(a = c(rep(0.15, 66), 0.9), c = 10, x = c(-9 + 1:66 / 100, -9))
    expect_warning(
      result <- ode_lyapunov(
        rossler_model(), sets,
        time = 1000, method = "euler", step = 0.001, precision = "single", backend = backend
      ),
      "1 of 67 sets failed"
    )
    expect_identical(as.character(result$status[67]), "not finite")
    # The runs' spread, 0.005, is also what each run's standard error estimates.
    expect_lt(abs(mean(result$lambda1[1:66]) - 0.0855), 0.003)
    expect_equal(mean(result$se1[1:66]) / sd(result$lambda1[1:66]), 1, tolerance = 0.5)
  })
}

test_that("Euler at a step of 0.01 loses Rossler's chaos, and the default does not", {
  coarse <- ode_lyapunov(rossler_model(), time = 3000, method = "euler", step = 0.01)
  expect_lt(abs(coarse$lambda1), 2e-3)
  expect_equal(ode_lyapunov(rossler_model(), time = 3000)$lambda1, 0.0714, tolerance = 0.15)
})

test_that("every method finds the exponents of a stiff linear system", {
  model <- ode_model(c("d/dt(x) <- -x", "d/dt(y) <- x - 300 * y"), initial = c(x = 0, y = 0))
  for (method in c("auto", "tsit5", "rosenbrock", "bulirsch_stoer", "rk4")) {
    step <- if (method == "rk4") 2e-4
    result <- ode_lyapunov(model, time = 5, exponents = 2, method = method, step = step)
    expect_close(exponents_of(result) / c(-1, -300), c(1, 1), 1e-4, label = method)
  }
  expect_equal(ode_lyapunov(model, time = 1000, max_steps = 2e4)$lambda1, -1, tolerance = 1e-5)
})

for (engine in names(ode_engines)) {
  test_that(paste("tangents cross switches and events:", engine), {
    if (engine == "compiled") skip_on_cran()
    # An integrate-and-fire cell and a relay oscillator are cycles, so their exponents are 0. A
    # decay that is doubled every unit of time grows at log(2) - 3.
    model <- ode_model("
      d/dt(v) <- 2 - v; when(v > 1, v <- 0)
      d/dt(x) <- u; d/dt(u) <- -x - u + sign(u)
      d/dt(w) <- -3 * w; at(0.5, every = 1, w <- 2 * w)
    ", initial = c(v = 0, x = 2, u = 0, w = 0))
    method <- if (engine == "interpreter") "auto" else "tsit5"
    result <- on_engine(engine, ode_lyapunov, model, time = 400, exponents = 4, method = method)
    found <- exponents_of(result)
    expect_lt(max(abs(found[1:2])), 0.01)
    expect_equal(found[4], log(2) - 3, tolerance = 1e-3)
  })
}

for (engine in names(ode_engines)) {
  test_that(paste("jumps at one instant are reported, and bends are not:", engine), {
    # Two coupled units, which start alike in the second set.
    pair <- function(code, exponents = 1) {
      code <- c(code, chartr("uv", "vu", code))
      model <- ode_model(code, NULL, c(u = 0, v = 0))
      on_engine(engine, ode_lyapunov, model, data.frame(v = c(0.3, 0)), 20, exponents = exponents)
    }
    firing <- "d/dt(u) <- 2 - u + 0.2 * (u - v); when(u > 1, u <- 0)"
    for (code in c(firing, "d/dt(u) <- 2 - u - 0.5 * (u > 1)")) {
      expect_warning(found <- pair(code), "may be wrong for 1 set, beginning with set 2")
      expect_identical(as.character(found$status), c("ok", "ok"))
      expect_false(anyNA(found$lambda1))
    }
    expect_warning(pair(firing, 2), "Give identical units different start values")
    expect_silent(bent <- pair("d/dt(u) <- 2 - u - ifelse(u > 1, u - 1, 0)"))
    expect_equal(bent$lambda1, c(-2, -2), tolerance = 1e-3)
  })
}

test_that("conservation laws can be left out of the spectrum", {
  model <- ode_model(
    c("v <- a - 3 * b", "d/dt(a) <- -2 * v", "d/dt(b) <- v", "d/dt(fixed) <- 0"),
    initial = c(a = 1, b = 0, fixed = 1)
  )
  expect_lt(abs(ode_lyapunov(model, time = 100)$lambda1), 1e-6)
  model$reduce_conserved <- TRUE
  expect_equal(ode_lyapunov(model, time = 100)$lambda1, -5, tolerance = 1e-5)
  expect_error(ode_lyapunov(model, time = 1, exponents = 2), "at most 1, the number of independent")
})

test_that("what has no tangent equation is refused", {
  model <- function(line) ode_model(c("d/dt(x) <- -k * x", line), c(k = 1), c(x = 2))
  expect_error(ode_lyapunov(model("when(x < 1, x <- 2, delay = 1)"), time = 9), "delayed event")
  expect_error(ode_lyapunov(model("at(1, k <- x)"), time = 9), "a parameter from the states")
  expect_error(ode_lyapunov(rossler_model(), time = 0), "`time` must be a positive number")
  expect_error(ode_lyapunov(rossler_model(), time = 1, exponents = 4), "at most 3")
})

test_that("results plot", {
  withr::local_pdf(NULL)
  drawn <- function(x, ...) expect_identical(plot(x, ...), x)
  sets <- parameter_grid(a = c(0.1, 0.25), c = c(3, 8), n = 4, log = "c")
  scattered <- parameter_grid(a = c(0.1, 0.25), c = c(3, 8), n = 30, type = "sobol")
  map <- ode_lyapunov(rossler_model(), sets, time = 200, compile = FALSE)
  drawn(map)
  drawn(map, axes = "c", main = "a title")
  drawn(map[1, ])
  drawn(ode_lyapunov(rossler_model(), scattered, time = 100, compile = FALSE))
  drawn(ode_solve(rossler_model(), 0:20), outputs = c("x", "z"))
  drawn(ode_sweep(rossler_model(), sets, 0:20), output = "y")
  drawn(ode_sweep(rossler_model(), sets, 0:20, summary = "max"))
  drawn(ode_sweep(rossler_model(), data.frame(c = 3:5), 0:20, summary = c("min", "max")))
  drawn(ode_sweep(rossler_model(), sets, 0:20, summary = "max"))
  expect_identical(par(c("xlog", "ylog")), list(xlog = FALSE, ylog = TRUE))
  cube <- parameter_grid(a = c(0.1, 0.2), b = c(0.2, 1), c = c(3, 6), n = 3)
  drawn(ode_lyapunov(rossler_model(), cube, time = 300, compile = FALSE), axes = c("a", "b", "c"))
  expect_error(plot(map, exponent = 2), "no column `lambda2`")
})
