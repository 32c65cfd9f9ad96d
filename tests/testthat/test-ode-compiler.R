# In x and y, on 0.1 to 0.9.
function_calls <- c(
  paste0(c(
    "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos",
    "atan", "sinh", "cosh", "tanh", "asinh", "atanh", "gamma", "lgamma", "digamma", "trigamma",
    "factorial", "lfactorial", "plogis", "qlogis", "pnorm", "dnorm", "sinpi", "cospi"
  ), "(x)"),
  paste0(c("abs", "sign", "floor", "ceiling", "trunc", "round"), "(7.3 * (x - y))"),
  paste0(c("atan2", "pmin", "pmax", "beta", "lbeta"), "(x, y)"),
  "acosh(1 + x)", "digamma(-x)", "x^y", "x^-3", "(-x)^5", "2^x", "x / y", "x %% y", "-x %/% y",
  "log(x, base = y)", "round(x, 2)", "choose(5 + x, 2)", "pnorm(x, sd = y)", "dnorm(x, y, 2)",
  "ifelse(x > y & !(y >= 0.5) | x == y, x, -y)", "xor(x < 0.5, y <= 0.5) + (x != y)",
  "tanpi(x / 3)", "choose(x, 2)", "choose(-x, 33)", "lchoose(3 * x, 5)"
)

function_model <- function() {
  lines <- sprintf("f%d <- %s", seq_along(function_calls), function_calls)
  ode_model(c("d/dt(x) <- 0", "d/dt(y) <- 0", lines), initial = c(x = 0, y = 0))
}

for (engine in c("interpreter", "compiled", "cuda")) {
  test_that(paste("functions have R's values:", engine), {
    sets <- withr::with_seed(1, data.frame(x = runif(37, 0.1, 0.9), y = runif(37, 0.1, 0.9)))
    outputs <- paste0("f", seq_along(function_calls))
    values <- on_engine(
      engine, ode_sweep, function_model(), sets, 0,
      outputs = outputs, method = "euler", step = 1
    )$values
    for (i in seq_along(outputs)) {
      expected <- eval(str2lang(function_calls[i]), sets)
      expect_each_close(values[1, i, ], expected, 1e-13, 1e-15, label = function_calls[i])
    }
  })
}

edge_calls <- c(
  paste0(c(
    "gamma", "lgamma", "digamma", "trigamma", "factorial", "lfactorial", "sinpi", "cospi", "tanpi",
    "round", "trunc", "sign", "plogis", "qlogis"
  ), "(x)"),
  paste0(c("choose", "lchoose", "beta", "lbeta", "round", "log", "pmin", "atan2"), "(x, y)"),
  "choose(x, 3)", "pnorm(x, 1, y)", "dnorm(x, 1, y)", "x %% (y / 4)", "x %/% (y / 4)",
  "x %% (y * Inf)", "x %/% (y * Inf)"
)

for (engine in c("interpreter", "cuda")) {
  test_that(paste("functions have R's values at poles, ties and signs:", engine), {
    sets <- expand.grid(
      x = c(-20.25, -3, -2.5, -1, -0.5, 0, 0.15, 0.25, 0.5, 1, 2, 2.5, 5, 40.5, 60, 1000, 1e9),
      y = c(-1, 0, 1, 1.75, 2, 10, 35, 50)
    )
    outputs <- paste0("f", seq_along(edge_calls))
    model <- ode_model(c("d/dt(z) <- 0", paste(outputs, "<-", edge_calls)), sets[1, ], c(z = 0))
    values <- on_engine(
      engine, ode_sweep, model, sets, 0,
      outputs = outputs, method = "euler", step = 1
    )$values
    for (i in seq_along(outputs)) {
      expected <- suppressWarnings(eval(str2lang(edge_calls[i]), sets))
      exact <- !is.finite(expected) | expected == 0
      expect_identical(values[1, i, exact], expected[exact], label = edge_calls[i])
      # Such an exponential as beta(1e9, 35) has the absolute error of its logarithm.
      expect_each_close(values[1, i, !exact], expected[!exact], 1e-12, 1e-15, label = edge_calls[i])
    }
  })
}

test_that("a binomial coefficient is a whole number, with a slope at its zeros", {
  model <- ode_model("d/dt(x) <- choose(x, 2); w <- choose(n, k)", c(n = 50, k = 25), c(x = 1))
  expect_identical(ode_solve(model, 0, outputs = "w")$w, 126410606437752)
  expect_identical(ode_jacobian(model)[1], 0.5)
})

# One Euler step of length 1 from 0 gives the rates themselves, or NA if either is not finite.
quotient_and_power <- function(engine, a = 1, b = 1, x = 1, y = 1) {
  model <- ode_model(
    "d/dt(a) <- 0; d/dt(x) <- 0; d/dt(q) <- min(a / (b + t), 1e305); d/dt(p) <- min(x^y, 1e305)",
    c(b = 1, y = 1), c(a = 1, x = 1, q = 0, p = 0)
  )
  suppressWarnings(classes = "warpbio_solver_warning", on_engine(
    engine, ode_sweep, model, data.frame(a, b, x, y), 1,
    outputs = c("q", "p"), method = "euler", step = 1
  ))$values[1, , ]
}

