# Text files as people save them; src/core/text_file.h and delimited_file.h list what is accepted.

read_text_lines <- function(path, limit = Inf) {
  cpp_read_lines(compute_settings("cpu"), check_file(path), limit)
}

# A data frame of text whose attribute "lines" gives each row's line in the file. A row near the top
# that holds one of `keys`, in any letter case, is the header, whatever stands above it. With
# `header = NA` the table has a header only if it holds a key; columns are otherwise V1, V2, ...
# The lines numbered in `skip` count as blank. A table with a header also has a "separator".
read_delimited <- function(path, keys = character(), header = TRUE, skip = integer()) {
  table <- cpp_read_delimited(compute_settings("cpu"), check_file(path), tolower(keys), sort(skip))
  first <- vapply(table$columns, `[`, "", 1)
  if (is.na(header)) header <- any(tolower(first) %in% tolower(keys))
  if (!header) {
    return(text_table(table$columns, paste0("V", seq_along(first)), table$lines))
  }
  repeated <- first[duplicated(first) & nzchar(first)]
  if (length(repeated) > 0) {
    stop_file(path, "two columns are called ", quoted(repeated[1]), ".", line = table$lines[1])
  }
  names <- ifelse(nzchar(first), first, paste0("V", seq_along(first)))
  body <- text_table(lapply(table$columns, `[`, -1), names, table$lines[-1])
  structure(body, separator = table$separator)
}

# The same for files of blank-separated words with no header, such as PLINK's. `layouts` is a list
# of the column names that the file may have, told apart by their number.
read_words <- function(path, layouts) {
  table <- cpp_read_words(compute_settings("cpu"), check_file(path), lengths(layouts))
  if (length(table$lines) == 0) stop_file(path, "it is empty.")
  text_table(table$columns, layouts[[match(length(table$columns), lengths(layouts))]], table$lines)
}

text_table <- function(columns, names, lines) {
  structure(list2DF(stats::setNames(columns, names)), lines = lines)
}

# Text with decimal points or commas as numbers: NA where it marks a missing value ("", "NA", "."
# and the like), NaN where it is anything else.
parse_numbers <- function(text, whole = FALSE) cpp_parse_numbers(as.character(text), whole)

# Numbers as a spreadsheet may show them, which parse_numbers() refuses: (1.5), 1.5- and 1,234.5.
is_formatted_number <- function(text) {
  grouped <- "[-+]?\\d{1,3}(([,. ']|\\xc2\\xa0|\\xe2\\x80\\xaf)\\d{3})+([.,]\\d+)?"
  pattern <- sprintf("^([(][\\d.,]+[)]|[\\d.,]+-|%s)$", grouped)
  grepl(pattern, text, perl = TRUE, useBytes = TRUE)
}

# A spreadsheet's row of sums would pass for one more animal or subject.
check_no_totals <- function(ids, lines, path) {
  last <- length(ids)
  pattern <- "^((grand )?totals?|sum|summe|gesamt|mean|average):?$"
  if (last > 1 && grepl(pattern, ids[last], ignore.case = TRUE) && ids[last] != ids[last - 1]) {
    stop_file(path, quoted(ids[last]), " seems to be a row of totals.", line = lines[last])
  }
}

# Where commas are decimal marks, 1.200 is a thousand and two hundred. Such a comma in one of
# `columns` makes it an error. Semicolons only suggest it, unless some point can only be decimal.
check_decimal_marks <- function(table, columns, path) {
  matching <- function(pattern, text) grep(pattern, text, perl = TRUE, useBytes = TRUE)
  found <- function(pattern) any(vapply(table[columns], \(x) length(matching(pattern, x)) > 0, NA))
  commas <- found("^[-+]?\\d+,\\d+$")
  if (!commas && attr(table, "separator") != ";") {
    return(invisible())
  }
  grouped <- "[-+]?[1-9]\\d{0,2}[.]\\d{3}$"
  rows <- vapply(table[columns], function(text) matching(paste0("^", grouped), text)[1], 1L)
  if (all(is.na(rows))) {
    return(invisible())
  }
  row <- min(rows, na.rm = TRUE)
  line <- attr(table, "lines")[row]
  cell <- table[[columns[which.min(rows)]]][row]
  doubt <- paste(quoted(cell), "may have a decimal point or a thousands separator.")
  if (commas) {
    stop_file(path, doubt, " Save the file with decimal points and no separators.", line = line)
  }
  if (!found(paste0("^(?!", grouped, ")[-+]?\\d*[.]\\d+$"))) {
    warn("file", quoted(path), sprintf(", line %.0f: ", line), doubt, " It is read as a decimal.")
  }
}

# A column of a table from read_delimited() as numbers, or an error that names the line.
numeric_column <- function(table, column, path) {
  text <- table[[column]]
  values <- parse_numbers(text)
  refuse <- function(row, ...) {
    stop_file(path, quoted(text[row]), " in column ", quoted(column), ...,
      line = attr(table, "lines")[row]
    )
  }
  if (any(is.nan(values))) refuse(which(is.nan(values))[1], " is not a number.")
  commas <- grep(",", text, fixed = TRUE)
  if (length(commas) > 0) {
    # 1,250 is a decimal only if some other value in the column cannot be a group of thousands.
    grouped <- grepl("^[-+]?[1-9][0-9]{0,2},[0-9]{3}$", text[commas])
    if (all(grouped) || any(grepl(".", text[!is.na(values)], fixed = TRUE))) {
      refuse(
        commas[1], " may have a decimal comma or a thousands separator. Save the file with ",
        "decimal points and no separators."
      )
    }
  }
  values
}
