# Turns R expressions and statements into graph nodes.

# What names mean while a block is translated.
#   values      a named list of nodes; these names cannot be assigned to
#   targets     the heads allowed on the left of an assignment besides `d/dt(x)` and `x(0)`, such as
#               "f" for `f(depot) <- 0.8`
#   functions   like `model_functions`
#   statements  by name, function(call, scope) for calls that stand alone, such as `at(...)`
#   unknown     function(name) that returns a node for a name that has no value, or NULL
# Assignments collect in `scope$values` under their target_key().
model_scope <- function(builder, values = list(), targets = character(),
                        functions = model_functions, statements = list(),
                        unknown = function(name) NULL) {
  list2env(list(
    builder = builder, values = list2env(values), fixed = names(values), assigned = character(),
    targets = targets, functions = list2env(functions), statements = statements, unknown = unknown,
    line = NULL, branches = 0L
  ))
}

one_line <- function(expr) {
  text <- paste(trimws(deparse(expr, width.cutoff = 500L, nlines = 8L)), collapse = " ")
  if (nchar(text) > 200) paste0(substr(text, 1, 200), " ...") else text
}

# Quotes the statement that is being translated.
stop_model <- function(scope, ...) {
  abort("model", ..., if (!is.null(scope$line)) paste0("\nIn: ", one_line(scope$line)))
}

call_name <- function(expr) {
  if (is.call(expr) && is.name(expr[[1]])) as.character(expr[[1]]) else ""
}

is_assignment <- function(expr) call_name(expr) %in% c("<-", "=") && length(expr) == 3

block_statements <- function(expr) if (call_name(expr) == "{") as.list(expr)[-1] else list(expr)

# The name in a call such as `f(name)`, or NULL.
sole_name <- function(expr) {
  if (is.call(expr) && length(expr) == 2 && is.name(expr[[2]])) as.character(expr[[2]])
}

# The state in `d/dt(state)`, or NULL.
differentiated <- function(expr) {
  over_d <- call_name(expr) == "/" && length(expr) == 3 && identical(expr[[2]], quote(d))
  if (over_d && call_name(expr[[3]]) == "dt") sole_name(expr[[3]])
}

rate_key <- function(state) sprintf("d/dt(%s)", state)
start_key <- function(state) sprintf("%s(0)", state)

# The states of a block, in the order of their equations.
find_states <- function(expr) {
  if (is_assignment(expr)) {
    differentiated(expr[[2]])
  } else if (call_name(expr) %in% c("{", "if")) {
    states <- as.list(expr)[-1]
    for (i in seq_along(states)) states[i] <- list(find_states(states[[i]]))
    unique(unlist(states, use.names = FALSE))
  }
}

# "k", "d/dt(x)", "x(0)" or "f(depot)".
target_key <- function(target, scope) {
  if (is.name(target)) {
    as.character(target)
  } else if (!is.null(differentiated(target))) {
    rate_key(differentiated(target))
  } else if (nzchar(call_name(target)) && identical(as.list(target)[-1], list(0))) {
    start_key(call_name(target))
  } else if (call_name(target) %in% scope$targets && !is.null(sole_name(target))) {
    sprintf("%s(%s)", call_name(target), sole_name(target))
  } else {
    stop_model(scope, "`", one_line(target), "` cannot be assigned to.")
  }
}

translate_name <- function(name, scope) {
  node <- scope$values[[name]]
  if (is.null(node)) node <- scope$unknown(name)
  if (is.null(node) && name == "pi") node <- scope$builder$constant(pi)
  if (is.null(node)) {
    stop_model(scope, "`", name, "` is not a state, a parameter or a variable defined above.")
  }
  if (is.na(node)) stop_model(scope, "`", name, "` is not defined in every branch of an `if`.")
  node
}

translate_expression <- function(expr, scope) {
  if (is.name(expr)) {
    return(translate_name(as.character(expr), scope))
  }
  if (!is.call(expr)) {
    if (!is_one_number(expr)) stop_model(scope, "`", one_line(expr), "` is not a number.")
    return(scope$builder$constant(expr))
  }
  if (!is.null(differentiated(expr))) {
    return(translate_name(rate_key(differentiated(expr)), scope))
  }
  if (is_chain(expr)) translate_chain(expr, scope) else translate_call(expr, scope)
}