for (level in c(available_simd(), "cuda")) {
  test_that(paste("quotients and powers in rates keep their stated accuracy:", level), {
    skip_on_cran()
    withr::local_seed(1)
    withr::local_options(warpbio.simd = if (level != "cuda") level)
    rates <- function(...) quotient_and_power(if (level == "cuda") "cuda" else "compiled", ...)
    wide <- function() 10^(runif(1e4, -1, 1) * c(0.3, 3, 30, 100))
    a <- wide() * c(-1, 1)
    b <- wide()
    y <- runif(1e4, -3, 3)
    found <- rates(a, b, x = b, y)
    expect_lte(max(abs(found["q", ] / (a / b) - 1)), 2^-52)
    expect_lte(max(abs(found["p", ] / b^y - 1) / (1 + abs(y * log(b)))), 5e-16)
    expect_identical(rates(a, a)["q", ], rep(1, 1e4))
    expect_identical(rates(1:999 * 49, 49)["q", ], as.numeric(1:999))

    a <- c(1, 0, 0, 1, 1e300, 1)
    b <- c(0, 0, 3, Inf, 1e-300, -Inf)
    expect_identical(rates(a, b)["q", ], c(1e305, NA, 0, 0, 1e305, 0))
    x <- c(0, 0, 0, -2, -2, 1, 1, 5, 10, 10, 0.5)
    y <- c(2, 0, -1, 3, 0.5, 7.7, Inf, 0, 400, -400, Inf)
    expect_identical(rates(x = x, y = y)["p", ], c(0, 1, 1e305, -8, NA, 1, 1, 1, 1e305, 0, 0))
  })
}

# Richardson's extrapolation of central differences, on R's own evaluation.
difference_jacobian <- function(rates, point) {
  at <- function(j, h) vapply(rates, eval, 0, as.list(replace(point, j, point[j] + h)))
  slope <- function(j, h) (at(j, h) - at(j, -h)) / (2 * h)
  vapply(seq_along(point), function(j) (4 * slope(j, 5e-6) - slope(j, 1e-5)) / 3, at(1, 0))
}

test_that("every function has the right derivative", {
  point <- c(x = 0.37, y = 0.61)
  for (text in c(function_calls, "erf(x)", "erfc(x)")) {
    model <- ode_model(c(paste("d/dt(x) <-", text), "d/dt(y) <- x * y"), initial = point)
    in_r <- sub("erfc(x)", "1 - erf(x)", text, fixed = TRUE)
    in_r <- sub("erf(x)", "(2 * pnorm(x * sqrt(2)) - 1)", in_r, fixed = TRUE)
    expected <- difference_jacobian(list(str2lang(in_r), quote(x * y)), point)
    expect_close(ode_jacobian(model), expected, 1e-8, label = text)
  }
})

random_expression <- function(depth) {
  if (depth == 0) {
    return(sample(list(quote(x), quote(y), quote(z), quote(p), round(runif(1, -2, 2), 1)), 1)[[1]])
  }
  forms <- expression(
    a + b, a - b, a * b, -a, p * a * b / p^2, a / (1 + b^2), sin(a), exp(tanh(a)), log(2 + cos(a)),
    (1 + a^2)^sin(b), sqrt(1 + a^2), max(a, b + 0.05), if (a > 0.03) b else a * b, atan(a)^3
  )
  operands <- list(a = random_expression(depth - 1), b = random_expression(sample(depth, 1) - 1))
  do.call(substitute, list(sample(forms, 1)[[1]], operands))
}

test_that("Jacobians of random expressions match finite differences", {
  withr::local_seed(20)
  for (trial in 1:100) {
    point <- c(x = runif(1, -1, 1), y = runif(1, -1, 1), z = runif(1, -1, 1))
    rates <- replicate(3, random_expression(5), simplify = FALSE)
    lines <- Map(function(x, rate) bquote(d / dt(.(as.name(x))) <- .(rate)), names(point), rates)
    found <- ode_jacobian(ode_model(lines, c(p = 0.7), point))
    rates <- lapply(rates, function(rate) do.call(substitute, list(rate, list(p = 0.7))))
    expected <- difference_jacobian(rates, point)
    expect_lt(max(abs(found - expected) / (1 + abs(expected))), 1e-7)
    expect_equal(unname(attr(found, "rates")), vapply(rates, eval, 0, as.list(point)))
  }
})

test_that("folding keeps infinities and NaN", {
  model <- ode_model("d/dt(x) <- 0; a <- 0 * p; b <- p - p; c <- min(b, 1)", c(p = Inf), c(x = 0))
  expect_identical(unname(unlist(ode_solve(model, 0, outputs = c("a", "b", "c"))[-1])), rep(NaN, 3))
})

