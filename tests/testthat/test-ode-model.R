# nolint start: infix_spaces_linter.
test_that("a block, its text and its quotation make the same model", {
  written <- ode_model({
    d/dt(x) <- -y - z
    d/dt(y) <- x + a * y
    d/dt(z) <- b + z * (x - c)
  }, parameters = c(a = 0.2, b = 0.2, c = 5.7), initial = c(x = -9, y = 0, z = 0))
  expect_identical(written, rossler_model())
  block <- quote(d/dt(x) <- -x)
  expect_identical(ode_model(block, initial = c(x = 1)), ode_model(d/dt(x) <- -x, NULL, c(x = 1)))
  expect_identical(coef(written), c(a = 0.2, b = 0.2, c = 5.7))
  expect_output(print(written), "3 states, 3 parameters.*x = -9")
})

test_that("start values may be written in any of R's ways", {
  x_at_start <- function(model) ode_solve(model, 0, c(a = 5))$x
  outside <- 3
  expect_identical(x_at_start(ode_model(d/dt(x) <- 0, c(a = 1), c(x = 2 * a))), 10)
  expect_identical(x_at_start(ode_model(d/dt(x) <- 0, c(a = 1), list(x = ~ 2 * a))), 10)
  expect_identical(x_at_start(ode_model(d/dt(x) <- 0, c(a = 1), list(x = quote(2 * a)))), 10)
  expect_identical(x_at_start(ode_model(d/dt(x) <- 0, c(a = 1), c(x = "2 * a"))), 10)
  expect_identical(x_at_start(ode_model(d/dt(x) <- 0, c(a = 1), c(x = 2 * outside))), 6)
})
# nolint end

test_that("lines run from top to bottom, with branches", {
  model <- ode_model("
    r <- 1
    if (k > 2) { r <- r + 1; d/dt(x) <- r } else if (k > 1) d/dt(x) <- 5 else d/dt(x) <- r
    r <- 10 * r
  ", c(k = 0), c(x = 0))
  values <- ode_sweep(model, data.frame(k = 1:3), 1, outputs = c("x", "r"))$values
  expect_equal(as.vector(values), c(1, 10, 5, 10, 2, 20))
})

awkward_model <- function() {
  names <- c("int", "gamma", "x.1", "y", "out", "time", "pi", "*/ #error \\", "a\nb", "\u03b1")
  quoted <- vapply(names, function(name) deparse(as.name(name), backtick = TRUE), "")
  ode_model(
    sprintf("d/dt(%s) <- -double * gamma(2) * %s", quoted, quoted), c(double = 1),
    stats::setNames(seq_along(names), names)
  )
}

for (engine in names(ode_engines)) {
  test_that(paste("any name will do:", engine), {
    skip_if_not(l10n_info()$`UTF-8`)
    solution <- on_engine(engine, ode_solve, awkward_model(), 1, method = "rk4", step = 0.01)
    expect_identical(names(solution)[c(2, 10, 11)], c("int", "a\nb", "\u03b1"))
    expect_each_close(unlist(solution[-1]), 1:10 * exp(-1), 1e-9)
  })
}

test_that("a mistake is an error that quotes its line", {
  refused <- function(lines, pattern, initial = c(x = 1)) {
    expect_error(ode_model(lines, c(k = 1), initial), pattern, class = "warpbio_model_error")
  }
  refused("d/dt(x) <- -kk * x", "`kk` is not a state.*\nIn: d/dt\\(x\\) <- -kk \\* x")
  refused("d/dt(x) <- system(x)", "function `system`.*\nIn: d/dt\\(x\\) <- system\\(x\\)")
  refused("d/dt(x) <- x[1]", "function `\\[`")
  refused("d/dt(x) <- exp(x, 2)", "`exp` has the wrong arguments")
  refused("d/dt(x) <- max(x, na.rm = TRUE)", "`max` has the wrong arguments")
  refused("d/dt(x) <- ifelse(x, , 1)", "An argument is missing")
  refused("d/dt(x) <- 'a'", "is not a number")
  refused("d/dt(x) <- if (k) 1", "needs an `else`")
  refused(c("d/dt(x) <- v", "v <- 1"), "`v` is not .* defined above")
  refused(c("if (k) v <- 1", "d/dt(x) <- v"), "every branch")
  refused("if (k) d/dt(x) <- 1", "every branch")
  refused(c("d/dt(x) <- 1", "d/dt(x) <- 2"), "given twice")
  refused(c("d/dt(x) <- 1", "k <- 2"), "cannot be assigned to")
  refused(c("d/dt(x) <- 1", "for (i in 1:2) 1"), "must be an assignment")
  refused(c("d/dt(x) <- 1", "at(1, v <- 2)"), "`v` is neither")
  refused(c("d/dt(x) <- 1", "when(x > 1)"), "`when` takes")
  refused("v <- 1", "no equation")
  refused("d/dt(x) <- ", "do not parse")
  refused("d/dt(k) <- 1", "both a state and a parameter")
  refused("d/dt(t) <- 1", "`t` is time")
  refused("d/dt(x) <- 1", "has none", initial = NULL)
  refused("d/dt(x) <- 1; x(0) <- 2", "has both")
  refused("d/dt(x) <- 1", "`y` has a start value", initial = c(x = 1, y = 2))
  refused("d/dt(x) <- 1; x(0) <- x + 1", "`x` depends on itself", initial = NULL)
  deep <- Reduce(function(inner, i) call("sin", inner), 1:500, quote(x))
  refused(call("<-", quote(d / dt(x)), deep), "levels deep")
})

test_that("a sum may have thousands of terms", {
  total <- Reduce(function(sum, i) call("+", sum, call("*", i, quote(x))), 2:3000, quote(x))
  model <- ode_model(call("<-", quote(d / dt(x)), total), initial = c(x = 1))
  expect_equal(as.vector(ode_jacobian(model)), sum(1:3000))
})

test_that("a saved model works in another process", {
  path <- withr::local_tempfile(fileext = ".rds")
  saveRDS(eventful_model(), path)
  withr::local_envvar(SAVED_MODEL = path)
  printed <- run_in_new_process(
    cat(sprintf("%a", warpbio::ode_solve(readRDS(Sys.getenv("SAVED_MODEL")), 5)$drug))
  )
  expect_identical(printed, sprintf("%a", ode_solve(eventful_model(), 5)$drug))
})

test_that("a damaged or newer model is refused", {
  damaged <- function(part, field, value) {
    model <- rossler_model()
    model[[part]][[field]] <- value
    expect_error(ode_solve(model, 0:1), "damaged", class = "warpbio_input_error")
  }
  graph <- rossler_model()$graph
  damaged("graph", "a", rev(graph$a))
  damaged("graph", "op", rep("system", length(graph$op)))
  damaged("graph", "value", graph$value + 100)
  damaged("states", "rate", c(1L, NA, 1000000L))
  damaged("states", "start", 1L)
  damaged("parameters", "start", NULL)
  newer <- rossler_model()
  newer$format_version <- 99L
  expect_error(ode_solve(newer, 0:1), "format version 99")
})
