# The ways to run a model. Each compiled model costs a second or two, so tests share the models.
ode_engines <- list(
  interpreter = list(backend = "cpu", compile = FALSE),
  compiled = list(backend = "cpu", compile = TRUE),
  reference = list(backend = "reference"),
  cuda = list(backend = "cuda")
)

# Calls `f` on an engine, or skips the test if this machine lacks it.
on_engine <- function(engine, f, ...) {
  skip_unless_available(ode_engines[[engine]]$backend)
  if (engine == "compiled") skip_without_compiler()
  do.call(f, c(list(...), ode_engines[[engine]]), quote = TRUE)
}

skip_without_compiler <- function() {
  testthat::skip_if(length(warpbio:::jit_toolchain()$compiler) == 0, "no C++ compiler")
}

rossler_model <- function() {
  ode_model(
    c("d/dt(x) <- -y - z", "d/dt(y) <- x + a * y", "d/dt(z) <- b + z * (x - c)"),
    parameters = c(a = 0.2, b = 0.2, c = 5.7), initial = c(x = -9, y = 0, z = 0)
  )
}

lorenz_model <- function() {
  ode_model(
    c("d/dt(x) <- sigma * (y - x)", "d/dt(y) <- x * (rho - z) - y", "d/dt(z) <- x * y - beta * z"),
    parameters = c(sigma = 10, rho = 28, beta = 8 / 3), initial = c(x = 1, y = 1, z = 1)
  )
}

robertson_model <- function() {
  ode_model(
    c(
      "d/dt(a) <- -k1 * a + k3 * b * c", "d/dt(b) <- k1 * a - k2 * b^2 - k3 * b * c",
      "d/dt(c) <- k2 * b^2"
    ),
    parameters = c(k1 = 0.04, k2 = 3e7, k3 = 1e4), initial = c(a = 1, b = 0, c = 0)
  )
}

# At time 1e5, on which CVODE and Radau agree at a relative tolerance of 1e-12.
robertson_final <- c(1.786592114e-2, 7.27475147e-8, 0.9821340061)

# Nonlinear and time-dependent, with the solution x = 1 / (1 + k t^2), y = exp(sin(t)).
smooth_model <- function() {
  ode_model(
    c("d/dt(x) <- -2 * k * t * x^2", "d/dt(y) <- cos(t) * y^2 * x * (1 + k * t^2) / exp(sin(t))"),
    parameters = c(k = 1), initial = c(x = 1, y = 1)
  )
}

smooth_solution <- function(t, k = 1) cbind(1 / (1 + k * t^2), exp(sin(t)))

# Every kind of switch and event, in independent equations with closed forms.
eventful_model <- function() {
  ode_model("
    d/dt(height) <- speed
    d/dt(speed) <- -2
    when(height < 0, { speed <- -speed; bounces <- bounces + 1 })
    d/dt(drug) <- -k * drug
    at(c(0, lag), drug <- drug + 1)
    at(1, every = 2, until = 5, doses <- doses + 1)
    d/dt(window) <- if (t > lag && t < lag + 1e-3) 1000 else 0
    d/dt(stairs) <- floor(t * k)
    d/dt(peaks) <- sin(3 * t) > 0.999
    when(t == 2.5 * k, stamp <- t)
    when(drug < 0.5, delay = lag, echo <- echo + 1)
    height(0) <- k^2
  ", c(k = 1, lag = 0.3, bounces = 0, doses = 0, stamp = 0, echo = 0),
    initial = c(speed = 0, drug = 0, window = 0, stairs = 0, peaks = 0)
  )
}

# A ring of `n` species with binding between distant ones: stiff, sparse, and it conserves mass.
network_model <- function(n) {
  i <- seq_len(n)
  after <- i %% n + 1
  partner <- (7 * i) %% n + 1
  before <- match(i, after)
  ode_model(
    c(
      sprintf("v%d <- k * %g * x%d * x%d / (1 + x%d)", i, 10^(i %% 5 - 1), i, partner, i),
      sprintf("d/dt(x%d) <- v%d - v%d + 0.1 * (x%d - x%d)", i, before, i, after, i)
    ),
    parameters = c(k = 1), initial = stats::setNames(1 + sin(i) / 2, paste0("x", i))
  )
}
