# Reads the `ini({...})` block of an nlmixr2 model.

stop_line <- function(line, ...) stop_model(list(line = line), ...)

fix_names <- c("fix", "fixed", "FIX", "FIXED")

link_definitions <- list(
  logit = function(x, low = 0, high = 1) stats::qlogis((x - low) / (high - low)),
  expit = function(x, low = 0, high = 1) low + (high - low) * stats::plogis(x),
  probit = function(x, low = 0, high = 1) stats::qnorm((x - low) / (high - low)),
  probitInv = function(x, low = 0, high = 1) low + (high - low) * stats::pnorm(x)
)

# The numbers in `c(0, 1, 10)`, `fix(0.75)` or `log(2)`, with the attribute "fixed" for each.
ini_numbers <- function(expr, line, frame) {
  name <- call_name(expr)
  if (name %in% c("c", fix_names)) {
    arguments <- as.list(expr)[-1]
    marks <- vapply(arguments, function(x) is.name(x) && as.character(x) %in% fix_names, NA)
    parts <- arguments[!marks]
    for (i in seq_along(parts)) parts[[i]] <- ini_numbers(parts[[i]], line, frame)
    fixed <- unlist(lapply(parts, attr, "fixed")) | name != "c" | any(marks)
    return(structure(as.numeric(unlist(parts)), fixed = fixed))
  }
  if (name %in% c("sd", "cor", "chol", "var", "cov", "unfix", "same")) {
    stop_line(line, "`", name, "()` is not supported in `ini`. Give variances and covariances.")
  }
  if (name == "|") stop_line(line, "Levels of variability such as `| occ` are not supported.")
  value <- tryCatch(eval(expr, link_definitions, frame), error = identity, warning = identity)
  if (inherits(value, "condition")) {
    stop_line(line, "The value cannot be evaluated: ", conditionMessage(value))
  }
  if (length(value) > 1e4) stop_line(line, "There are ", counted(length(value), "value"), ".")
  if (!is.numeric(value) || anyNA(value)) stop_line(line, "The value is not a number.")
  structure(as.numeric(value), fixed = logical(length(value)))
}

ini_theta <- function(line, frame) {
  values <- ini_numbers(line[[3]], line, frame)
  if (!is.name(line[[2]]) || !length(values) %in% 1:3) {
    stop_line(line, "Write `name <- value` or `name <- c(lower, value, upper)`.")
  }
  range <- switch(length(values),
    c(-Inf, values, Inf),
    c(values, Inf),
    values
  )
  if (!is.finite(range[2]) || is.unsorted(range)) {
    stop_line(line, "The value must be finite and lie between its bounds.")
  }
  list(
    name = as.character(line[[2]]), value = range[2], lower = range[1], upper = range[3],
    fixed = any(attr(values, "fixed")), label = "", back = ""
  )
}

# The terms of `a + b + c`.
sum_terms <- function(expr) {
  later <- list()
  while (call_name(expr) == "+" && length(expr) == 3) {
    later[[length(later) + 1]] <- sum_terms(expr[[3]])
    expr <- expr[[2]]
  }
  c(list(expr), unlist(rev(later), recursive = FALSE))
}

ini_block <- function(line, frame) {
  names <- if (length(line) == 3) sum_terms(line[[2]])
  if (length(names) == 0 || !all(vapply(names, is.name, NA))) {
    stop_line(line, "Name the random effects, as in `eta.cl + eta.v ~ c(0.1, 0.01, 0.1)`.")
  }
  values <- ini_numbers(line[[3]], line, frame)
  n <- length(names)
  if (length(values) != n * (n + 1) / 2) {
    stop_line(line, "The lower triangle of this block has ", counted(n * (n + 1) / 2, "value"), ".")
  }
  fixed <- unique(attr(values, "fixed"))
  if (length(fixed) > 1) stop_line(line, "`fix()` on a part of a block is not supported.")
  omega <- matrix(0, n, n)
  omega[upper.tri(omega, diag = TRUE)] <- values
  omega <- omega + t(omega) - diag(diag(omega), n)
  if (!all(omega == 0) && !positive_definite(omega)) {
    stop_line(line, "The covariance matrix is not positive definite.")
  }
  list(name = vapply(names, as.character, ""), omega = omega, fixed = fixed, label = "")
}

positive_definite <- function(x) {
  all(is.finite(x)) && (length(x) == 0 || !is.null(tryCatch(chol(x), error = function(e) NULL)))
}

# summary() calls it after the fit, which is too late to learn that it is missing.
check_back_transform <- function(text, line) {
  if (!is.function(link_definitions[[text]]) && !is.function(baseenv()[[text]])) {
    stop_line(
      line, "`backTransform()` needs the name of a function of base R, or one of ",
      enumerate(names(link_definitions)), ", not ", quoted(text), "."
    )
  }
}

ini_entries <- function(block, frame) {
  entries <- list()
  for (line in block_statements(block)) {
    name <- call_name(line)
    if (is_assignment(line) || name == "~") {
      entries <- c(entries, list((if (name == "~") ini_block else ini_theta)(line, frame)))
    } else if (name %in% c("label", "backTransform") && length(line) == 2 && length(entries) > 0) {
      text <- if (is.character(line[[2]])) line[[2]] else one_line(line[[2]])
      if (name == "backTransform") check_back_transform(text, line)
      entries[[length(entries)]][[if (name == "label") "label" else "back"]] <- text
    } else {
      stop_line(line, "`", one_line(line), "` is not supported in `ini`.")
    }
  }
  entries
}

# As in nlmixr2, a comment after a parameter labels it.
comment_labels <- function(names, source) {
  pattern <- "^\\s*([[:alnum:]._]+)\\s*(<-|=|~)[^#\"']*#+\\s*(.*?)\\s*$"
  lines <- grep(pattern, source, value = TRUE, perl = TRUE)
  part <- function(group) sub(pattern, group, lines, perl = TRUE)
  c(part("\\3"), "")[match(names, part("\\1"), length(lines) + 1)]
}

# `thetas` and `etas` as tables, and `omega`. Random effects of variance 0 are listed as `silent`.
read_ini <- function(block, frame, source) {
  entries <- ini_entries(block, frame)
  names <- unlist(lapply(entries, `[[`, "name"))
  if (anyDuplicated(names)) abort("model", "`ini` gives `", names[duplicated(names)][1], "` twice.")
  random <- vapply(entries, function(entry) !is.null(entry$omega), NA)
  silent <- random & vapply(entries, function(entry) all(entry$omega == 0), NA)
  blocks <- entries[random & !silent]
  column <- function(entries, field, type) c(type[0], unlist(lapply(entries, `[[`, field)))
  labelled <- function(table) {
    table$label <- ifelse(nzchar(table$label), table$label, comment_labels(table$name, source))
    table
  }
  fields <- list(name = "", value = 0, lower = 0, upper = 0, fixed = NA, label = "", back = "")
  thetas <- list2DF(Map(column, list(entries[!random]), names(fields), fields))
  block <- rep(seq_along(blocks), lengths(lapply(blocks, `[[`, "name")))
  etas <- data.frame(
    name = column(blocks, "name", ""), block = block,
    fixed = column(blocks, "fixed", NA)[block], label = column(blocks, "label", "")[block]
  )
  omega <- matrix(0, nrow(etas), nrow(etas), dimnames = list(etas$name, etas$name))
  for (b in seq_along(blocks)) omega[block == b, block == b] <- blocks[[b]]$omega
  list(
    thetas = labelled(stats::setNames(thetas, names(fields))), etas = labelled(etas), omega = omega,
    silent = column(entries[silent], "name", "")
  )
}
