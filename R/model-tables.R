# The `tables` of ode_model(): measured inputs, which the equations call as functions.

# Returns the `numbers` of all tables in the stored format, and a function for each table, like
# those of `model_functions`.
table_functions <- function(tables) {
  if (is.null(tables)) tables <- list()
  if (!is.list(tables) || is.data.frame(tables)) {
    stop_input("tables", "a named list of data frames", tables)
  }
  taken <- intersect(names(check_names(tables, "tables")), c(names(model_functions), "delay"))
  if (length(taken) > 0) {
    abort("model", "`", taken[1], "` is a function already, so it cannot name a table.")
  }
  numbers <- Map(table_numbers, tables, paste0("tables$", names(tables)))
  firsts <- cumsum(c(0, lengths(numbers)))[seq_along(numbers)]
  list(
    numbers = as.numeric(unlist(numbers)),
    functions = Map(table_function, numbers, firsts)
  )
}

# The count of intervals and their lower ends; then for each its origin, its value there and its
# slope. The first interval lies before the data, and the last is only the end of the one before.
table_numbers <- function(table, arg) {
  if (is.matrix(table)) table <- as.data.frame(table)
  if (!is.list(table) || length(table) != 2 || length(table[[1]]) != length(table[[2]])) {
    stop_input(arg, "a data frame with two columns, such as time and value", table)
  }
  far <- 1e300
  x <- check_numbers(table[[1]], -far, far, arg = paste0(arg, "[[1]]"))
  y <- check_numbers(table[[2]], -far, far, arg = paste0(arg, "[[2]]"))
  if (length(x) == 0) stop_input(arg, "a table with at least one row", table)
  y <- y[order(x)]
  x <- sort(x)
  slopes <- diff(y) / diff(x)
  slopes[!is.finite(slopes)] <- 0 # a repeated x is a jump
  n <- length(x)
  c(n + 2, -far, x, far, x[1], x, x[n], y[1], y, y[n], 0, slopes, 0, 0)
}

# The interval is a switch, so its three numbers are looked up only when it changes.
table_function <- function(numbers, first) {
  count <- numbers[1]
  force(first)
  function(.g, x, constant = .g$constant(0)) {
    interval <- .g$node("interval", x, .g$constant(first))
    column <- function(k) .g$node("cell", .g$node("add", interval, .g$constant(k * count)))
    value <- column(2)
    rise <- .g$node("multiply", column(3), .g$node("subtract", x, column(1)))
    .g$node("select", constant, value, .g$node("add", value, rise))
  }
}

# Says where a solve from `start` to `end` reads a table of time beyond its points.
inform_short_tables <- function(model, start, end) {
  graph <- model$graph
  of_time <- graph$op == "interval" & graph$op[graph$a] %in% "time"
  for (first in graph$value[graph$b[of_time]]) {
    covered <- model$tables[first + c(3, model$tables[first + 1])]
    if (covered[1] < covered[2] && (start < covered[1] || end > covered[2])) {
      inform("guess", sprintf(
        "A table covers the times from %g to %g, but the solve runs from %g to %g. ",
        covered[1], covered[2], start, end
      ), "Beyond its ends it keeps its first and last value.")
    }
  }
}
