#' Read a NONMEM data set
#'
#' Reads and checks a data set as NONMEM users and spreadsheets save it: with any usual separator,
#' title rows, a header such as `#ID,TIME,...` or `C,ID,TIME,...`, and `.` for a null. Rows that
#' begin with `#`, or with `C` in a column of their own or before a numeric ID, are left out, and so
#' is a row of units. The other PK functions take the result, or any data frame with these columns.
#'
#' @section Columns:
#' Names match in any letter case. Only `ID` and `TIME` are required.
#' * `ID`: a subject is a run of rows. `TIME` must not fall, except on a reset. Rows of one time act
#'   in their order, so an observation listed before a dose is a trough.
#' * `EVID`: 0 observation, 1 dose, 2 other, 3 reset, 4 reset and dose. Without it, a row with an
#'   `AMT` is a dose. The old rxode codes such as 101 and 10101 are understood.
#' * `AMT` and `CMT`, by number or name. A negative `CMT` switches a compartment off.
#' * `RATE`: an infusion, whose duration the bioavailability changes; -1 takes the rate from the
#'   model, and -2 the duration. `DUR` or `TINF` gives the duration, and then the rate changes.
#' * `II` and `ADDL`: further doses. An unlagged one at an observation's time comes after it.
#' * `SS`: 1 sets the steady state, and 2 adds it. With `AMT` and `II` of 0 it is that of a constant
#'   infusion.
#' * `DV`, and `MDV` of 1 to leave it out of the likelihood. `DVID`, or else `CMT`, picks the
#'   endpoint by number or name.
#' * `CENS`: 1 if the value is below `DV`, and -1 if above. `LIMIT` is the interval's other end.
#'
#' A null is 0 in the dosing columns. A null covariate, or a null `DV` that counts, is an error.
#' So is a last row of totals.
#'
#' @param path The file.
#' @return A data frame, with the columns above in capitals. `ID` is text unless all are plain
#'   whole numbers.
#' @references The columns and their meanings are NONMEM's; `CENS` and `LIMIT` are Monolix's.
#' @examples
#' path <- tempfile(fileext = ".csv")
#' writeLines(c("#ID,Time,Amt,DV", "1,0,100,.", "1,2,.,2.7", "C1,3,.,99", "1,8,.,1.5"), path)
#' read_pk_data(path)
#' @export
read_pk_data <- function(path) {
  table <- read_delimited(path, c("id", "#id", "@id", "# id"), skip = ignored_lines(path))
  lines <- attr(table, "lines")
  names(table) <- standard_names(names(table))
  missing <- setdiff(c("ID", "TIME"), names(table))
  if (length(missing) > 0) stop_file(path, "its header has no column ", missing[1], ".")
  if (nrow(table) == 0) stop_file(path, "it has no rows.")
  check_no_totals(table$ID, lines, path)
  check_decimal_marks(table, setdiff(names(table), "ID"), path)
  data <- list2DF(lapply(stats::setNames(nm = names(table)), read_pk_column, table, path))
  pk_events(data, lines)
  data
}

read_pk_column <- function(name, table, path) {
  text <- table[[name]]
  if (name == "ID") {
    return(if (all(grepl("^(0|[1-9][0-9]{0,8})([.]0*)?$", text))) as.integer(text) else text)
  }
  if (name == "TIME") table$TIME <- clock_hours(text)
  values <- parse_numbers(table[[name]])
  textual <- !name %in% setdiff(event_columns, c("CMT", "DVID")) && any(is.nan(values))
  if (!textual) {
    return(numeric_column(table, name, path))
  }
  replace(text, is.na(values) & !is.nan(values), NA)
}

# The lines that NONMEM's IGNORE would drop. A text ID is never taken for a mark.
ignored_lines <- function(path) {
  lines <- gsub("\"", "", read_text_lines(path), fixed = TRUE, useBytes = TRUE)
  has <- function(pattern) grepl(pattern, lines, ignore.case = TRUE, perl = TRUE, useBytes = TRUE)
  field <- function(name) sprintf("(^|[#@,;|\\s])%s([,;|\\s]|$)", name)
  header <- which(has(field("id")) & has(field("time")) & !has("[,;|\\s][-.]?\\d"))
  if (length(header) == 0) {
    return(integer())
  }
  words <- !has("[0-9]")
  below <- seq_along(lines) > header[1] & has("[^,;|\\s]")
  body <- which(below & !words & !has("^\\s*[#@]"))
  header <- max(header[header < min(body, Inf)])
  below[seq_len(header)] <- FALSE
  own_column <- has("^[#@\\s]*(c|ignore|comment)[,;|\\s]")[header]
  numeric_ids <- has("^[#@\\s]*id[,;|\\s]")[header] && all(has("^\\s*(\\d|c[\\d,;|\\s])")[body]) &&
    any(has("^\\s*\\d")[body])
  marked <- has("^\\s*[#@]") | own_column & has("^\\s*[a-z]") | numeric_ids & has("^\\s*c")
  units <- words & seq_along(lines) < min(body, Inf)
  which(below & (marked | units | lines == lines[header]) | seq_along(lines) < header)
}
