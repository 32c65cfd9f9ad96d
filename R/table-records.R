#' Read a file of records
#'
#' Reads a table of phenotypes as a spreadsheet may save it. IDs stay text, and an empty one is
#' `NA`. A column is numeric if all its values are numbers. If nearly all are, an error names the
#' line, since that slip would otherwise make the column a factor. Numbers such as `(2.5)`, and a
#' last row of totals, are errors too. Thousands may be separated only if `dec` is given.
#'
#' @param path The file.
#' @param id The name of the column of IDs, in any letter case. The default also finds the other
#'   names that [read_pedigree()] knows. With `header = FALSE` the IDs come first.
#' @param text The names of further columns to keep as text, such as numbered herds.
#' @inheritParams table-arguments
#' @return A data frame.
#' @examples
#' head(read_records(system.file("extdata", "herd-records.csv", package = "warpbio")))
#' @export
read_records <- function(path, id = "id", text = character(), sep = NULL, dec = NULL,
                         header = NULL, skip = NULL, encoding = NULL) {
  source <- local_source(path, table_options(sep, dec, header, skip, encoding))
  id <- normalise_text(check_string(id))
  text <- normalise_text(as.character(text))
  variants <- if (id == "id") animal_names else id
  table <- read_table(source, list(variants))
  column <- named_column(names(table), variants)
  if (is.na(column) && isFALSE(header)) column <- 1
  for (name in c(id[is.na(column)], setdiff(text, names(table)))) {
    stop_file(
      path, "no column is called ", quoted(name), "; they are ",
      enumerate(quoted(names(table)), 10), "."
    )
  }
  names(table)[column] <- id
  table <- without_units(table, id, source)
  check_id_column(table[[id]], attr(table, "lines"), path)
  check_decimal_marks(table, setdiff(names(table), c(id, text)), path)
  list2DF(Map(function(cells, name) {
    if (name == id) {
      return(replace(cells, !nzchar(cells), NA))
    }
    values <- parse_numbers(cells, dec = c(dec, "")[1])
    if (name %in% text || holds_words(values, cells)) {
      text_column(values, cells)
    } else {
      check_numeric_column(values, cells, name, table, path)
    }
  }, table, names(table)))
}

# A first row with neither an ID nor a digit.
without_units <- function(table, id, source) {
  lines <- attr(table, "lines")
  if (nrow(table) < 2 || nzchar(table[[id]][1]) || any(grepl("[0-9]", vapply(table, `[`, "", 1)))) {
    return(table)
  }
  inform_left_out(source, lines[1], "units")
  structure(list2DF(some_lines(table, -1)), lines = lines[-1], layout = attr(table, "layout"))
}

# Whether there are more words than slips would explain: over one to every four numbers.
holds_words <- function(values, cells) {
  others <- cells[is.nan(values)]
  formatted <- if (length(others) > 0) sum(is_formatted_number(others)) else 0
  length(others) - formatted > 0.25 * (sum(!is.na(values)) + formatted)
}
