# From a file to lines of UTF-8 text.

#' Arguments of every reader
#'
#' Text files may be gzipped, and may come from a spreadsheet with quotes, empty rows and margins,
#' titles, or `#` comments. What these arguments leave at `NULL` is told from the first lines. A
#' message counts the rows that are left out, and an error names the line.
#'
#' @param sep The character between fields, or `""` for runs of blanks. By default it is the tab,
#'   semicolon, comma or bar that most lines have, or else blanks.
#' @param dec The decimal mark, `"."` or `","`. By default both are read, and a number such as
#'   `1,250` that could hold either a decimal mark or a thousands separator is refused.
#' @param header Whether the first row holds the names of the columns.
#' @param skip The number of lines above the table. By default, rows that look like titles.
#' @param encoding The file's encoding, as [iconv()] names it, such as `"CP1250"`. By default it is
#'   UTF-8, or UTF-16 if the file starts with its byte-order mark. Lines that are not valid UTF-8
#'   are then read as Windows-1252, with a message.
#' @name table-arguments
#' @keywords internal
NULL

table_options <- function(sep = NULL, dec = NULL, header = NULL, skip = NULL, encoding = NULL) {
  if (!is.null(sep) && !grepl("^[\t -!#-~]?$", check_string(sep), perl = TRUE, useBytes = TRUE)) {
    stop_input("sep", "one ASCII character other than a quote, or \"\"", sep)
  }
  if (!is.null(dec)) check_choice(dec, c(".", ","))
  if (!is.null(header)) check_flag(header)
  if (!is.null(skip)) check_count(skip, min = 0)
  if (!is.null(encoding)) encoding <- sub("-BOM$", "", check_string(encoding))
  if (identical(sep, " ")) sep <- ""
  list(sep = sep, dec = dec, header = header, skip = skip, encoding = encoding)
}

warn_table_options <- function(options, unused, what) {
  given <- intersect(unused, names(Filter(length, options)))
  if (length(given) > 0) {
    warn("unused", "These arguments are not used for ", what, ": ", enumerate(given), ".")
  }
}

# A file with its `options`: `name` is for messages, and `path` can be read by lines any number of
# times. For UTF-16 or a pipe that is a copy, which lasts until `frame` exits.
local_source <- function(path, options = table_options(), frame = parent.frame()) {
  source <- list2env(c(options, name = check_file(path), path = check_file(path)))
  copy <- tempfile()
  do.call(on.exit, list(call("unlink", copy), add = TRUE), envir = frame)
  if (file.size(source$path) == 0 && file.append(copy, source$path)) source$path <- copy
  check_container(source)
  wide <- any(grepl("^(utf-?(16|32)|ucs)", fold_case(source$encoding)))
  if (wide || has_utf16_mark(read_bytes(source$path, 2))) {
    write_utf8(decode_text(read_bytes(source$path), source), copy)
    source$path <- copy
    source$encoding <- "UTF-8"
  }
  source
}

# What the bindings take.
stream_of <- function(source, skip = source$skip) {
  list(name = source$name, path = source$path, skip = max(skip, 0))
}

# Refuses what people pass in place of text, and a BGZF file without the empty block that must end
# it (SAM specification, section 4.1.2). Cut at any other block, it is still valid gzip.
check_container <- function(source) {
  connection <- file(source$path, "rb", raw = TRUE)
  on.exit(close(connection))
  hex <- function(n) paste(readBin(connection, "raw", n), collapse = "")
  start <- hex(14)
  kinds <- c(
    "504b0304" = "a zip archive or an Excel workbook", d0cf11e0 = "an Excel workbook",
    fd377a585a = "compressed with xz", "425a68..314159" = "compressed with bzip2"
  )
  for (kind in kinds[vapply(paste0("^", names(kinds)), grepl, NA, start)]) {
    stop_file(source$name, "this is ", kind, ". Save it as text, such as CSV, plain or gzipped.")
  }
  if (grepl("^1f8b0804.{16}4243", start)) {
    seek(connection, max(file.size(source$path) - 28, 0))
    if (hex(28) != "1f8b08040000000000ff0600424302001b0003000000000000000000") {
      stop_file(source$name, "it is truncated: it lacks the block that ends a BGZF file.")
    }
  }
}

# At most `limit` bytes of a plain or compressed file.
read_bytes <- function(path, limit = Inf) {
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  damaged <- function(e) stop_file(path, "it cannot be decompressed: ", conditionMessage(e), ".")
  pieces <- list(raw())
  repeat {
    wanted <- min(limit - sum(lengths(pieces)), 2^22)
    piece <- tryCatch(readBin(connection, "raw", wanted), error = identity, warning = identity)
    if (inherits(piece, "condition")) damaged(piece)
    if (length(piece) == 0) break
    pieces <- c(pieces, list(piece))
  }
  unlist(pieces)
}

has_utf16_mark <- function(bytes) paste(bytes[1:2], collapse = "") %in% c("fffe", "feff")

# The one place where bytes become text. `bytes` is a whole file as a raw vector, or strings from
# the given `lines` of it.
decode_text <- function(bytes, source, lines = NULL) {
  encoding <- source$encoding
  if (is.raw(bytes)) {
    if (is.null(encoding) && has_utf16_mark(bytes)) encoding <- "UTF-16"
    if (is.null(encoding) && any(bytes == 0)) stop_file(source$name, "this is not a text file.")
    bytes <- if (is.null(encoding)) rawToChar(bytes) else list(bytes)
  }
  foreign <- if (is.null(encoding)) which(!validUTF8(bytes)) else seq_along(bytes)
  assumed <- is.null(encoding) && length(foreign) > 0
  if (is.null(encoding)) encoding <- "Windows-1252"
  text <- tryCatch(iconv(bytes[foreign], encoding, "UTF-8"), error = function(e) NA)
  if (anyNA(text)) {
    stop_file(
      source$name, "the text cannot be read as ", encoding, ". Give its `encoding`; ",
      "iconvlist() has the names.",
      line = lines[foreign[is.na(text)][1]]
    )
  }
  if (assumed && is.null(source$announced)) {
    source$announced <- TRUE
    inform(
      "encoding", quoted(source$name), " is not UTF-8, so it is read as Windows-1252. If letters ",
      "come out wrong, give `encoding`."
    )
  }
  normalise_text(replace(unlist(replace(bytes, foreign, "")), foreign, text))
}

# The `text` of the lines that are not blank, and the numbers of those `lines`.
read_lines <- function(source, limit = Inf, skip = source$skip) {
  found <- cpp_read_lines(compute_settings("cpu"), stream_of(source, skip), limit, 1)
  list(text = decode_text(found$text, source, found$lines), lines = found$lines)
}

# The same, but faster, since a string of `text` may hold many lines.
read_text <- function(source, skip = source$skip) {
  found <- cpp_read_lines(compute_settings("cpu"), stream_of(source, skip), Inf, 1000)
  if (!is.null(source$encoding) || !all(validUTF8(found$text))) {
    return(read_lines(source, skip = skip))
  }
  list(text = decode_text(found$text, source), lines = found$lines)
}

some_lines <- function(text, keep) lapply(text, `[`, keep)

inform_left_out <- function(source, lines, as, advice = NULL) {
  if (length(lines) > 0) {
    inform(
      "dropped", "Left out ", counted(length(lines), "line"), " of ", quoted(source$name), " as ",
      as, ": ", enumerate(sprintf("%.0f", lines)), ".", advice
    )
  }
}
