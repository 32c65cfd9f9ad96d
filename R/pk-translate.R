# Turns the `model({...})` block of an nlmixr2 model into a graph. Its parameters are the thetas,
# the etas, an infusion rate for each compartment, and the covariates.

# rxode2's functions beyond those of R.
pk_functions <- function() {
  width <- function(g, low, high) g$node("subtract", high, low)
  stretched <- function(cdf) {
    function(.g, x, low = .g$constant(0), high = .g$constant(1)) {
      .g$node("add", low, .g$node("multiply", width(.g, low, high), cdf(.g, x)))
    }
  }
  c(model_functions, list(
    expit = stretched(model_functions$plogis), probitInv = stretched(model_functions$pnorm),
    logit = function(.g, x, low = .g$constant(0), high = .g$constant(1)) {
      .g$node("log", .g$node("divide", width(.g, low, x), width(.g, x, high)))
    },
    phi = model_functions$pnorm, pow = model_functions[["^"]], ceil = model_functions$ceiling,
    gammafn = model_functions$gamma, lgammafn = model_functions$lgamma
  ))
}

# The names that a model may use for each term of a dose, in the order in which it stores them.
dose_terms <- list(fraction = c("f", "F"), lag = c("alag", "lag"), rate = "rate", duration = "dur")

# Every call in `expr`, outermost first.
all_calls <- function(expr) {
  found <- list()
  level <- list(expr)
  while (length(level <- Filter(is.call, level)) > 0) {
    found <- c(found, level)
    level <- unlist(lapply(level, function(call) as.list(call)[-1]), recursive = FALSE)
  }
  found
}

# In the order of their first `cmt()` or equation; those of linCmt() come before the others.
find_compartments <- function(block, layout) {
  equations <- find_states(block)
  clash <- intersect(equations, layout$compartments)
  if (length(clash) > 0) {
    abort("model", "`", clash[1], "` belongs to `linCmt()`, but has an equation.")
  }
  declared <- unlist(lapply(block_statements(block), function(line) {
    if (call_name(line) == "cmt") sole_name(line) else find_states(line)
  }))
  # Those after the last equation's name endpoints. One before it would hold a number.
  declared <- setdiff(declared, layout$compartments)
  idle <- setdiff(utils::head(declared, length(equations)), equations)
  if (length(idle) > 0) abort("model", "`cmt(", idle[1], ")` has no equation.")
  c(character(), layout$compartments, intersect(declared, equations))
}

pk_scope <- function(block, ini, compartments, layout, assigned) {
  g <- graph_builder()
  effects <- c(ini$thetas$name, ini$etas$name)
  clash <- intersect(c(effects, ini$silent), compartments)
  if (length(clash) > 0) abort("model", "`", clash[1], "` is both a compartment and a parameter.")
  inputs <- function(source, names) {
    stats::setNames(lapply(seq_along(names), function(i) g$input(source, i)), names)
  }
  zeros <- stats::setNames(lapply(ini$silent, function(name) g$constant(0)), ini$silent)
  covariate <- function(name) {
    if (name %in% assigned || name == "pi" || grepl("[()]", name)) {
      return(NULL)
    }
    if (name == "t" || fold_case(name) == "time") {
      return(g$input("time"))
    }
    scope$covariates <- union(scope$covariates, name)
    g$input("parameter", length(effects) + length(compartments) + match(name, scope$covariates))
  }
  concentration <- function(.g) translate_expression(bquote(central / .(layout$volume)), scope)
  ignore <- function(call, scope) NULL
  refuse <- function(call, scope) stop_model(scope, "`", call_name(call), "` is not supported.")
  known <- list("~" = translate_tilde, cmt = ignore, param = ignore, params = ignore)
  others <- setdiff(vapply(block_statements(block), call_name, ""), c(names(known), ""))
  scope <- model_scope(
    g, c(inputs("parameter", effects), inputs("state", compartments), zeros), unlist(dose_terms),
    c(pk_functions(), linCmt = concentration),
    c(known, stats::setNames(rep(list(refuse), length(others)), others)), covariate
  )
  scope$covariates <- character()
  scope$endpoints <- list()
  scope
}

# For each compartment the node of `f(x)`, `x(0)` or the like, or NA.
compartment_terms <- function(scope, compartments, formats) {
  vapply(compartments, USE.NAMES = FALSE, FUN.VALUE = 0L, function(name) {
    keys <- intersect(sprintf(formats, name), scope$assigned)
    if (length(keys) > 1) abort("model", "`", keys[1], "` is given twice.")
    if (length(keys) == 0) NA_integer_ else translate_name(keys, scope)
  })
}

