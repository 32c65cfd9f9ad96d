sensitivities_on <- function(engine, ...) {
  attr(on_engine(engine, ode_solve, ..., rtol = 1e-10, atol = 1e-13), "sensitivities")
}

# A start that is derived, a switch in time and one in a state, and events of every kind.
jumping_model <- function() {
  ode_model("
    d/dt(height) <- speed
    d/dt(speed) <- -g
    when(height < 0, speed <- -keep * speed)
    d/dt(drug) <- -k * drug + ifelse(t > lag, rate, 0)
    at(2 * lag, every = 1.5, drug <- drug * keep + 1)
    d/dt(filled) <- ifelse(filled < keep, rate, k)
    when(drug < 0.9, delay = lag / 2, rate <- rate + drug * t)
    height(0) <- k^2 + 1
  ", c(g = 2, keep = 0.8, k = 0.7, lag = 0.4, rate = 0.35), c(speed = 0, drug = 1, filled = 0))
}

for (engine in names(ode_engines)) {
  test_that(paste("sensitivities match closed forms:", engine), {
    model <- ode_model("d/dt(x) <- -k * x + u", c(k = 0.5, u = 0), c(x = 2))
    t <- c(0, 0.5, 3)
    found <- sensitivities_on(
      engine, model, t,
      outputs = c("x", "k * x"), sensitivities = c("k", "u", "x")
    )
    decay <- exp(-t / 2)
    by_x <- cbind(k = -2 * t * decay, u = 2 * (1 - decay), x = decay)
    expect_identical(
      dimnames(found), list(time = NULL, output = c("x", "k * x"), parameter = c("k", "u", "x"))
    )
    expect_equal(found[, "x", ], by_x, tolerance = 1e-6, ignore_attr = TRUE)
    expect_equal(found[, 2, "k"], 2 * decay + by_x[, "k"] / 2, tolerance = 1e-6)
  })
}

for (engine in setdiff(names(ode_engines), "reference")) {
  test_that(paste("sensitivities pass through switches and events:", engine), {
    asked <- list(jumping_model(), c(0, 0.3, 1, 2.1, 4), sensitivities = c("g", "keep", "k", "lag"))
    expect_equal(
      do.call(sensitivities_on, c(engine, asked)), do.call(sensitivities_on, c("reference", asked)),
      tolerance = 1e-5 # that of the reference's differences
    )
  })
}

test_that("every method gives the sensitivities of a stiff or a timed model", {
  for (case in list(
    list(robertson_model(), c(0, 1, 1e4), sensitivities = c("k1", "k3")),
    list(smooth_model(), 0:3, sensitivities = c("k", "x"))
  )) {
    expected <- do.call(sensitivities_on, c("reference", case))
    methods <- c("auto", "rosenbrock", "bulirsch_stoer", if (max(case[[2]]) < 10) "tsit5")
    for (method in methods) {
      found <- attr(do.call(ode_solve, c(case, method = method, backend = "cpu")), "sensitivities")
      expect_equal(found, expected, tolerance = 2e-5)
    }
  }
})

test_that("sensitivities are controlled where the states do not move", {
  model <- ode_model("d/dt(x) <- u - x", c(u = 0), c(x = 0))
  found <- attr(ode_solve(model, 0:20, sensitivities = "u"), "sensitivities")
  expect_equal(c(found), 1 - exp(-(0:20)), tolerance = 1e-6)
})

test_that("a derived parameter and a concentration have sensitivities", {
  skip_if(is.na(backend_info()$libsbml), "no libSBML")
  clock <- read_sbml(system.file("extdata", "clock.xml", package = "warpbio"))
  start <- ode_solve(clock, 0, outputs = c("mRNA", "[mRNA]"), sensitivities = c("mRNA", "[mRNA]"))
  volume <- start$mRNA / start[["[mRNA]"]]
  expect_equal(c(attr(start, "sensitivities")), c(1, 1 / volume, volume, 1))
})

for (engine in c("compiled", "cuda")) {
  test_that(paste("a sweep has the sensitivities of its sets:", engine), {
    sets <- data.frame(k = seq(0.5, 0.9, length.out = 37), lag = c(NA, rep(0.4, 36)))
    asked <- list(jumping_model(), sets, c(0, 1, 4), sensitivities = c("g", "keep", "k", "lag"))
    expect_warning(found <- do.call(on_engine, c(engine, ode_sweep, asked)), "missing input")
    expected <- suppressWarnings(do.call(on_engine, c("interpreter", ode_sweep, asked)))
    slopes <- attr(found, "sensitivities")
    expect_identical(dim(slopes), c(3L, 4L, 4L, 37L))
    expect_true(all(is.na(slopes[, , , 1])))
    tolerance <- if (engine == "cuda") 1e-5 else 0
    expect_equal(slopes, attr(expected, "sensitivities"), tolerance = tolerance)
    one <- ode_solve(asked[[1]], asked[[3]], sets[9, ], sensitivities = asked$sensitivities)
    expect_equal(slopes[, , , 9], attr(one, "sensitivities"), tolerance = 1e-5)
  })
}

test_that("sensitivities go with summaries and checkpoints", {
  sweep <- function(...) {
    ode_sweep(smooth_model(), data.frame(k = 1:5), 0:3, sensitivities = "k", backend = "cpu", ...)
  }
  all <- attr(sweep(), "sensitivities")
  expect_equal(attr(sweep(summary = "mean"), "sensitivities")[1, , 1, ], colMeans(all)[, 1, ])
  expect_identical(attr(sweep(checkpoint = withr::local_tempdir()), "sensitivities"), all)
  expect_error(sweep(summary = "max"), "not for \"max\"", class = "warpbio_input_error")
  expect_error(sweep(precision = "single"), "double", class = "warpbio_input_error")
  expect_error(ode_solve(smooth_model(), 1, sensitivities = "q"), "`q`, which is not a parameter")
})

test_that("two jumps at one time give a reason, and not a wrong derivative", {
  by_a <- function(code, b) {
    model <- ode_model(c(code, "d/dt(y) <- 1"), c(a = 1, b = b, k = 1), c(x = 0, y = 0))
    attr(ode_solve(model, c(0, 3), sensitivities = c("a", "k"), rtol = 1e-9), "sensitivities")[2]
  }
  steps <- "d/dt(x) <- k * (t > a) + 3 * (t > b)"
  doses <- "d/dt(x) <- -k * x; at(b, x <- x + 2); at(a, x <- x + 1)"
  thresholds <- c("d/dt(x) <- (y > a) + 3 * (y > b)", "d/dt(x) <- 3 * (y > b) + (y > a)")
  for (code in c(steps, doses, thresholds)) expect_warning(by_a(code, 1), "fall at the same time")
  for (code in c(steps, thresholds)) expect_equal(by_a(code, 1 + 1e-9), -1)
  # Rounding decides whether y reaches 1 at the very instant that t does.
  for (code in c("d/dt(x) <- (y > a) + 3 * (t > b)", "d/dt(x) <- (t > a) + 3 * (y > b)")) {
    slope <- suppressWarnings(by_a(code, 1))
    expect_true(is.na(slope) || abs(slope + 1) < 1e-8)
  }
  expect_equal(by_a(doses, 1 + 1e-9), exp(-2), tolerance = 1e-7)
  expect_equal(by_a("d/dt(x) <- (t > a) + (3 * t >= 3 * a)", 1), -2)
  expect_equal(by_a("d/dt(x) <- (y > a) + (y^3 >= a^3)", 1), -2)
})
