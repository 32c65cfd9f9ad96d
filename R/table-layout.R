# Where a table starts and which columns it has, from its first lines.

sample_lines <- 40

# `known` lists the names that each expected column may have. The result has `sep` and `dec`, with
# "" for blanks and for either mark; the `columns` between the empty margins; the `first` row, which
# is `named` if it holds a known name; that row's `width`, `first_line` and `last_line`; and the
# `rows` of the sample from there on.
table_layout <- function(text, source, known = list()) {
  text <- some_lines(text, seq_len(min(sample_lines, length(text$lines))))
  hinted <- isTRUE(grepl("^sep=[\t!#-~]$", text$text[1], perl = TRUE)) # as Excel writes it
  sep <- c(source$sep, if (hinted) substring(text$text[1], 5), guess_separator(text$text))[1]
  if (hinted) text <- some_lines(text, -1)
  sample <- split_fields(text, sep, source, sample = length(text$lines) >= sample_lines - hinted)
  sample <- c(list(cells = do.call(cbind, sample$columns)), sample[-1])
  sample <- some_rows(sample, rowSums(sample$cells != "") > 0)
  if (length(sample$lines) == 0) stop_file(source$name, "it is empty.")

  usual <- commonest(sample$fields)
  start <- if (is.null(source$skip)) first_table_row(sample, usual, known, source$header) else 1
  inform_left_out(source, sample$lines[seq_len(start - 1)], "titles", " `skip` overrules this.")
  sample <- some_rows(sample, start:length(sample$lines))
  if (!isFALSE(source$header) && lacks_first_name(sample, usual)) {
    sample$cells[1, ] <- c("", sample$cells[1, -usual])
    sample$fields[1] <- usual
  }
  used <- which(colSums(sample$cells[, seq_len(sample$fields[1]), drop = FALSE] != "") > 0)
  rows <- sample$cells[, min(used):max(used), drop = FALSE]
  list(
    sep = sep, dec = c(source$dec, "")[1], columns = min(used):max(used), rows = rows,
    first = rows[1, ], named = any(name_key(rows[1, ]) %in% name_key(unlist(known))),
    width = sample$fields[1], first_line = sample$lines[1], last_line = sample$last_lines[1]
  )
}

some_rows <- function(rows, keep) {
  c(list(cells = rows$cells[keep, , drop = FALSE]), some_lines(rows[-1], keep))
}

# The larger in a tie.
commonest <- function(counts) {
  times <- tabulate(match(counts, counts), length(counts))
  max(counts[times == max(times)])
}

# write.table() leaves the column of row names out of the header.
lacks_first_name <- function(sample, usual) {
  sample$fields[1] == usual - 1 && all(sample$fields[-1] == usual & sample$cells[-1, usual] != "")
}

# The row with the most known names, or else the first that is no title. Where several names are
# expected, one alone below a row of data is an animal, such as a sire called Mat.
first_table_row <- function(sample, usual, known, header) {
  cells <- sample$cells[, seq_len(min(ncol(sample$cells), 100)), drop = FALSE]
  unlike <- fields_unlike_below(cells)
  after_titles <- first_after_titles(sample, usual, unlike, rowSums(cells != ""))
  if (length(known) == 0 || isFALSE(header)) {
    return(after_titles)
  }
  is_known <- name_key(sample$cells) %in% name_key(unlist(known))
  names <- rowSums(matrix(is_known, nrow(cells))) * (rowSums(sample$cells != "") > 1)
  best <- which.max(names - 0.5 * startsWith(cells[, 1], "#"))
  among_data <- length(known) > 1 && best > after_titles && unlike[after_titles] == 0
  if (names[best] > among_data) best else after_titles
}

# For each row, how many fields are of a kind (number, word or phrase) that their column never has
# again. In a header that is most of them, and in a row of data none.
fields_unlike_below <- function(cells) {
  numbers <- parse_numbers(cells)
  kinds <- ifelse(is.nan(numbers), 2 + grepl("[ :]", cells, useBytes = TRUE), 1 + 0 * numbers)
  unlike <- apply(matrix(kinds, nrow(cells)), 2, function(kind) {
    last_filled <- max(which(!is.na(kind)), 0)
    !is.na(kind) & !duplicated(kind, fromLast = TRUE) & seq_along(kind) < last_filled
  })
  rowSums(matrix(unlike, nrow(cells)))
}

# Titles are short or mostly empty, but so are a pedigree's founders. Unless a header follows, such
# rows are therefore kept if they look like the rest. `compared` counts the fields in `unlike`.
first_after_titles <- function(sample, usual, unlike, compared) {
  filled <- rowSums(sample$cells != "")
  fits <- sample$fields == usual
  lead <- apply(sample$cells, 1, function(row) row[match(TRUE, nzchar(row))])
  comment <- startsWith(lead, "#")
  alone <- filled == 1 & unlike > 0 & sum(filled == 1 & unlike == 0) == 0
  mostly_empty <- if (max(filled) > 3) filled <= 1 + max(filled) / 4 else alone
  short <- filled <= max(filled) / 2
  first_full <- match(FALSE, ifelse(fits, mostly_empty, short | comment), 1)
  is_header <- 2 * unlike[first_full] >= compared[first_full]
  lone_word <- filled == 1 & !grepl("[0-9]", lead, useBytes = TRUE)
  min(first_full, if (!is_header) which(fits & !comment & !lone_word & unlike == 0))
}

# The stream of a table's rows, for a binding that takes its layout too.
rows_stream <- function(source, layout, header) {
  stream_of(source, if (header) layout$last_line else layout$first_line - 1)
}
