# Argument checks. Each returns its argument, or stops with the name, the rule and the value found.

check_flag <- function(x, arg = deparse(substitute(x))) {
  if (!is.logical(x) || length(x) != 1 || is.na(x)) stop_input(arg, "TRUE or FALSE", x)
  x
}

check_string <- function(x, arg = deparse(substitute(x))) {
  if (!is.character(x) || length(x) != 1 || is.na(x)) stop_input(arg, "one string", x)
  x
}

check_choice <- function(x, choices, arg = deparse(substitute(x))) {
  if (!is.character(x) || length(x) != 1 || match(x, choices, 0L) == 0L) {
    stop_input(arg, enumerate(quoted(choices), Inf, "or"), x)
  }
  x
}

# One finite number in [min, max].
check_number <- function(x, min = -Inf, max = Inf, whole = FALSE, arg = deparse(substitute(x))) {
  scalar <- is.numeric(x) && length(x) == 1 && is.finite(x)
  if (!scalar || x < min || x > max || (whole && x != trunc(x))) {
    stop_input(arg, paste0(if (whole) "a whole number" else "a number", range_text(min, max)), x)
  }
  x
}

check_count <- function(x, min = 1, max = .Machine$integer.max, arg = deparse(substitute(x))) {
  check_number(x, min, max, whole = TRUE, arg = arg)
}

# A vector of finite numbers in [min, max]; the error names the first element that is not.
check_numbers <- function(x, min = -Inf, max = Inf, arg = deparse(substitute(x))) {
  if (!is.numeric(x)) stop_input(arg, "numeric", x)
  bad <- which(!is.finite(x) | x < min | x > max)
  if (length(bad) > 0) {
    stop_input(paste0(arg, "[", bad[1], "]"), paste0("a number", range_text(min, max)), x[[bad[1]]])
  }
  x
}

is_one_number <- function(x) (is.numeric(x) || is.logical(x)) && length(x) == 1

check_names <- function(x, arg) {
  names <- names(x)
  if (length(x) > 0 && (is.null(names) || anyNA(names) || !all(nzchar(names)))) {
    abort("input", "Every element of `", arg, "` must have a name.")
  }
  twice <- names[duplicated(names)]
  if (length(twice) > 0) abort("input", "`", arg, "` names `", twice[1], "` twice.")
  x
}

# A named vector, list or one-row data frame of numbers, as a named double vector.
check_named_numbers <- function(x, arg) {
  if (!is.null(x) && !is.list(x) && !is.numeric(x) && !is.logical(x)) {
    stop_input(arg, "a named numeric vector", x)
  }
  check_names(x, arg)
  for (i in seq_along(x)) {
    if (!is_one_number(x[[i]]) || is.na(x[[i]])) {
      stop_input(sprintf("%s[\"%s\"]", arg, names(x)[i]), "a number", x[[i]])
    }
  }
  stats::setNames(as.numeric(unlist(x)), as.character(names(x)))
}

# An S3 method must take `...`, where a misspelt argument would vanish. `.accepted` names those
# that R's own functions pass to every method of the generic.
warn_unused <- function(..., .accepted = character()) {
  if (...length() == 0) {
    return(invisible())
  }
  names <- c(...names(), character(...length()))[seq_len(...length())]
  labels <- ifelse(nzchar(names), paste0("`", names, "`"), "one without a name")
  unused <- unique(labels[!names %in% .accepted])
  if (length(unused) > 0) {
    warn("unused", "These arguments are not used: ", enumerate(unused, Inf), ".")
  }
}

# The arguments that a plot passes on to R's graphics, without those that it would not know.
graphics_arguments <- function(...) {
  drawing <- c(graphics::plot.default, graphics::image.default, graphics::matplot)
  known <- c(names(graphics::par()), "line", unlist(lapply(drawing, methods::formalArgs)))
  warn_unused(..., .accepted = known)
  given <- list(...)
  given[names(given) %in% known]
}

range_text <- function(min, max) {
  if (is.finite(min) && is.finite(max)) {
    paste(" from", min, "to", max)
  } else if (is.finite(min)) {
    paste(" of at least", min)
  } else if (is.finite(max)) {
    paste(" of at most", max)
  }
}

# A stored object of `class` whose format this version of the package can read.
check_stored <- function(x, class, newest_format, arg = deparse(substitute(x))) {
  if (!inherits(x, class) || !is.list(x)) stop_input(arg, paste("of class", quoted(class)), x)
  format <- .subset2(x, "format_version")
  if (!is.numeric(format) || !isTRUE(format <= newest_format)) {
    abort(
      "input", "`", arg, "` has format version ", describe(format), ", but this warpbio reads up ",
      "to version ", newest_format, ". Update the package."
    )
  }
  x
}
