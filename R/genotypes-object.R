genotypes_format <- 1L

# `calls` is a raw matrix laid out as in a .bed file, or an animals x SNPs matrix of dosages.
# `animals` and `snps` are lists of columns, of which only the animals' `id` must be there.
new_genotypes <- function(calls, animals, snps, ploidy) {
  if (is.null(snps$id)) snps$id <- sprintf("snp%d", seq_len(ncol(calls)))
  in_order <- function(columns, names) list2DF(as.list(columns)[intersect(names, names(columns))])
  structure(
    list(
      format_version = genotypes_format,
      calls = calls,
      animals = in_order(animals, c("id", "family", "sire", "dam", "sex")),
      snps = in_order(snps, c("id", "chromosome", "position", "counted", "other")),
      ploidy = as.integer(ploidy)
    ),
    class = "genotypes"
  )
}

# What the bindings take.
panel_of <- function(x) {
  check_stored(x, "genotypes", genotypes_format)
  list(x$calls, nrow(x$animals), nrow(x$snps))
}

panel_of_animals <- function(x, animals) {
  list(select_calls(x, animals, seq_len(ncol(x))), length(animals), ncol(x))
}

select_calls <- function(x, animals, snps) {
  if (has_dosages(x)) {
    x$calls[animals, snps, drop = FALSE]
  } else {
    cpp_select_calls(compute_settings("cpu"), panel_of(x), animals, snps)
  }
}

has_dosages <- function(x) !is.raw(x$calls)

count_alleles <- function(x, settings = compute_settings("cpu")) {
  cpp_count_alleles(settings, panel_of(x))
}

# For each animal, the sum of constant + slope * count + square * count^2 over its called SNPs.
sum_by_animal <- function(x, constant = 0, slope = 0, square = 0,
                          settings = compute_settings("cpu")) {
  cpp_sum_by_animal(settings, panel_of(x), rbind(constant, slope, square + numeric(ncol(x))))
}

#' Genotypes from a matrix
#'
#' A `genotypes` object holds hard calls in two bits each, or dosages as doubles, with a table of
#' animals (`x$animals`) and one of SNPs (`x$snps`). It has `dim()`, `dimnames()`, `[`,
#' `rbind()`, `cbind()`, `as.matrix()`, `print()` and `summary()` methods, and survives [saveRDS()].
#' `rbind()` matches SNPs by name and allele, and `cbind()` matches animals by ID.
#'
#' @param x A matrix with a row for each animal and a column for each SNP, holding allele counts or
#'   dosages from 0 to `ploidy` and `NA` for missing calls; or a data frame like it, with the IDs
#'   in a column called `id` or the like, or as text in the first. Animals without names are
#'   numbered.
#' @param ploidy The number of copies of each chromosome.
#' @param coding `"012"` for counts from 0, `"-101"` for diploid counts from -1, or `"auto"`, which
#'   takes the second if any value is negative.
#' @return An object of class `genotypes`.
#' @references The two-bit codes follow PLINK's .bed format.
#' @seealso [read_genotypes()], [grm()]
#' @examples
#' counts <- rbind(cow = c(0, 1, 2), calf = c(1, 1, NA), bull = c(2, 0, 1))
#' g <- as_genotypes(counts)
#' g
#' as.matrix(g[c("calf", "cow"), -1])
#' summary(g)
#' @export
as_genotypes <- function(x, ploidy = 2, coding = "auto") {
  if (inherits(x, "genotypes")) {
    check_stored(x, "genotypes", genotypes_format)
    x$animals$id <- as_ids(x$animals$id)
    return(x)
  }
  check_coding(coding, ploidy)
  if (is.data.frame(x)) x <- frame_as_matrix(x)
  if (!is.matrix(x) || !is.numeric(x) || length(x) == 0) {
    stop_input("x", "a numeric matrix with animals in rows and SNPs in columns", x)
  }
  ids <- if (is.null(rownames(x))) as.character(seq_len(nrow(x))) else as_ids(rownames(x))
  check_ids(ids, "The row names of `x`")
  shift <- coding_shift(x, ploidy, coding)
  calls <- cpp_pack_matrix(compute_settings("cpu"), x, shift)
  if (is.null(calls)) calls <- if (shift == 0 && is.double(x)) x else x + shift
  new_genotypes(calls, list(id = ids), list(id = normalise_text(colnames(x))), ploidy)
}

check_coding <- function(coding, ploidy) {
  check_count(ploidy, max = 100)
  check_choice(coding, c("auto", "012", "-101"))
  if (coding == "-101" && ploidy != 2) stop_input("ploidy", "2 for the coding -1/0/1", ploidy)
}

frame_as_matrix <- function(x) {
  id <- named_column(names(x), animal_names)
  if (is.na(id) && length(x) > 0 && (is.character(x[[1]]) || is.factor(x[[1]]))) id <- 1
  counts <- as.data.frame(x)[setdiff(seq_along(x), id)]
  usable <- vapply(counts, function(column) is.numeric(column) || all(is.na(column)), NA)
  if (!all(usable)) {
    first <- which(!usable)[1]
    stop_input(paste0("x$", names(counts)[first]), "numeric", counts[[first]])
  }
  counts <- as.matrix(counts)
  if (!is.na(id)) rownames(counts) <- as_ids(x[[id]])
  counts
}

