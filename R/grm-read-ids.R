# The files of IDs that go with a relationship matrix.

# The lines that are not blank, named by their numbers.
read_id_lines <- function(path) {
  lines <- trimws(read_text_lines(path))
  plain_ids(stats::setNames(lines, seq_along(lines))[nzchar(lines)])
}

# Without the quotes or the empty last column that R or a spreadsheet gives to every row.
plain_ids <- function(ids) {
  if (all(grepl(".[,;]$", ids))) ids <- sub(".$", "", ids)
  if (all(grepl("^\"[^\"]+\"$", ids))) gsub("\"", "", ids, fixed = TRUE) else ids
}

in_every_line <- function(mark, lines) all(grepl(mark, lines, fixed = TRUE))

unique_file_ids <- function(ids, path) {
  if (length(ids) == 0) stop_file(path, "it holds no IDs.")
  check_file_ids(list(id = ids), as.numeric(names(ids)), path)
  if (length(ids) > 1 && any(vapply(c(",", ";", "\t"), in_every_line, NA, ids))) {
    warn(
      "file", quoted(path), " may have a further column. It is read as part of the IDs, such as ",
      quoted(ids[[1]]), "."
    )
  }
  unname(ids)
}

read_plink_ids <- function(path) {
  lines <- read_id_lines(path)
  header <- grepl("^\"?#[FI]ID", lines, ignore.case = TRUE)
  column <- if (any(grepl("^\"?#IID", lines, ignore.case = TRUE))) 1 else 2
  lines <- lines[!header]
  splits_all <- vapply(c(";", ","), in_every_line, NA, lines)
  separator <- if (any(grepl("\t", lines, fixed = TRUE))) {
    " *\t[ \t]*"
  } else if (column == 2 && any(splits_all)) {
    paste0(" *", names(which(splits_all))[1], " *")
  } else {
    " +"
  }
  fields <- strsplit(lines, separator)
  uneven <- which(lengths(fields) != lengths(fields)[1])[1]
  if (!is.na(uneven)) {
    stop_file(
      path, "found ", counted(lengths(fields)[uneven], "field"), " in place of ",
      lengths(fields)[1], ".",
      line = as.numeric(names(lines)[uneven])
    )
  }
  unique_file_ids(plain_ids(vapply(fields, function(x) x[min(column, length(x))], "")), path)
}

read_xref_ids <- function(path) {
  lines <- read_id_lines(path)
  number <- "^\"?[0-9]+\"?([ \t]+|[,;] *)"
  bad <- which(!grepl(number, lines))[1]
  if (!is.na(bad)) {
    stop_file(
      path, "expected a number and an ID, not ", quoted(substr(lines[bad], 1, 40)), ".",
      line = as.numeric(names(lines)[bad])
    )
  }
  unique_file_ids(plain_ids(sub(number, "", lines)), path)
}

# NULL if there is no file of them.
read_triplet_ids <- function(path) {
  files <- paste0(sub("[.]gz$", "", path), c("_XrefID", ".id"))
  if (file.exists(files[1])) {
    read_xref_ids(files[1])
  } else if (file.exists(files[2])) {
    unique_file_ids(read_id_lines(files[2]), files[2])
  }
}
