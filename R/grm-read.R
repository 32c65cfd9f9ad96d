#' Read a relationship matrix
#'
#' Reads what [write_grm()] writes, and the matrices of GCTA, PLINK, the BLUPF90 programs and
#' ASReml. The format is told from the name and the content.
#'
#' | File | Layout | IDs |
#' |---|---|---|
#' | .grm.bin, .rel.bin | binary triangle or square | .grm.id, .rel.id |
#' | .rel | triangle or square as text | .rel.id |
#' | .grm.gz, .grm | `row column SNPs value` | .grm.id |
#' | .grm.sp | `row column value`, counted from 0 | .grm.id |
#' | any other | `row column value` | `path_XrefID` or `path.id`; otherwise their numbers |
#' | any other | the whole matrix as a table | in the header and the first column |
#'
#' @param path The file. For GCTA's binary format, any of its three files or their prefix.
#' @param sparse Whether to return a sparse matrix, as suits the inverse of a pedigree's.
#' @inheritParams table-arguments
#' @return A symmetric matrix with IDs as dimnames.
#' @inherit write_grm examples
#' @export
read_grm <- function(path, sparse = FALSE, sep = NULL, dec = NULL, header = NULL, skip = NULL,
                     encoding = NULL) {
  check_flag(sparse)
  options <- table_options(sep, dec, header, skip, encoding)
  path <- sub("[.]grm[.](id|N[.]bin)$", ".grm.bin", check_path(path))
  if (!file.exists(path) && file.exists(paste0(path, ".grm.bin"))) path <- paste0(path, ".grm.bin")
  path <- check_file(path)
  name <- fold_case(basename(path))
  G <- if (grepl("[.](grm|rel)[.]bin$", name)) {
    warn_table_options(options, c("sep", "dec", "header", "skip"), "a binary file")
    read_binary_matrix(path, read_plink_ids(sibling(path, "id"), encoding))
  } else if (grepl("[.]rel([.]gz)?$", name)) {
    warn_table_options(options, c("sep", "header"), "a .rel file")
    ids <- read_plink_ids(plink_id_file(path), encoding)
    source <- local_source(path, options)
    with_ids(cpp_read_triangle(compute_settings("cpu"), stream_of(source), length(ids)), ids)
  } else {
    read_matrix_table(path, options, sparse)
  }
  if (sparse) symmetric_sparse(methods::as(G, "CsparseMatrix")) else G
}

# In place, if `x` is a temporary.
with_ids <- function(x, ids) {
  attributes(x) <- list(dim = dim(x), dimnames = list(ids, ids))
  x
}

read_binary_matrix <- function(path, ids) {
  n <- as.numeric(length(ids))
  forms <- expand.grid(bytes = c(4, 8), square = c(FALSE, TRUE))
  if (endsWith(fold_case(path), ".grm.bin")) forms <- forms[1, ]
  sizes <- forms$bytes * ifelse(forms$square, n^2, n * (n + 1) / 2)
  form <- forms[match(file.size(path), sizes), ]
  if (is.na(form$bytes)) {
    stop_file(
      path, "it has ", big(file.size(path)), " bytes, but the ", counted(n, "animal"), " of its ",
      ".id file need ", enumerate(big(sizes), last = "or"), ". One of the two is truncated or ",
      "misplaced."
    )
  }
  with_ids(cpp_read_binary_matrix(compute_settings("cpu"), path, n, form$bytes, form$square), ids)
}

read_matrix_table <- function(path, options, sparse) {
  source <- local_source(path, options)
  text <- read_lines(source, sample_lines)
  qualifiers <- cumprod(grepl("^\\s*!", text$text)) == 1 # ASReml's, such as !LDET
  layout <- table_layout(some_lines(text, !qualifiers), source)
  if (length(layout$first) < 2) {
    stop_file(
      path, "expected a header of IDs, not ", excerpt(layout$first), ".",
      line = layout$first_line
    )
  }
  if (holds_triplets(layout$rows, path)) {
    read_triplets(source, layout, sparse)
  } else {
    read_square(source, layout)
  }
}

holds_triplets <- function(rows, path) {
  numbered <- !is.na(parse_numbers(rows[1, 1]))
  if (ncol(rows) != 3) {
    return(ncol(rows) == 4 && numbered && grepl("[.]grm([.]gz)?$", fold_case(path)))
  }
  # A 2 x 2 matrix also has three columns, but its header names its rows.
  numbered || nrow(rows) < 3 || !setequal(rows[2:3, 1], rows[1, 2:3])
}

read_triplets <- function(source, layout, sparse) {
  from_zero <- endsWith(fold_case(source$name), ".grm.sp")
  ids <- if (from_zero || length(layout$first) == 4) {
    read_plink_ids(plink_id_file(source$name), source$encoding)
  } else {
    read_triplet_ids(source$name, source$encoding)
  }
  header <- c(source$header, all(is.na(parse_numbers(layout$first[c(1, 3)]))))[1]
  stream <- rows_stream(source, layout, header)
  G <- cpp_read_triplets(compute_settings("cpu"), stream, layout, !from_zero, length(ids), sparse)
  inform_left_out(source, attr(G, "comments"), "comments")
  if (length(if (sparse) G$x else G) == 0) stop_file(source$name, "it holds no matrix.")
  if (is.null(ids)) ids <- as.character(seq_len(if (sparse) max(G$i) + 1L else nrow(G)))
  if (sparse) {
    return(Matrix::sparseMatrix(
      G$j, G$i,
      x = G$x, index1 = FALSE, symmetric = TRUE, dimnames = list(ids, ids)
    ))
  }
  if (8 * length(G) > max(1e9, 100 * file.size(source$name))) {
    inform("memory", "The matrix is mostly zeros: `sparse = TRUE` would take far less memory.")
  }
  attributes(G) <- list(dim = dim(G), dimnames = list(ids, ids))
  G
}

read_square <- function(source, layout) {
  path <- source$name
  header <- !isFALSE(source$header)
  refuse <- function(...) stop_file(path, ..., line = layout$first_line)
  ids <- if (header) from_spreadsheet(layout$first[-1])
  for (column in which(ids == "")) refuse("column ", column + 1, " has no ID.")
  for (id in ids[duplicated(ids)]) refuse("the ID ", quoted(id), " is repeated.")
  settings <- compute_settings("cpu")
  G <- cpp_read_square(settings, rows_stream(source, layout, header), layout)
  inform_left_out(source, attr(G, "comments"), "comments")
  rows <- from_spreadsheet(decode_text(attr(G, "ids"), source))
  if (!header) ids <- c(rows, paste("column", seq_len(ncol(G)) + 1))[seq_len(ncol(G))]
  check_digits_kept(ids, function(i, ...) refuse(...))
  for (id in rows[duplicated(rows) | !rows %in% ids]) {
    stop_file(path, "the row's ID ", quoted(id), " is repeated, or is not in the header.")
  }
  for (id in setdiff(ids, rows)) {
    stop_file(path, "it has no row for ", quoted(id), "; it may be truncated.")
  }
  if (!identical(rows, ids)) G <- G[, match(ids, rows), drop = FALSE]
  attributes(G) <- list(dim = dim(G), dimnames = list(ids, ids))
  withCallingHandlers(
    cpp_check_symmetric(settings, G, "G"),
    warpbio_input_error = function(e) stop_file(path, conditionMessage(e))
  )
  G
}