is_chain <- function(expr) {
  length(expr) == 3 && call_name(expr) %in% c("+", "-", "*") && is.null(names(expr))
}

# a + b - c + ... in a loop: a long sum is as deep as it has terms.
translate_chain <- function(expr, scope) {
  links <- list()
  while (is_chain(expr)) {
    links[[length(links) + 1L]] <- list(name = call_name(expr), right = expr[[3]])
    expr <- expr[[2]]
  }
  node <- translate_expression(expr, scope)
  for (link in rev(links)) {
    right <- translate_expression(link$right, scope)
    node <- scope$functions[[link$name]](scope$builder, node, right)
  }
  node
}

translate_call <- function(expr, scope) {
  name <- call_name(expr)
  if (name == "{" && length(expr) == 2) name <- "("
  build <- if (nzchar(name)) scope$functions[[name]]
  if (is.null(build)) {
    stop_model(scope, "The function `", one_line(expr[[1]]), "` cannot be used in a model.")
  }
  arguments <- as.list(expr)[-1]
  for (i in seq_along(arguments)) arguments[[i]] <- translate_expression(arguments[[i]], scope)
  named <- names(arguments)[nzchar(names(arguments))]
  wrong <- function(...) stop_model(scope, "`", name, "` has the wrong arguments.")
  if (!all(named %in% setdiff(names(formals(build)), ".g"))) wrong()
  if (name == "if" && length(arguments) == 2) stop_model(scope, "This `if` needs an `else`.")
  node <- tryCatch(do.call(build, c(list(scope$builder), arguments)), simpleError = wrong)
  if (length(node) != 1) wrong()
  node
}

translate_block <- function(block, scope) {
  for (statement in block_statements(block)) {
    scope$line <- statement
    name <- call_name(statement)
    if (is_assignment(statement)) {
      translate_assignment(statement, scope)
    } else if (name == "if") {
      translate_branches(statement, scope)
    } else if (name == "{") {
      translate_block(statement, scope)
    } else if (name %in% names(scope$statements)) {
      scope$statements[[name]](statement, scope)
    } else {
      stop_model(scope, "A line of a model must be an assignment, an `if` or an event.")
    }
  }
  scope$line <- NULL
}

translate_assignment <- function(statement, scope) {
  key <- target_key(statement[[2]], scope)
  if (key %in% scope$fixed) {
    stop_model(scope, "`", key, "` is time, a state or a parameter, so it cannot be assigned to.")
  }
  if (!is.name(statement[[2]]) && scope$branches == 0L && !is.null(scope$values[[key]])) {
    stop_model(scope, "`", key, "` is given twice.")
  }
  node <- translate_expression(statement[[3]], scope)
  assign(key, node, envir = scope$values)
  if (!key %in% scope$assigned) scope$assigned <- c(scope$assigned, key)
}

# Both branches are translated, and whatever either assigns becomes a choice. A name that only one
# of them defines is NA until it is assigned again.
translate_branches <- function(statement, scope) {
  test <- translate_expression(statement[[2]], scope)
  before <- scope$values
  scope$branches <- scope$branches + 1L
  branches <- list()
  for (i in 3:4) {
    scope$values <- list2env(as.list(before, all.names = TRUE))
    if (i <= length(statement)) translate_block(statement[[i]], scope)
    branches[[i - 2]] <- scope$values
  }
  scope$branches <- scope$branches - 1L
  scope$values <- before
  for (key in scope$assigned) {
    yes <- branches[[1]][[key]]
    no <- branches[[2]][[key]]
    if (identical(yes, no)) {
      before[[key]] <- yes
    } else {
      defined <- length(c(yes, no)) == 2 && !anyNA(c(yes, no))
      before[[key]] <- if (defined) scope$builder$node("select", test, yes, no) else NA_integer_
    }
  }
}
