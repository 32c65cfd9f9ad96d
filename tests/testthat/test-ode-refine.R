# x(1) is the squared distance from the origin.
ball <- ode_model("d/dt(x) <- a^2 + b^2 + c^2", c(a = 0, b = 0, c = 0), c(x = 0))
scan_ball <- function(grid, level = 0.51, ...) {
  ode_refine(ball, grid, level, "final", "x", times = 1, ...)
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("a scan finds every point's side from a few of them:", backend), {
    skip_unless_available(backend)
    grid <- parameter_grid(a = c(-1, 1), b = c(1, -1), c = c(0, 1), n = c(50, 43, 30))
    scan <- scan_ball(grid, backend = backend)
    squares <- unname(rowSums(as.data.frame(grid)^2))
    expect_identical(c(scan$above), squares > 0.51)
    expect_equal(scan$values[scan$solved], squares[scan$solved], tolerance = 1e-12)
    expect_lt(mean(scan$solved), 0.12)
    expect_identical(scan$backend, backend)
    expect_equal(with(as.data.frame(scan), value - a^2 - b^2 - c^2), numeric(sum(scan$solved)))
  })
}

test_that("a thin region is followed from where the coarse scan meets it", {
  stripe <- ode_model("d/dt(x) <- abs(b - 0.37 * a)", c(a = 0, b = 0), c(x = 0))
  grid <- parameter_grid(a = 0:40, b = 0:40)
  scan <- ode_refine(stripe, grid, 1.01, "final", "x", times = 1, spacing = 32)
  expect_identical(c(scan$above), with(as.data.frame(grid), abs(b - 0.37 * a) > 1.01))
})

test_that("an exponent's change of sign is found", {
  linear <- ode_model("d/dt(x) <- (r - 1) * x", c(r = 0), c(x = 0))
  scan <- ode_refine(linear, parameter_grid(r = c(0.01, 10), n = 200, log = TRUE), 0, time = 5)
  expect_identical(c(scan$above), scan$axes$r > 1)
  expect_lt(sum(scan$solved), 32)
  withr::local_pdf(NULL)
  expect_identical(plot(scan), scan)
  expect_true(par("xlog"))
})

test_that("the surface of a ball is closed and lies on the sphere", {
  scan <- scan_ball(parameter_grid(a = c(-1, 1), b = c(-1, 1), c = c(-1, 1), n = 21))
  net <- surface_net(scan$above, scan$values - 0.51)
  expect_lt(max(abs(sqrt(rowSums(((net$vertices - 11) / 10)^2)) - sqrt(0.51))), 0.01)
  # Euler's formula, with two edges for each quadrilateral.
  expect_identical(nrow(net$vertices) - nrow(net$faces), 2L)
  withr::local_pdf(NULL)
  expect_identical(plot(scan, theta = 10, col = "gold"), scan)
})

test_that("a scan resumes from its checkpoint", {
  grid <- parameter_grid(a = c(0, 1), b = c(0, 1), n = 9)
  folder <- withr::local_tempdir()
  scan <- scan_ball(grid, checkpoint = folder)
  expect_identical(suppressMessages(scan_ball(grid, checkpoint = folder)), scan)
  expect_identical(scan, scan_ball(grid))
})

test_that("failed sets give one warning, and bad grids are refused", {
  growth <- ode_model("d/dt(x) <- k * x^2", c(k = 1), c(x = 1))
  expect_warning(
    ode_refine(growth, parameter_grid(k = 0:20 / 9), 2, "final", "x", times = 1),
    "count as not above",
    class = "warpbio_solver_warning"
  )
  expect_error(ode_refine(growth, parameter_grid(k = 1:2), 2, times = 1), "Give `summary`")
  expect_error(scan_ball(data.frame(a = 1:3)), "must be a parameter_grid")
  expect_error(scan_ball(parameter_grid(a = c(1, 3, 2))), "`a` must rise or fall")
  expect_error(scan_ball(parameter_grid(a = 1:3), spacing = 3), "a power of 2")
  expect_error(plot(scan_ball(parameter_grid(a = 1:2, b = 1:2, c = 1:2))), "not crossed")
})

test_that("a warning that only a later round earns is given, and only once", {
  # Only k = 11 to 13, which the first round does not solve, oscillate too fast for these times.
  spring <- ode_model(
    "w <- ifelse(abs(k - 12) < 1.5, 2, ifelse(k < 12, 0.6, 0.3))
     d/dt(x) <- w * y; d/dt(y) <- -w * x", c(k = 0), c(x = 1, y = 0)
  )
  warnings <- capture_warnings(ode_refine(
    spring, parameter_grid(k = c(0, 32), n = 33), 15,
    summary = "period", output = "x", times = 0:100, spacing = 8
  ))
  expect_length(warnings, 1)
  expect_match(warnings, "spans only")
})
