# What must hold of a model's code before anything recurses over it.

# R's own stacks end not far beyond the first two.
max_model_depth <- 200L
max_model_terms <- 10000L
max_name_bytes <- 1000L

check_syntax <- function(block) {
  lines <- block_statements(block)
  # All lines at once is much the quicker way, but does not tell which is at fault.
  for (i in if (!is.null(syntax_problem(lines))) seq_along(lines)) {
    problem <- syntax_problem(lines[i])
    if (!is.null(problem)) stop_model(list(line = if (!is.name(lines[[i]])) lines[[i]]), problem)
  }
  block
}

# Goes down a list of expressions level by level, and returns a sentence or NULL.
syntax_problem <- function(parts) {
  depths <- numeric(length(parts))
  problem <- NULL
  for (level in seq_len(max_model_terms + max_model_depth)) {
    names <- vapply(parts[vapply(parts, is.name, NA)], as.character, "")
    is_call <- vapply(parts, is.call, NA)
    calls <- parts[is_call]
    heads <- vapply(calls, call_name, "")
    problem <- c(
      problem,
      if (!all(nzchar(names))) "An argument is missing.",
      if (any(nchar(names, "bytes") > max_name_bytes)) "A name is longer than 1,000 bytes.",
      if (!all(lengths(calls[heads == "if"]) %in% 3:4)) "`if` has the wrong arguments.",
      if (any(depths[is_call] > max_model_depth)) {
        paste("An expression is nested more than", max_model_depth, "levels deep.")
      }
    )[1]
    if (length(calls) == 0) {
      return(problem)
    }
    # `x[1, ]` may stand in `ini`. The left side of a sum or product is translated in a loop.
    below <- lapply(calls, as.list)
    below[heads == "["] <- lapply(below[heads == "["], Filter, f = is.call)
    looped <- rep(vapply(calls, is_chain, NA), lengths(below)) & sequence(lengths(below)) == 2
    parts <- unlist(below, recursive = FALSE, use.names = FALSE)
    depths <- rep(depths[is_call], lengths(below)) + !(looped & vapply(parts, is_chain, NA))
  }
  # Such a line is too deep for R to print.
  abort("model", "An expression chains more than ", big(max_model_terms), " operations.")
}
