grm_formats <- c("gcta", "plink", "blupf90", "asreml", "csv")

#' Write a relationship matrix
#'
#' | `format` | Files | Layout |
#' |---|---|---|
#' | `"gcta"`, `"plink"` | .grm.bin, .grm.id, .grm.N.bin | lower triangle in single precision |
#' | `"blupf90"` | `path`, `path_XrefID` | `row column value`, upper triangle |
#' | `"asreml"` | `path`, `path.id` | `row column value`, lower triangle, sorted by row |
#' | `"csv"` | `path` | the whole matrix, with IDs in the header and the first column |
#'
#' Text holds each number exactly; triplets leave out zeros off the diagonal. Files are written
#' under another name and then renamed, so a failure leaves earlier ones whole. A spreadsheet would
#' take an ID that starts with `=`, `+`, `-` or `@` for a formula, so CSV has an apostrophe before
#' it, which [read_grm()] removes.
#'
#' @param G A symmetric matrix with IDs as dimnames, dense or sparse, such as one from [grm()],
#'   [grm_inverse()] or [single_step_inverse()].
#' @param path The file. For GCTA's format, the .grm.bin file or the prefix of the three.
#' @param format See the table. By default `.csv` means CSV, `.grm` and `.giv` mean ASReml, and
#'   `.grm.bin` or no extension means GCTA.
#' @param genotypes The genotypes that `G` came from, for .grm.N.bin to hold the number of SNPs
#'   called in both animals. Otherwise it holds the number of SNPs in `G` for every pair, and is not
#'   written for a matrix that did not come straight from [grm()].
#' @return The paths that were written, invisibly.
#' @seealso [read_grm()]
#' @references The layouts are those of GCTA, PLINK, the BLUPF90 programs and ASReml.
#' @examples
#' G <- grm(system.file("extdata", "herd.bed", package = "warpbio"))
#' files <- write_grm(G, file.path(tempdir(), "herd.grm.bin"))
#' max(abs(read_grm(files[1]) - G))
#' unlink(files)
#' @export
write_grm <- function(G, path, format = NULL, genotypes = NULL) {
  settings <- compute_settings("cpu")
  path <- check_path(path)
  if (is.null(format)) format <- format_from_name(path)
  check_choice(format, grm_formats)
  sparse <- inherits(G, "sparseMatrix") && format %in% c("blupf90", "asreml")
  G <- if (sparse) symmetric_sparse(G) else square_matrix(G)
  ids <- writable_ids(matrix_ids(G), "G")
  if (!identical(plain_ids(ids), ids)) stop_input("G", "named without quotes or end marks", ids[1])
  if (!sparse) cpp_check_symmetric(settings, G, "G")
  if (format %in% c("gcta", "plink")) {
    return(write_gcta(G, ids, path, genotypes, settings))
  }
  if (grepl("[.]([sd](giv|grm)|gz)$", fold_case(path))) {
    warn("file", quoted(path), " is plain text, but its name tells other programs that it is not.")
  }
  id_file <- paste0(path, c(blupf90 = "_XrefID", asreml = ".id"))
  paths <- c(path, id_file[format == c("blupf90", "asreml")])
  # GCTA's own file of IDs serves both formats.
  has_ids <- format == "asreml" && endsWith(path, ".grm") && shares_ids(path, "", ids)
  write_atomically(if (has_ids) path else paths, function(files) {
    if (sparse) {
      # A compressed column of one triangle is a row of the other.
      part <- if (format == "asreml") Matrix::triu(G) else Matrix::tril(G)
      cpp_write_sparse(settings, files[1], part@p, part@i, part@x)
    } else {
      cpp_write_matrix(settings, files[1], format, G, for_spreadsheet(ids))
    }
    if (format == "blupf90") write_utf8(paste(seq_along(ids), ids), files[2])
    if (format == "asreml" && !has_ids) write_utf8(ids, files[2])
  })
  # IDs left by the other format would be read in place of these.
  if (format == "asreml") unlink(id_file[1])
  invisible(paths)
}

