# The records that a formula can use: the response `y`, the model `frame`, and each record's
# `weight` and `animal` (its position in `ids`).
evaluation_records <- function(formula, data, id, weights, ids, what) {
  if (!inherits(formula, "formula") || length(formula) != 3) {
    stop_input("formula", "a formula such as `y ~ herd`", formula)
  }
  check_string(id)
  if (is.character(data)) data <- read_records(data, id)
  if (!is.data.frame(data)) stop_input("data", "a data frame or a path", data)
  if (nrow(data) == 0) abort("input", "`data` has no rows.")
  if (!id %in% names(data)) stop_input("id", "the name of a column of `data`", id)
  as_input_error <- function(e) {
    abort("input", "In `formula` or `weights`: ", conditionMessage(e), ".")
  }
  weights <- tryCatch(eval(weights$expression, data, weights$frame), error = as_input_error)
  weights <- record_weights(weights, data, as_ids(data[[id]]))
  frame <- tryCatch(
    stats::model.frame(formula, data[names(data) != id], na.action = stats::na.pass),
    error = as_input_error
  )

  named <- as_ids(data[[id]])
  complete <- stats::complete.cases(frame, weights, named) & weights > 0
  if (!all(complete)) {
    inform(
      "dropped", "Left out ", counted(sum(!complete), "record"),
      " with a missing value or no weight."
    )
  }
  used <- complete & named %in% ids
  if (!any(used)) {
    abort(
      "input", "No complete record is of an animal in ", what, ". IDs in `data` look like ",
      enumerate(quoted(unique(named)), 2), "; those in ", what, " like ", enumerate(quoted(ids), 2),
      "."
    )
  }
  inform_unmatched(
    unique(named[complete & !used]), paste("with records but not in", what), "left out"
  )
  inform_unmatched(
    setdiff(ids, named[used]), paste("in", what, "but without records"), "predicted from relatives"
  )
  frame <- droplevels(frame[used, , drop = FALSE])
  list(
    y = record_response(frame), frame = frame, weight = weights[used],
    animal = match(named[used], ids)
  )
}

record_weights <- function(weights, data, ids) {
  if (is.null(weights)) {
    return(rep(1, nrow(data)))
  }
  if (is.character(weights)) weights <- data[[check_choice(weights, names(data))]]
  by_row <- identical(names(weights), ids) || identical(names(weights), rownames(data))
  if (!is.null(names(weights)) && !by_row && all(ids %in% c(names(weights), NA))) {
    weights <- weights[match(ids, check_ids(names(weights), "The names of `weights`"))]
  }
  if (!is.numeric(weights) || length(weights) != nrow(data)) {
    stop_input("weights", "a number for each row of `data`", weights)
  }
  check_numbers(replace(weights, is.na(weights), 0), 0, arg = "weights")
}

record_response <- function(frame) {
  y <- stats::model.response(frame)
  if (!is.numeric(y) || NCOL(y) != 1) stop_input(names(frame)[1], "one numeric trait", y)
  infinite <- vapply(frame, function(column) is.numeric(column) && !all(is.finite(column)), NA)
  if (any(infinite)) abort("input", "`", names(frame)[infinite][1], "` has an infinite value.")
  single <- vapply(frame, function(column) !is.numeric(column) && length(unique(column)) < 2, NA)
  if (any(single)) {
    abort(
      "input", "`", names(frame)[single][1], "` has one level in the usable records; leave it out."
    )
  }
  offset <- stats::model.offset(frame)
  as.numeric(if (is.null(offset)) y else y - offset)
}
