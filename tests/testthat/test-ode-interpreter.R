expect_same_bits <- function(f, ..., label = "interpreted") {
  run <- function(compile) f(..., compile = compile, backend = "cpu")
  testthat::expect_identical(run(FALSE), run(TRUE), label = label)
}

hill_model <- function() {
  ode_model(
    c("d/dt(x) <- k / (1 + y^h) - x + 0.1 * sin(t)", "d/dt(y) <- exp(-x) * x - tanh(y) / 3"),
    c(k = 2, h = 2.5), c(x = 1, y = 1)
  )
}

for (level in setdiff(available_simd(), "avx512_popcnt")) {
  test_that(paste("the interpreter gives the compiled kernel's bits:", level), {
    skip_on_cran()
    skip_without_compiler()
    withr::local_options(warpbio.simd = level)
    expect_same_bits(ode_sweep, robertson_model(), data.frame(k3 = 10^(10:46 / 10)), 10^(-2:5))
    expect_same_bits(ode_sweep, hill_model(), data.frame(h = 1:19 / 4), 0:9, method = "tsit5")
    expect_same_bits(
      ode_lyapunov, rossler_model(), data.frame(c = 30:66 / 10), 20,
      method = "euler", step = 0.01, precision = "single"
    )
  })
}

test_that("so it does for events, large systems, tangents and every other method", {
  skip_on_cran()
  skip_without_compiler()
  expect_same_bits(ode_sweep, eventful_model(), data.frame(k = 10:20 / 10), 0:7)
  expect_same_bits(ode_sweep, network_model(40), data.frame(k = 1:9), 0:2, method = "rosenbrock")
  expect_same_bits(ode_lyapunov, lorenz_model(), data.frame(rho = 20:30), 30, exponents = 3)
  sets <- data.frame(k = 1:11 / 4)
  expect_same_bits(ode_sweep, smooth_model(), sets, 0:3, method = "bulirsch_stoer")
  expect_same_bits(ode_sweep, smooth_model(), sets, 0:3 / 3, method = "rk4", step = 0.1)
  expect_same_bits(ode_sweep, smooth_model(), sets, 0:2, precision = "single")
})

test_that("so it does for PK models", {
  skip_on_cran()
  skip_without_compiler()
  fit <- function(model, compile, backend) {
    withr::local_options(warpbio.pk_interpreted = if (compile) 0 else Inf)
    pk_objective(model, theophylline_data(), 64, seed = 1, backend = backend)
  }
  closed <- pk_test_model(
    "a <- 0.7; eta.ka ~ 0.6; eta.cl ~ 0.3",
    "ka <- exp(0.45 + eta.ka); cl <- exp(1 + eta.cl); v <- 31; linCmt() ~ add(a)"
  )
  for (model in list(theophylline_model(), closed)) expect_same_bits(fit, model)
})

builds_during <- function(code) {
  before <- warpbio:::cpp_model_builds()
  force(code)
  warpbio:::cpp_model_builds() - before
}

# A model that no other test has built, and a job whose compiling saves `share` of the build's time.
decay_sweep <- function(rate, share) {
  model <- ode_model(sprintf("d/dt(x) <- -x * %g", rate), initial = c(x = 1))
  found <- ode_sweep(
    model, data.frame(x = 1:2), 1 / rate,
    method = "euler", step = 1 / (rate * round(9e6 * share)), backend = "cpu"
  )
  expect_each_close(found$values, 1:2 * exp(-1), 1e-4)
}

test_that("a model is compiled when one call repays that, or several together", {
  skip_on_cran()
  skip_without_compiler()
  expect_identical(builds_during(decay_sweep(1.01, 2)), 1L)
  builds <- vapply(1:8, function(i) builds_during(decay_sweep(1.02, 0.25)), 0L)
  expect_identical(builds[1], 0L)
  expect_identical(sum(builds), 1L)
  expect_identical(builds_during(ode_sweep(network_model(11), data.frame(k = 1:200), 1)), 0L)
})

test_that("a missing or failing compiler, or a build that cannot be loaded, costs only speed", {
  skip_on_cran()
  expect_interpreted <- function(compiler, rate, reason) {
    withr::local_options(warpbio.compiler = compiler)
    pattern <- paste0("interpreted.*", reason)
    expect_message(decay_sweep(rate, 1.5), pattern, class = "warpbio_compile_message")
    expect_silent(decay_sweep(rate, 0.01))
  }
  expect_interpreted("not-installed", 1.03, "No C\\+\\+ compiler")
  expect_interpreted("false", 1.04, "could not build")
  # The loader refuses this build as it does any on a noexec mount.
  writes_text <- 'while [ "$1" != -o ]; do shift; done; echo text >"$2"'
  expect_interpreted(c("sh", "-c", writes_text, "sh"), 1.05, "noexec")
})

test_that("a PK fit counts all its iterations towards a build", {
  skip_on_cran()
  skip_without_compiler()
  model <- pk_test_model(
    "a <- 0.7; eta.ka ~ 0.6", "ka <- exp(0.4321 + eta.ka); cl <- 2.7; v <- 31", oral_equations,
    "cp ~ add(a)"
  )
  # The build comes first, so a fit that is refused at once shows whether it would be compiled.
  data <- transform(theophylline_data(), DV = DV + 1e300)
  builds <- function(f, samples) {
    builds_during(try(f(model, data, samples, seed = 1, backend = "cpu", threads = 1), TRUE))
  }
  expect_identical(builds(pk_fit, 256), 0L)
  expect_identical(builds(pk_fit, 2^18), 1L)
})