check_compartment_targets <- function(scope, compartments) {
  keys <- grep("^[^/]+[(].+[)]$", scope$assigned, value = TRUE)
  named <- ifelse(endsWith(keys, "(0)"), sub("[(].*", "", keys), gsub(".*[(]|[)]", "", keys))
  stray <- keys[!named %in% compartments]
  if (length(stray) > 0) abort("model", "`", stray[1], "` is not about a compartment.")
}

# The ODE model and the nodes of it that the kernel needs, with the names that go with them.
translate_pk <- function(block, ini) {
  calls <- all_calls(block)
  targets <- lapply(Filter(is_assignment, calls), `[[`, 2)
  assigned <- as.character(Filter(is.name, targets))
  layout <- if ("linCmt" %in% vapply(calls, call_name, "")) {
    linear_layout(unique(c(assigned, ini$thetas$name, all.vars(block))))
  }
  compartments <- find_compartments(block, layout)
  scope <- pk_scope(block, ini, compartments, layout, assigned)
  g <- scope$builder
  translate_block(block, scope)
  if (length(scope$endpoints) == 0) {
    abort("model", "The model has no endpoint, as `cp ~ add(a)` is.")
  }
  if (!is.null(layout)) translate_block(linear_equations(layout), scope)
  check_compartment_targets(scope, compartments)

  effects <- c(ini$thetas$name, ini$etas$name)
  infusions <- vapply(seq_along(compartments), function(i) {
    g$input("parameter", length(effects) + i)
  }, 0L)
  or_else <- function(nodes, value) replace(nodes, is.na(nodes), g$constant(value))
  doses <- lapply(dose_terms, function(x) compartment_terms(scope, compartments, paste0(x, "(%s)")))
  rates <- compartment_terms(scope, compartments, "d/dt(%s)")
  nodes <- list(
    initial = or_else(compartment_terms(scope, compartments, "%s(0)"), 0),
    dosing = unlist(Map(or_else, doses, c(1, 0, 0, 0)), use.names = FALSE),
    measures = unlist(lapply(scope$endpoints, `[[`, "nodes"), use.names = FALSE),
    propagate = integer()
  )
  if (identical(compartments, layout$compartments)) {
    constants <- c(layout$ka, layout$k10, layout$to, layout$from)
    constants <- vapply(constants, translate_expression, 0L, scope)
    if (!any(varying_nodes(g$graph())[constants])) {
      nodes$propagate <- linear_solution(layout, infusions, scope)
    }
  }
  rates <- vapply(seq_along(rates), function(i) g$node("add", rates[i], infusions[i]), 0L)
  zero <- g$constant(0)
  parameters <- c(effects, character(length(compartments)), scope$covariates)
  outputs <- unlist(nodes, use.names = FALSE)
  ode <- new_ode_model(list(
    graph = g$graph(), parameters = list(name = parameters, start = rep(zero, length(parameters))),
    states = list(
      name = compartments, start = rep(zero, length(rates)), rate = rates,
      tolerance_scale = rep(NA_integer_, length(rates))
    ),
    outputs = list(
      name = rep(names(nodes), lengths(nodes)), value = outputs,
      by_default = logical(length(outputs))
    ),
    events = list(), reduce_conserved = FALSE
  ))
  field <- function(name) unlist(lapply(scope$endpoints, `[[`, name), use.names = FALSE)
  list(
    ode = ode, compartments = compartments, covariates = scope$covariates,
    modelled = lapply(doses, Negate(is.na)), sds = field("sds"),
    endpoints = data.frame(
      name = names(scope$endpoints), kind = field("kind"), low = field("low"), high = field("high")
    )
  )
}

# The nodes of one part of a model: "initial", "dosing", "measures" or "propagate".
pk_nodes <- function(model, part) model$ode$outputs$value[model$ode$outputs$name == part]

# For each term of a dose, a node for each compartment.
dosing_nodes <- function(model) {
  term <- factor(rep(names(dose_terms), each = length(model$compartments)), names(dose_terms))
  split(pk_nodes(model, "dosing"), term)
}

# The `prediction`, `sd` and `log_sd`, each with a node for each endpoint.
measure_nodes <- function(model) split(pk_nodes(model, "measures"), c("prediction", "sd", "log_sd"))