test_that("generated code shares, folds and hoists", {
  model <- ode_model(
    c("d/dt(x) <- exp(k) * sin(x) * (2 + 3)", "d/dt(y) <- sin(x) / log(k)"),
    c(k = 2), c(x = 1, y = 1)
  )
  code <- model_code(model, "cpu")
  rates <- sub("(?s).*void rates(.*?)static.*", "\\1", code, perl = TRUE)
  expect_identical(lengths(gregexpr("lanes::sin", rates)), 1L)
  expect_false(grepl("exp|log| / |splat", rates))
  expect_match(rates, "// rate of y")
  expect_match(model_code(model, "cuda"), "__global__")
  expect_output(print(code), "struct Generated")
  expect_error(model_code(model, "fortran"), "`target`")
})

test_that("NVRTC compiles the test models, which needs no GPU", {
  skip_on_cran()
  skip_if_not(backend_info()$cuda_built, "built without CUDA")
  sources <- list(
    model_code(robertson_model(), "cuda"),
    model_code(smooth_model(), "cuda", method = "bulirsch_stoer", precision = "single"),
    model_code(eventful_model(), "cuda", method = "rk4"),
    model_code(function_model(), "cuda", method = "euler", outputs = paste0("f", 1:58)),
    model_code(rossler_model(), "cuda", method = "euler", exponents = 1, precision = "single"),
    model_code(lorenz_model(), "cuda", method = "tsit5", exponents = 3)
  )
  settings <- warpbio:::compute_settings("cpu")
  toolchain <- warpbio:::jit_toolchain()
  compile <- function(code) warpbio:::cpp_nvrtc_compile(settings, code, 80, toolchain)
  for (source in sources) expect_gt(compile(source), 1000)
  expect_gt(warpbio:::cpp_nvrtc_compile(settings, sources[[5]], 990, toolchain), 1000) # as PTX
  expect_error(warpbio:::cpp_nvrtc_compile(settings, sources[[5]], 20, toolchain), "no longer")
  expect_error(compile("not CUDA"), "NVRTC could not build", class = "warpbio_compile_error")
})

test_that("builds are cached by content, across processes if the user opts in", {
  skip_without_compiler()
  folder <- withr::local_tempfile(pattern = "a cache; 'quoted' ")
  withr::local_options(warpbio.cache = folder, warpbio.backend = "cpu")
  withr::local_envvar(MODEL_CACHE = folder)
  decay <- function(k) ode_model("d/dt(x) <- -k * x / 1.234", c(k = k), c(x = 1))
  before <- warpbio:::cpp_model_builds()
  for (k in 1:2) ode_solve(decay(k), k, method = "euler", step = 0.1, compile = TRUE)
  expect_identical(warpbio:::cpp_model_builds(), before + 1L)
  expect_length(list.files(folder), 1)
  printed <- run_in_new_process({
    options(warpbio.cache = Sys.getenv("MODEL_CACHE"), warpbio.backend = "cpu")
    model <- warpbio::ode_model("d/dt(x) <- -k * x / 1.234", c(k = 3), c(x = 1))
    solution <- warpbio::ode_solve(model, 1, method = "euler", step = 1, compile = TRUE)
    cat(warpbio:::cpp_model_builds(), "builds")
  })
  expect_identical(printed, "0 builds")
})

test_that("without a compiler the interpreter runs, unless compiling was asked for", {
  model <- ode_model("d/dt(x) <- -k * x / 4.321", c(k = 4.321), c(x = 1))
  sweep <- function(...) ode_sweep(model, data.frame(x = 1:100), 1, backend = "cpu", ...)
  withr::local_options(warpbio.compiler = "no-such-compiler")
  expect_each_close(sweep()$values, 1:100 * exp(-1), 1e-5)
  expect_error(sweep(compile = TRUE), "No C\\+\\+ compiler", class = "warpbio_compile_error")
  withr::local_options(warpbio.compiler = "false")
  expect_error(sweep(compile = TRUE), "could not build", class = "warpbio_compile_error")
})

test_that("a cache that cannot be written is replaced by the session's", {
  withr::local_options(warpbio.cache = file.path(withr::local_tempfile(lines = "a file"), "models"))
  expect_message(warpbio:::jit_toolchain(), "session only", class = "warpbio_compile_message")
})

test_that("a cached build that is cut short, empty or altered is built again", {
  skip_on_cran()
  skip_without_compiler()
  withr::local_envvar(MODEL_CACHE = folder <- withr::local_tempdir())
  builds <- function() {
    run_in_new_process({
      options(warpbio.cache = Sys.getenv("MODEL_CACHE"), warpbio.backend = "cpu")
      model <- warpbio::ode_model("d/dt(x) <- -x", initial = c(x = 1))
      solution <- warpbio::ode_solve(model, 1, method = "euler", step = 0.5, compile = TRUE)
      cat(warpbio:::cpp_model_builds(), solution$x)
    })
  }
  expect_identical(builds(), "1 0.25")
  path <- list.files(folder, full.names = TRUE)
  whole <- readBin(path, "raw", file.size(path))
  for (damaged in list(whole[1:5000], raw(), replace(whole, 100:4000, as.raw(0)))) {
    writeBin(damaged, path)
    expect_identical(builds(), "1 0.25")
  }
})
