# The functions that a model may call. Each takes a graph_builder() and the nodes of its arguments,
# which are matched as R would match them, and returns a node.
model_functions <- local({
  unary <- function(op) function(.g, x) .g$node(op, x)
  binary <- function(op) function(.g, x, y) .g$node(op, x, y)
  swapped <- function(op) function(.g, x, y) .g$node(op, y, x)
  fold <- function(op) function(.g, x, ...) Reduce(function(a, b) .g$node(op, a, b), c(...), x)
  shifted <- function(g, x, offset) g$node("add", x, g$constant(offset))

  choice <- function(.g, test, yes, no) .g$node("select", test, yes, no)
  truth <- function(.g, x) choice(.g, x, .g$constant(1), .g$constant(0))
  not <- function(.g, x) choice(.g, x, .g$constant(0), .g$constant(1))
  and <- function(.g, x, y) choice(.g, x, truth(.g, y), .g$constant(0))
  or <- function(.g, x, y) choice(.g, x, .g$constant(1), truth(.g, y))
  round_up <- function(.g, x) .g$node("negate", .g$node("floor", .g$node("negate", x)))
  inverse <- function(g, x) g$node("divide", g$constant(1), x)
  logistic <- function(.g, q) inverse(.g, shifted(.g, .g$node("exp", .g$node("negate", q)), 1))
  log_odds <- function(.g, p) {
    .g$node("log", .g$node("divide", p, .g$node("subtract", .g$constant(1), p)))
  }
  # The node of a formula in these same functions, with `...` as the nodes of its variables.
  expand <- function(g, formula, ...) translate_expression(formula, model_scope(g, list(...)))
  # Below, `ifelse(x, a, b)` tests for 0. Unlike a comparison, that adds no switch to locate.
  gamma <- function(.g, x) choice(.g, x, .g$node("tgamma", x), .g$constant(NaN))
  quotient <- function(.g, x, y) {
    expand(.g, quote(floor(x / ifelse(is.finite(y), y, max(min(y, 1e150), -1e150)))), x = x, y = y)
  }
  remainder <- function(.g, x, y) {
    expand(.g, quote(x - ifelse(q, q * y, 0)), x = x, y = y, q = quotient(.g, x, y))
  }
  logarithm <- function(.g, x, base = NULL) {
    if (is.null(base)) {
      return(.g$node("log", x))
    }
    formula <- quote(ifelse(b - 10, ifelse(b - 2, log(x) / log(b), log2(x)), log10(x)))
    expand(.g, formula, x = x, b = base)
  }
  # As in R 4, the nearer of the two candidates as doubles, or the even one in a tie.
  round_to <- function(.g, x, digits = NULL) {
    if (is.null(digits)) {
      return(.g$node("rint", x))
    }
    unit <- expand(.g, quote(10^floor(digits + 0.5)), digits = digits)
    count <- expand(.g, quote(floor(x * unit)), x = x, unit = unit)
    rounded <- expand(
      .g, quote(ifelse(ifelse(count %% 2, x - down < up - x, x - down <= up - x), down, up)),
      x = x, count = count, down = .g$node("divide", count, unit),
      up = .g$node("divide", shifted(.g, count, 1), unit)
    )
    formula <- quote(ifelse(digits, ifelse(is.finite(x * unit), rounded, x), round(x)))
    expand(.g, formula, x = x, digits = digits, unit = unit, rounded = rounded)
  }
  binomial <- function(op) function(.g, n, k) .g$node(op, n, .g$node("rint", k))
  # An SD of 0 gives a point mass, and a negative one NaN.
  normal <- function(formula) {
    function(g, x, mean, sd) {
      sd <- expand(g, quote(ifelse(is.nan(sqrt(sd)), NaN, sd)), sd = sd)
      offset <- g$node("subtract", x, mean)
      expand(g, formula, offset = offset, sd = sd, z = g$node("divide", offset, sd))
    }
  }
  normal_cdf <- normal(quote(erfc(ifelse(sd, z, ifelse(offset, z, Inf)) * -sqrt(0.5)) * 0.5))
  normal_density <-
    normal(quote(ifelse(sd, exp(z * z * -0.5) / (sd * sqrt(2 * pi)), ifelse(offset, 0, Inf))))

  same_name <- c(
    "exp", "expm1", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "lgamma", "floor", "sign",
    "sinpi", "cospi"
  )
  renamed <- c(abs = "fabs", is.finite = "is_finite", is.nan = "is_nan")
  operators <- c(
    "*" = "multiply", "/" = "divide", "^" = "pow", "<" = "less", "<=" = "less_equal", "==" = "equal"
  )
  c(
    lapply(c(stats::setNames(same_name, same_name), renamed), unary),
    lapply(operators, binary),
    lapply(c(">" = "less", ">=" = "less_equal"), swapped),
    lapply(c(min = "minimum", pmin = "minimum", max = "maximum", pmax = "maximum"), fold),
    lapply(c(sum = "add", prod = "multiply"), fold),
    list(
      "(" = function(.g, x) x,
      "+" = function(.g, x, y = NULL) if (is.null(y)) x else .g$node("add", x, y),
      "-" = function(.g, x, y = NULL) {
        if (is.null(y)) .g$node("negate", x) else .g$node("subtract", x, y)
      },
      "%/%" = quotient,
      "%%" = remainder,
      "!=" = function(.g, x, y) not(.g, .g$node("equal", x, y)),
      "!" = not, "&" = and, "&&" = and, "|" = or, "||" = or,
      xor = function(.g, x, y) choice(.g, x, not(.g, y), truth(.g, y)),
      "if" = choice, ifelse = choice,
      as.numeric = function(.g, x) x,
      log = logarithm,
      atan2 = function(.g, y, x) .g$node("atan2", y, x),
      tanpi = function(.g, x) expand(.g, quote(ifelse(cospi(x), sinpi(x) / cospi(x), NaN)), x = x),
      ceiling = round_up,
      trunc = function(.g, x) {
        choice(.g, .g$node("less", x, .g$constant(0)), round_up(.g, x), .g$node("floor", x))
      },
      round = round_to,
      digamma = function(.g, x) .g$node("polygamma", x, .g$constant(0)),
      trigamma = function(.g, x) .g$node("polygamma", x, .g$constant(1)),
      gamma = gamma,
      factorial = function(.g, x) gamma(.g, shifted(.g, x, 1)),
      lfactorial = function(.g, x) .g$node("lgamma", shifted(.g, x, 1)),
      lbeta = function(.g, a, b) .g$node("lbeta", a, b),
      beta = function(.g, a, b) .g$node("exp", .g$node("lbeta", a, b)),
      lchoose = binomial("lchoose"), choose = binomial("choose"),
      plogis = logistic, qlogis = log_odds,
      pnorm = function(.g, q, mean = .g$constant(0), sd = .g$constant(1)) {
        normal_cdf(.g, q, mean, sd)
      },
      dnorm = function(.g, x, mean = .g$constant(0), sd = .g$constant(1)) {
        normal_density(.g, x, mean, sd)
      }
    )
  )
})