# x.grm, x.grm.bin, x.grm.gz and x.grm.sp all have their IDs in x.grm.id. Whether one of them other
# than `stem` with `suffix` is there and has these `ids`; other IDs are an error.
shares_ids <- function(stem, suffix, ids) {
  others <- paste0(stem, setdiff(c("", ".bin", ".gz", ".sp"), suffix))
  other <- others[file.exists(others) & file.exists(paste0(stem, ".id"))][1]
  if (!is.na(other) && !identical(read_triplet_ids(stem), ids)) {
    stop_file(
      paste0(stem, ".id"), "it holds the IDs of ", quoted(other), ", which differ. Choose another ",
      "name, or remove that matrix."
    )
  }
  !is.na(other)
}

for_spreadsheet <- function(ids) sub("^(?!-[0-9]+$)('*[=+@-])", "'\\1", ids, perl = TRUE)
from_spreadsheet <- function(ids) sub("^'(?!-[0-9]+$)('*[=+@-])", "\\1", ids, perl = TRUE)

format_from_name <- function(path) {
  name <- fold_case(basename(path))
  if (endsWith(name, ".csv")) {
    "csv"
  } else if (grepl("[.](grm|giv|sgiv)$", name)) {
    "asreml"
  } else if (grepl("[.]grm[.]bin$|^[^.]*$", name)) {
    "gcta"
  } else {
    abort("input", "The name ", quoted(path), " does not tell the format; give `format`.")
  }
}

check_gcta_name <- function(file) {
  if (!nzchar(check_string(file)) || grepl("[.](csv|grm|giv|sgiv)$", fold_case(file))) {
    stop_input("file", "a .grm.bin file or its prefix", file)
  }
}

writable_ids <- function(ids, arg) {
  ids <- check_ids(as_ids(ids), paste0("The IDs of `", arg, "`"))
  for (id in ids[!validUTF8(ids)]) stop_input(arg, "named with valid text", id)
  unfit <- grep("[[:cntrl:]]|^ | $", ids)
  if (length(unfit) > 0) stop_input(arg, "named without line breaks or outer blanks", ids[unfit[1]])
  ids
}

write_gcta <- function(G, ids, path, genotypes, settings) {
  model <- model_of(G)
  counts <- if (!is.null(genotypes)) {
    shared_calls(genotypes_argument(genotypes)[ids, ], model)
  } else if (!is.null(model)) {
    snp_counts(model, ids)
  }
  write_gcta_files(path, ids, model, !is.null(counts), function(matrix_file, counts_file) {
    cpp_write_matrix(settings, matrix_file, "gcta", G, ids)
    if (!is.null(counts)) cpp_write_matrix(settings, counts_file, "gcta", counts, ids)
  })
}

# Writes the IDs, and has `write` fill the matrix and, if it is `counted`, the numbers of SNPs.
write_gcta_files <- function(path, ids, model, counted, write) {
  families <- if (length(model$families) == length(ids)) model$families else ids
  paths <- paste0(sub("[.]grm[.]bin$", "", path), c(".grm.bin", ".grm.id", ".grm.N.bin"))
  shares_ids(sub("[.]bin$", "", paths[1]), ".bin", ids)
  written <- write_atomically(paths[c(TRUE, TRUE, counted)], function(files) {
    write_utf8(paste(families, ids, sep = "\t"), files[2])
    write(files[1], files[3])
  })
  if (!counted) unlink(paths[3]) # it would belong to an earlier matrix
  invisible(written)
}

# One column, which stands for all.
snp_counts <- function(model, ids) rep(as.numeric(sum(model$counted)), length(ids))

# For each pair of animals, how many of the model's SNPs are called in both.
shared_calls <- function(x, model) {
  if (!is.null(model) && !identical(colnames(x), model$snps)) {
    abort("input", "`genotypes` must have the SNPs that `G` was built from.")
  }
  weight <- if (is.null(model)) rep(1, ncol(x)) else as.numeric(model$counted)
  cpp_multiply(compute_settings("auto"), panel_of(x), NULL, called_spec(weight))
}
