# Splits the formulas of mixed_model() into their fixed parts and their random terms.

# `fixed` is a list of formulas. Each of `random` has its `name`; the formula of its `coefficients`;
# the expressions of its `group` and, for rel(), its `relationship` and `with`; and the `formulas`
# that have it.
parse_model <- function(formula) {
  formulas <- if (inherits(formula, "formula")) list(formula) else formula
  two_sided <- function(f) inherits(f, "formula") && length(f) == 3
  if (!is.list(formulas) || length(formulas) == 0 || !all(vapply(formulas, two_sided, NA))) {
    stop_input("formula", "a formula such as `y ~ herd + (1 | id)`, or a list of them", formula)
  }
  random <- list()
  for (k in seq_along(formulas)) {
    parts <- split_random(formulas[[k]][[3]])
    if (has_random_term(parts$fixed)) {
      abort("input", "A random term must be in parentheses and added with `+`: `y ~ x + (1 | id)`.")
    }
    formulas[[k]][[3]] <- if (is.null(parts$fixed)) 1 else parts$fixed
    for (bar in parts$bars) {
      for (term in random_terms(bar, environment(formulas[[k]]))) {
        term$formulas <- union(random[[term$name]]$formulas, k)
        random[[term$name]] <- term
      }
    }
  }
  list(fixed = unname(formulas), random = unname(random))
}

is_call_to <- function(x, names) is.call(x) && is.name(x[[1]]) && as.character(x[[1]]) %in% names

# Within a function such as I(), a bar is the logical one.
has_random_term <- function(x) {
  is_call_to(x, c("|", "||", "rel")) ||
    is_call_to(x, c("(", "+", "-", "*", ":", "/", "^")) &&
      any(vapply(as.list(x)[-1], has_random_term, NA))
}

split_random <- function(x) {
  if (is_call_to(x, "(") && is_call_to(x[[2]], c("|", "||"))) {
    return(list(bars = list(x[[2]])))
  }
  if (!is_call_to(x, c("+", "-")) || length(x) != 3) {
    return(list(fixed = x))
  }
  left <- split_random(x[[2]])
  right <- if (is_call_to(x, "+")) split_random(x[[3]]) else list(fixed = x[[3]])
  if (is.null(right$fixed)) {
    fixed <- left$fixed
  } else {
    fixed <- as.call(c(x[[1]], if (is.null(left$fixed)) 1 else left$fixed, right$fixed))
  }
  list(fixed = fixed, bars = c(left$bars, right$bars))
}

# `a / b` is two terms, as in lme4.
random_terms <- function(bar, env) {
  if (is_call_to(bar, "||")) {
    abort("input", "`||` is not understood. Write `(1 | g) + (0 + x | g)` for independent effects.")
  }
  group <- bar[[3]]
  if (is_call_to(group, "/")) {
    outer <- random_terms(call("|", bar[[2]], group[[2]]), env)
    inner <- call(":", outer[[length(outer)]]$group, group[[3]])
    return(c(outer, random_terms(call("|", bar[[2]], inner), env)))
  }
  term <- list(
    name = paste0("(", deparse1(bar), ")"), group = group, env = env,
    coefficients = stats::as.formula(call("~", bar[[2]]), env)
  )
  if (is_call_to(group, "rel") || is.call(group) && identical(group[[1]], quote(warpbio::rel))) {
    given <- as.list(in_formula(match.call(rel, group)))
    if (is.null(given$id) || is.null(given$x) == is.null(given$inverse)) {
      abort("input", "In ", term$name, ", rel() needs the IDs and either `x` or `inverse`.")
    }
    term$group <- given$id
    term$with <- given$with
    term$is_inverse <- is.null(given$x)
    term$relationship <- if (term$is_inverse) given$inverse else given$x
  }
  list(term)
}

# Evaluates the user's expressions, and gives their errors a class.
in_formula <- function(code) {
  withCallingHandlers(code, error = function(e) {
    if (!inherits(e, "warpbio_error")) {
      abort("input", "In `formula` or `weights`: ", conditionMessage(e), ".")
    }
  })
}
