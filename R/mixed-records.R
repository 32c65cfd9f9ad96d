#' Read a file of records
#'
#' Reads a table of phenotypes as a spreadsheet may save it: any separator, decimal commas, title
#' rows. IDs stay text. A column is numeric if all its values are numbers, and an error names the
#' line if nearly all are, since that is a slip that would otherwise make it a factor. Numbers such
#' as `1,234.5` or `(2.5)`, `1.200` beside decimal commas, and a last row of totals, are errors too.
#' An empty ID is `NA`.
#'
#' @param path The file, with a header.
#' @param id The name of the column of IDs, in any letter case.
#' @param text The names of further columns to keep as text, such as numbered herds.
#' @return A data frame.
#' @examples
#' head(read_records(system.file("extdata", "herd-records.csv", package = "warpbio")))
#' @export
read_records <- function(path, id = "id", text = character()) {
  table <- read_delimited(path, keys = check_string(id))
  column <- c(which(names(table) == id), which(tolower(names(table)) == tolower(id)))
  if (length(column) == 0) {
    stop_file(
      path, "no column is called ", quoted(id), "; they are ", enumerate(quoted(names(table)), 10),
      "."
    )
  }
  names(table)[column[1]] <- id
  absent <- setdiff(text, names(table))
  if (length(absent) > 0) stop_file(path, "no column is called ", quoted(absent[1]), ".")
  check_no_totals(table[[id]], attr(table, "lines"), path)
  table[[id]][!nzchar(table[[id]])] <- NA
  check_decimal_marks(table, setdiff(names(table), c(id, text)), path)
  for (name in setdiff(names(table), id)) {
    numbers <- parse_numbers(table[[name]])
    formatted <- sum(is_formatted_number(table[[name]][is.nan(numbers)]))
    words <- sum(is.nan(numbers)) - formatted
    if (!name %in% text && words <= 0.25 * (sum(!is.na(numbers)) + formatted)) {
      table[[name]] <- numeric_column(table, name, path)
    } else {
      table[[name]][is.na(numbers) & !is.nan(numbers)] <- NA
    }
  }
  structure(table, lines = NULL, separator = NULL)
}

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
