# Columns of numbers, and the slips that would change them in silence.

# Text as numbers: NA where it marks a missing value ("", "NA", "." and the like), and NaN where it
# is anything else. `dec` is the decimal mark, or "" for either; beside a given one, the other mark
# may separate thousands.
parse_numbers <- function(text, whole = FALSE, dec = "") {
  text <- as.character(text)
  if (dec != "") {
    other <- setdiff(c(".", ","), dec)
    grouped <- grep(sprintf("^[-+]?[1-9]\\d{0,2}([%s]\\d{3})+([%s]\\d*)?$", other, dec), text)
    text[grouped] <- gsub(other, "", text[grouped], fixed = TRUE)
  }
  cpp_parse_numbers(text, whole, dec)
}

# Numbers as a spreadsheet may show them, which parse_numbers() refuses: (1.5), 1.5- and 1,234.5.
is_formatted_number <- function(text) {
  grouped <- "[-+]?\\d{1,3}(([,. ']|\\xc2\\xa0|\\xe2\\x80\\xaf)\\d{3})+([.,]\\d+)?"
  pattern <- sprintf("^([(][\\d.,]+[)]|[\\d.,]+-|%s|[-+]?\\d*[.,]\\d+)$", grouped)
  grepl(pattern, text, perl = TRUE, useBytes = TRUE)
}

# Where commas are decimal marks, 1.200 is a thousand and two hundred. Such a comma in one of
# `columns` makes it an error. Semicolons only suggest it, unless some point can only be decimal.
check_decimal_marks <- function(table, columns, path) {
  layout <- attr(table, "layout")
  cells <- if (layout$dec == "") unlist(as.list(table)[columns], use.names = FALSE)
  matching <- function(pattern) grep(pattern, cells, perl = TRUE, useBytes = TRUE)
  commas <- length(matching("^[-+]?\\d+,\\d+$")) > 0
  grouped <- "[-+]?[1-9]\\d{0,2}[.]\\d{3}$"
  doubtful <- if (commas || layout$sep == ";") matching(paste0("^", grouped))
  if (length(doubtful) == 0) {
    return(invisible())
  }
  rows <- (doubtful - 1) %% nrow(table) + 1
  line <- attr(table, "lines")[min(rows)]
  doubt <- paste(
    quoted(cells[doubtful[which.min(rows)]]), "may have a decimal point or a thousands separator."
  )
  if (commas) stop_file(path, doubt, " Give `dec`.", line = line)
  if (length(matching(paste0("^(?!", grouped, ")[-+]?\\d*[.]\\d+$"))) == 0) {
    place <- sprintf("%s, line %.0f: ", quoted(path), line)
    warn("file", place, doubt, " It is read as a decimal; `dec` settles it.")
  }
}

# The `values` of column `name` of a table from read_table(), or an error that names the line.
check_numeric_column <- function(values, text, name, table, path) {
  refuse <- function(row, ...) {
    line <- attr(table, "lines")[row]
    stop_file(path, quoted(text[row]), " in column ", quoted(name), ..., line = line)
  }
  if (any(is.nan(values))) refuse(which(is.nan(values))[1], " is not a number.")
  commas <- if (attr(table, "layout")$dec == "") grep(",", text, fixed = TRUE, useBytes = TRUE)
  if (length(commas) > 0) {
    # 1,250 is a decimal only if some other value in the column cannot be a group of thousands.
    grouped <- grepl("^[-+]?[1-9][0-9]{0,2},[0-9]{3}$", text[commas], perl = TRUE)
    if (all(grouped) || any(grepl(".", text[!is.na(values)], fixed = TRUE))) {
      refuse(commas[1], " may have a decimal comma or a thousands separator. Give `dec`.")
    }
  }
  values
}

# A column of text, with NA for the marks of a missing value.
text_column <- function(values, text) replace(text, is.na(values) & !is.nan(values), NA)
