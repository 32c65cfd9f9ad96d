# The files of IDs that go with a relationship matrix. An ID may hold quotes, commas and blanks.

# The lines that are not blank, named by their numbers.
read_id_lines <- function(path, encoding = NULL) {
  source <- local_source(path, table_options(encoding = encoding))
  text <- read_lines(source)
  plain_ids(stats::setNames(trimws(text$text), text$lines))
}

# Without the quotes or the empty last column that R or a spreadsheet gives to every row.
plain_ids <- function(ids) {
  if (all(grepl(".[,;]$", ids))) ids <- sub(".$", "", ids)
  if (all(grepl("^\"[^\"]+\"$", ids))) gsub("\"", "", ids, fixed = TRUE) else ids
}

# Those of `marks` that every line has.
in_every_line <- function(marks, lines) Filter(\(x) all(grepl(x, lines, fixed = TRUE)), marks)

unique_file_ids <- function(ids, path) {
  if (length(ids) == 0) stop_file(path, "it holds no IDs.")
  check_file_ids(list(id = ids), as.numeric(names(ids)), path)
  if (length(ids) > 1 && length(in_every_line(c(",", ";", "\t"), ids)) > 0) {
    warn(
      "file", quoted(path), " may have a further column. It is read as part of the IDs, such as ",
      quoted(ids[[1]]), "."
    )
  }
  unname(ids)
}

# x.rel.id for x.rel and x.rel.gz.
plink_id_file <- function(path) sibling(paste0(sub("[.](gz|sp)$", "", path), "."), "id")

# A family and an ID on each line, or the ID alone.
read_plink_ids <- function(path, encoding = NULL, lines = read_id_lines(path, encoding)) {
  header <- grepl("^\"?#[FfIi][Ii][Dd]", lines)
  column <- if (any(grepl("^\"?#[Ii]", lines[header]))) 1 else 2
  lines <- gsub("[ \t]*\t[ \t]*", "\t", lines[!header])
  if (length(lines) == 0) stop_file(path, "it holds no IDs.")
  tabs <- any(grepl("\t", lines, fixed = TRUE))
  sep <- c("\t"[tabs], if (column == 2) in_every_line(c(";", ","), lines), "")[1]
  text <- list(text = lines, lines = as.numeric(names(lines)))
  rows <- split_fields(text, sep, list(name = path), quote = "")
  for (row in which(rows$fields != rows$fields[1])) {
    stop_file(
      path, "found ", counted(rows$fields[row], "field"), " in place of ", rows$fields[1], ".",
      line = rows$lines[row]
    )
  }
  ids <- rows$columns[[min(column, rows$fields[1])]]
  unique_file_ids(plain_ids(stats::setNames(ids, rows$lines)), path)
}

read_xref_ids <- function(path, encoding) {
  lines <- read_id_lines(path, encoding)
  number <- "^\"?[0-9]+\"?([ \t]+|[,;] *)"
  for (bad in which(!grepl(number, lines))) {
    stop_file(
      path, "expected a number and an ID, not ", excerpt(lines[bad]), ".",
      line = as.numeric(names(lines)[bad])
    )
  }
  unique_file_ids(plain_ids(sub(number, "", lines)), path)
}

# NULL if there is no file of them. That of x.grm may be GCTA's, shared with x.grm.bin.
read_triplet_ids <- function(path, encoding = NULL) {
  files <- paste0(rep(c(path, sub("[.]gz$", "", path)), each = 2), c("_XrefID", ".id"))
  file <- files[file.exists(files)][1]
  if (is.na(file)) {
    return(NULL)
  }
  if (endsWith(file, "_XrefID")) {
    return(read_xref_ids(file, encoding))
  }
  lines <- read_id_lines(file, encoding)
  gcta <- endsWith(file, ".grm.id") && length(in_every_line("\t", lines)) > 0
  if (gcta) read_plink_ids(file, lines = lines) else unique_file_ids(lines, file)
}
