# The outermost call into the package, which is the one that the user wrote.
user_call <- function() {
  namespace <- topenv()
  for (frame in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(frame)), namespace)) {
      return(sys.call(frame))
    }
  }
}

condition_classes <- function(kind, type) {
  c(paste0("warpbio_", kind, "_", type), paste0("warpbio_", type))
}

# `kind` names the subclass; `...` is pasted into the message; `data` holds further fields.
abort <- function(kind, ..., data = list()) {
  stop(structure(
    c(list(message = printable(paste0(...)), call = user_call()), data),
    class = c(condition_classes(kind, "error"), "error", "condition")
  ))
}

warn <- function(kind, ...) {
  warning(warningCondition(
    paste0(...),
    class = condition_classes(kind, "warning"), call = user_call()
  ))
}

inform <- function(kind, ...) {
  message(structure(
    list(message = paste0(..., "\n"), call = NULL),
    class = c(condition_classes(kind, "message"), "message", "condition")
  ))
}

# Messages quote users' files, which may hold bytes that are not text.
printable <- function(text) {
  if (validUTF8(text)) text else iconv(text, "UTF-8", "UTF-8", sub = "byte")
}

stop_input <- function(arg, rule, found) {
  abort("input", "`", arg, "` must be ", rule, ", not ", describe(found), ".")
}

# A value as a message shows it: itself if it is a scalar, otherwise its kind and size.
describe <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.matrix(x)) {
    sprintf("a %d x %d %s matrix", nrow(x), ncol(x), mode(x))
  } else if (is.object(x) || !is.atomic(x)) {
    sprintf("an object of class \"%s\"", class(x)[1])
  } else if (length(x) != 1) {
    sprintf("a %s vector of length %.0f", mode(x), length(x))
  } else if (is.character(x)) {
    quoted(x)
  } else {
    format(unname(x), digits = 15)
  }
}

quoted <- function(x) encodeString(x, quote = "\"")

# "a, b, c and 4 more".
enumerate <- function(x, limit = 5, last = "and") {
  if (length(x) > limit) x <- c(x[seq_len(limit)], paste(big(length(x) - limit), "more"))
  if (length(x) < 2) {
    return(paste(x, collapse = ""))
  }
  paste(paste(x[-length(x)], collapse = ", "), last, x[length(x)])
}

# A number with its thousands marked, whatever the option OutDec says.
big <- function(n, ...) {
  format(n, big.mark = ",", decimal.mark = ".", scientific = FALSE, trim = TRUE, ...)
}

# "1 animal", "2,000 animals".
counted <- function(n, noun, plural = paste0(noun, "s")) paste(big(n), if (n == 1) noun else plural)
