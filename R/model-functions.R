# The functions that a model may call. Each takes a graph_builder() and the nodes of its arguments,
# which are matched as R would match them, and returns a node.
model_functions <- local({
  unary <- function(op) function(.g, x) .g$node(op, x)
  binary <- function(op) function(.g, x, y) .g$node(op, x, y)
  swapped <- function(op) function(.g, x, y) .g$node(op, y, x)
  fold <- function(op) function(.g, x, ...) Reduce(function(a, b) .g$node(op, a, b), c(...), x)
  scaled <- function(g, x, factor) g$node("multiply", x, g$constant(factor))
  shifted <- function(g, x, offset) g$node("add", x, g$constant(offset))

  choice <- function(.g, test, yes, no) .g$node("select", test, yes, no)
  truth <- function(.g, x) choice(.g, x, .g$constant(1), .g$constant(0))
  not <- function(.g, x) choice(.g, x, .g$constant(0), .g$constant(1))
  and <- function(.g, x, y) choice(.g, x, truth(.g, y), .g$constant(0))
  or <- function(.g, x, y) choice(.g, x, .g$constant(1), truth(.g, y))
  round_up <- function(.g, x) .g$node("negate", .g$node("floor", .g$node("negate", x)))
  quotient <- function(.g, x, y) .g$node("floor", .g$node("divide", x, y))
  inverse <- function(g, x) g$node("divide", g$constant(1), x)
  logistic <- function(.g, q) inverse(.g, shifted(.g, .g$node("exp", .g$node("negate", q)), 1))
  log_odds <- function(.g, p) {
    .g$node("log", .g$node("divide", p, .g$node("subtract", .g$constant(1), p)))
  }
  log_factorial <- function(.g, x) .g$node("lgamma", shifted(.g, x, 1))
  log_beta <- function(.g, a, b) {
    parts <- .g$node("add", .g$node("lgamma", a), .g$node("lgamma", b))
    .g$node("subtract", parts, .g$node("lgamma", .g$node("add", a, b)))
  }
  log_choose <- function(.g, n, k) {
    rest <- log_factorial(.g, .g$node("subtract", n, k))
    .g$node("subtract", log_factorial(.g, n), .g$node("add", log_factorial(.g, k), rest))
  }
  standardise <- function(g, x, mean, sd) g$node("divide", g$node("subtract", x, mean), sd)

  same_name <- c(
    "exp", "expm1", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "lgamma", "floor", "sign"
  )
  renamed <- c(abs = "fabs", gamma = "tgamma", is.finite = "is_finite", is.nan = "is_nan")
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
      "%%" = function(.g, x, y) .g$node("subtract", x, .g$node("multiply", quotient(.g, x, y), y)),
      "!=" = function(.g, x, y) not(.g, .g$node("equal", x, y)),
      "!" = not, "&" = and, "&&" = and, "|" = or, "||" = or,
      xor = function(.g, x, y) choice(.g, x, not(.g, y), truth(.g, y)),
      "if" = choice, ifelse = choice,
      as.numeric = function(.g, x) x,
      log = function(.g, x, base = NULL) {
        natural <- .g$node("log", x)
        if (is.null(base)) natural else .g$node("divide", natural, .g$node("log", base))
      },
      atan2 = function(.g, y, x) .g$node("atan2", y, x),
      sinpi = function(.g, x) .g$node("sin", scaled(.g, x, pi)),
      cospi = function(.g, x) .g$node("cos", scaled(.g, x, pi)),
      tanpi = function(.g, x) .g$node("tan", scaled(.g, x, pi)),
      ceiling = round_up,
      trunc = function(.g, x) {
        choice(.g, .g$node("less", x, .g$constant(0)), round_up(.g, x), .g$node("floor", x))
      },
      round = function(.g, x, digits = .g$constant(0)) {
        unit <- .g$node("pow", .g$constant(10), digits)
        .g$node("divide", .g$node("rint", .g$node("multiply", x, unit)), unit)
      },
      digamma = function(.g, x) .g$node("polygamma", x, .g$constant(0)),
      trigamma = function(.g, x) .g$node("polygamma", x, .g$constant(1)),
      factorial = function(.g, x) .g$node("tgamma", shifted(.g, x, 1)),
      lfactorial = log_factorial, lbeta = log_beta, lchoose = log_choose,
      beta = function(.g, a, b) .g$node("exp", log_beta(.g, a, b)),
      choose = function(.g, n, k) .g$node("exp", log_choose(.g, n, k)),
      plogis = logistic, qlogis = log_odds,
      pnorm = function(.g, q, mean = .g$constant(0), sd = .g$constant(1)) {
        scaled(.g, .g$node("erfc", scaled(.g, standardise(.g, q, mean, sd), -sqrt(0.5))), 0.5)
      },
      dnorm = function(.g, x, mean = .g$constant(0), sd = .g$constant(1)) {
        z <- standardise(.g, x, mean, sd)
        bell <- .g$node("exp", scaled(.g, .g$node("multiply", z, z), -0.5))
        .g$node("divide", bell, scaled(.g, sd, sqrt(2 * pi)))
      }
    )
  )
})
