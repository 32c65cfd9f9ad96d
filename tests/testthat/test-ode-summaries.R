summaries_of <- function(model, sets, times, summary, backend, ...) {
  drop(ode_sweep(model, sets, times, summary = summary, backend = backend, ...)$values)
}

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("the area and the time of the peak are those of the values:", backend), {
    skip_unless_available(backend)
    model <- ode_model(
      "d/dt(gut) <- -ka * gut; d/dt(blood) <- ka * gut - 0.2 * blood", c(ka = 1),
      c(gut = 100, blood = 0)
    )
    # The fastest sets turn stiff, and move to another lane.
    sets <- data.frame(ka = 10^seq(-0.5, 4, length.out = 37))
    times <- c(0, 0.1 * 1.2^(0:30))
    values <- ode_sweep(model, sets, times, backend = backend)$values
    found <- summaries_of(model, sets, times, c("peak_time", "auc", "max", "period"), backend)
    trapezoids <- function(y) sum(diff(times) * (y[-1] + y[-length(y)]) / 2)
    expect_lt(max(abs(found["auc", , ] / apply(values, 2:3, trapezoids) - 1)), 1e-12)
    expect_identical(c(found["peak_time", , ]), times[apply(values, 2:3, which.max)])
    expect_identical(c(found["period", , ]), rep(NA_real_, 74))
  })

  test_that(paste("the period is found, whatever the wave's shape and size:", backend), {
    skip_unless_available(backend)
    spring <- ode_model(
      "d/dt(x) <- w * y - d * x; d/dt(y) <- -w * x - d * y", c(w = 1, d = 0), c(x = 1, y = 0.3)
    )
    sets <- data.frame(w = seq(0.6, 3, length.out = 21), d = c(0, 0.02, 0.05))
    times <- seq(0, 60, by = 0.1)
    # The last has two humps in each cycle.
    waves <- c("x", "1000 + x", "x + 2 * x * y / sqrt(x^2 + y^2)")
    found <- summaries_of(spring, sets, times, "period", backend, outputs = waves, rtol = 1e-9)
    expect_lt(max(abs(t(found) * sets$w / (2 * pi) - 1)), 1e-3)
    tiny <- summaries_of(spring, sets, times, "period", backend, initial = c(x = 1e-12, y = 0))
    expect_lt(max(abs(t(tiny) * sets$w / (2 * pi) - 1)), 1e-3)
  })
}

test_that("times that are too coarse for a period give a warning", {
  spring <- ode_model("d/dt(x) <- w * y; d/dt(y) <- -w * x", c(w = 1), c(x = 1, y = 0))
  periods <- function(w) ode_sweep(spring, data.frame(w), 0:100, summary = "period")
  expect_warning(periods(c(0.5, 2)), "spans only 3.1 steps", class = "warpbio_input_warning")
  expect_silent(periods(c(0, 0.5)))
  expect_silent(periods(0))
})

test_that("a limit cycle has its published period, and a steady state has none", {
  van_der_pol <- ode_model(
    "d/dt(x) <- y; d/dt(y) <- mu * (1 - x^2) * y - x", c(mu = 1), c(x = 0.5, y = 0)
  )
  sets <- data.frame(mu = c(1, 10, -1))
  found <- summaries_of(van_der_pol, sets, seq(200, 400, by = 0.05), "period", "cpu", start = 0)
  # Urabe (1967), Nonlinear Autonomous Oscillations.
  expect_equal(found["x", ], c(6.6633, 19.078, NA), tolerance = 1e-4)
})
