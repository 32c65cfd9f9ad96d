# The value of every output at time 0, before any event.
output_starts <- function(model) {
  outputs <- model$outputs
  first <- length(model$parameters$name)
  model$parameters <- list(
    name = c(model$parameters$name, outputs$name), start = c(model$parameters$start, outputs$value)
  )
  start_values(model)[first + seq_along(outputs$name)]
}

#' @export
coef.sbml_model <- function(object, ...) {
  warn_unused(...)
  values <- NextMethod()
  symbols <- object$sbml$symbols
  values[names(values) %in% symbols$id[symbols$kind != "species"]]
}

#' @export
summary.sbml_model <- function(object, ...) {
  sbml <- check_ode_model(object)$sbml
  starts <- output_starts(object)
  symbols <- list2DF(sbml$symbols)
  symbols$value <- symbols$size <- symbols$amount <- unname(starts[symbols$id])
  symbols$concentration <- unname(starts[sprintf("[%s]", symbols$id)])
  if (is.null(symbols$measured_as)) symbols$measured_as <- character(nrow(symbols)) # from 0.1.0
  table <- function(kind, ...) {
    list2DF(as.list(symbols[symbols$kind == kind, c("id", "name", ..., "role")]))
  }
  structure(
    list(
      title = sbml_title(sbml),
      species = table("species", "compartment", "concentration", "amount", "measured_as"),
      compartments = table("compartment", "size"),
      parameters = table("parameter", "value"),
      reactions = list2DF(c(table("reaction")[c("id", "name")], sbml$reactions[-1])),
      events = list2DF(sbml$events)
    ),
    class = "summary.sbml_model"
  )
}

sbml_title <- function(sbml) {
  label <- c(sbml$name, sbml$id)
  paste0(
    "An SBML model (Level ", sbml$level, " Version ", sbml$version, ")",
    if (any(nzchar(label))) paste0(": ", encodeString(label[nzchar(label)][1]))
  )
}

#' @export
print.summary.sbml_model <- function(x, ...) {
  warn_unused(...)
  cat(x$title, "\n", sep = "")
  for (part in c("species", "compartments", "parameters", "reactions", "events")) {
    if (nrow(x[[part]]) == 0) next
    cat("\n", tools::toTitleCase(part), "\n", sep = "")
    filled <- vapply(x[[part]], function(column) any(nzchar(column)), NA)
    print(x[[part]][filled], row.names = FALSE, right = FALSE)
  }
  invisible(x)
}

#' @export
print.sbml_model <- function(x, ...) {
  parts <- summary(x)
  show <- function(items, ...) {
    text <- paste0(counted(length(items), ...), ": ", enumerate(items, 20))
    if (length(items) > 0) cat(strwrap(text, indent = 2, exdent = 4), sep = "\n")
  }
  valued <- function(table, column) sprintf("%s=%.7g", table$id, table[[column]])
  cat(parts$title, "\n", sep = "")
  show(parts$species$id, "species", "species")
  show(valued(parts$compartments, "size"), "compartment")
  show(valued(parts$parameters, "value"), "parameter")
  show(parts$reactions$id, "reaction")
  show(parts$events$id, "event")
  invisible(x)
}
