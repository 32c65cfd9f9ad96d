# How the demo times a step, and says where it ran.
step <- function(title, work, where = function(result) "cpu") {
  seconds <- system.time(result <- work, gcFirst = FALSE)[["elapsed"]]
  cat(sprintf("%-42s %8.3f s  on %s\n", title, seconds, where(result)))
  result
}

ran_on <- function(result) {
  field <- if (is.list(result)) result[["backend"]]
  toString(c(field, attr(result, "backend"), attr(result, "kernel")))
}