# What to add to the values to make them counts, once they are known to be in range.
coding_shift <- function(x, ploidy, coding) {
  lowest <- min(x, 0, na.rm = TRUE)
  highest <- max(x, 0, na.rm = TRUE)
  shift <- coding == "-101" || (coding == "auto" && ploidy == 2 && lowest < 0 && highest <= 1)
  if (lowest < -shift || highest > ploidy - shift) {
    at <- arrayInd(which(x < -shift | x > ploidy - shift)[1], dim(x))
    stop_input(
      sprintf("x[%d, %d]", at[1], at[2]),
      paste0("NA or a genotype", range_text(0 - shift, ploidy - shift)), x[at]
    )
  }
  as.numeric(shift)
}

#' @export
dim.genotypes <- function(x) c(nrow(x$animals), nrow(x$snps))

#' @export
dimnames.genotypes <- function(x) list(x$animals$id, x$snps$id)

#' @export
`dimnames<-.genotypes` <- function(x, value) {
  if (!is.list(value) || !identical(unname(lengths(value)), dim(x))) {
    abort("input", "Genotypes need a name for each of their animals and SNPs.")
  }
  x$animals$id <- check_ids(as_ids(value[[1]]), "The animals' IDs")
  x$snps$id <- as_ids(value[[2]])
  x
}

#' @export
as.matrix.genotypes <- function(x, ...) {
  warn_unused(...)
  counts <- if (has_dosages(x)) x$calls else cpp_unpack_calls(compute_settings("cpu"), panel_of(x))
  dimnames(counts) <- dimnames(x)
  counts
}

#' @export
`[.genotypes` <- function(x, i, j, ..., drop = FALSE) {
  if (nargs() - (!missing(drop)) != 3) {
    abort("input", "Genotypes take two subscripts, as in `x[animals, snps]`.")
  }
  i <- if (missing(i)) seq_len(nrow(x)) else resolve_subscript(i, rownames(x), "animal")
  j <- if (missing(j)) seq_len(ncol(x)) else resolve_subscript(j, colnames(x), "SNP")
  check_ids(rownames(x)[i], "The chosen animals")
  calls <- select_calls(x, i, j)
  new_genotypes(calls, lapply(x$animals, `[`, i), lapply(x$snps, `[`, j), x$ploidy)
}

resolve_subscript <- function(index, ids, noun) {
  if (is.factor(index) || is.character(index)) {
    index <- as_ids(index)
    ids <- as_ids(ids)
  }
  if (is.numeric(index) && any(index < 0, na.rm = TRUE) && !isTRUE(all(index <= 0))) {
    abort("input", "Negative ", noun, " subscripts cannot be mixed with positive ones or NA.")
  }
  if (is.character(index)) {
    unknown <- setdiff(index, ids)
    if (length(unknown) > 0) {
      abort("input", "No ", noun, " is called ", enumerate(quoted(unknown), last = "or"), ".")
    }
    return(match(index, ids))
  }
  positions <- if (is.numeric(index) || is.logical(index)) seq_along(ids)[index] else NA
  if (anyNA(positions)) {
    abort("input", "A subscript is NA or beyond the ", counted(length(ids), noun), ".")
  }
  positions
}

genotypes_title <- function(x) {
  paste0(
    "Genotypes of ", counted(nrow(x), "animal"), " at ", counted(ncol(x), "SNP"),
    if (has_dosages(x)) ", as dosages", if (x$ploidy != 2) paste(", ploidy", x$ploidy)
  )
}

#' @export
print.genotypes <- function(x, ...) {
  warn_unused(...)
  cat(genotypes_title(check_stored(x, "genotypes", genotypes_format)), "\n", sep = "")
  corner <- pmin(dim(x), c(6, 8))
  print(as.matrix(x[seq_len(corner[1]), seq_len(corner[2])]), digits = 3)
  if (any(corner < dim(x))) cat("...\n")
  invisible(x)
}

#' @export
summary.genotypes <- function(object, ...) {
  warn_unused(...)
  counts <- count_alleles(object)
  counts$called[counts$called == 0] <- NA
  freq <- counts$alleles / (object$ploidy * counts$called)
  structure(
    list(
      title = genotypes_title(object),
      chromosomes = unique(object$snps$chromosome),
      snps = data.frame(
        id = colnames(object), call_rate = pmax(counts$called, 0, na.rm = TRUE) / nrow(object),
        freq = freq, maf = pmin(freq, 1 - freq),
        heterozygosity = counts$heterozygous / counts$called
      ),
      animals = data.frame(
        id = rownames(object), call_rate = sum_by_animal(object, constant = 1) / ncol(object)
      )
    ),
    class = "summary.genotypes"
  )
}

#' @export
print.summary.genotypes <- function(x, ...) {
  warn_unused(...)
  cat(x$title, "\n", sep = "")
  if (length(x$chromosomes) > 0) cat("Chromosomes:", length(x$chromosomes), "\n")
  cat(sprintf("Missing calls: %.2f%%\n", 100 * (1 - mean(x$snps$call_rate))))
  cat(
    "Monomorphic SNPs: ", sum(x$snps$maf == 0, na.rm = TRUE), "; with no calls: ",
    sum(x$snps$call_rate == 0), "\n",
    sep = ""
  )
  spread <- function(values) stats::quantile(values, na.rm = TRUE)
  print(rbind(
    "Minor allele frequency" = spread(x$snps$maf),
    "Call rate of SNPs" = spread(x$snps$call_rate),
    "Call rate of animals" = spread(x$animals$call_rate)
  ), digits = 3)
  invisible(x)
}
