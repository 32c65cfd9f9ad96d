#' Read genotypes from a file
#'
#' Reads the usual formats of animal and plant breeding into two bits a call. Every chromosome
#' counts, every animal counts as a founder, and IDs stay text.
#'
#' | `format` | File | Counted allele |
#' |---|---|---|
#' | `"bed"` | PLINK .bed, with its .bim and .fam | the first of the .bim |
#' | `"ped"` | PLINK .ped, with its .map | the minor one |
#' | `"raw"` | PLINK .raw (`--export A`) | as in the header |
#' | `"vcf"` | VCF; records with several ALT alleles are left out, with a message | ALT |
#' | `"blupf90"` | an ID, then one string of 0, 1, 2 and 5, or of dosages like `1.25` | as given |
#' | `"csv"` | an ID, then counts or dosages; any separator; a header is optional | as given |
#'
#' Text files may be gzipped, and may come from a spreadsheet with decimal commas, a byte-order
#' mark, quotes, blank rows or a title. A truncated file, a stray code, a repeated ID, a position
#' that is not a whole number or a last row of totals is an error that names the place.
#'
#' @param path The file. For PLINK files, any of the set or their common prefix.
#' @param format See the table. By default it is told from the name and the content.
#' @inheritParams as_genotypes
#' @param na Further marks of a missing call, such as `"9"`. An empty field, `NA`, `.`, `-` and the
#'   like always are, as is 5 in a BLUPF90 file.
#' @param dosages Whether to take a VCF's `DS` field even where it also has `GT`.
#' @param family_ids Whether IDs in PLINK files become `family_id`, for when they repeat between
#'   families.
#' @return An object of class `genotypes`; see [as_genotypes()].
#' @references The formats are those of PLINK 1.9, the VCF specification and the BLUPF90 programs.
#' @examples
#' herd <- read_genotypes(system.file("extdata", "herd.bed", package = "warpbio"))
#' herd
#' summary(herd)
#' @export
read_genotypes <- function(path, format = "auto", ploidy = 2, coding = "auto", na = character(),
                           dosages = FALSE, family_ids = FALSE) {
  check_choice(format, c("auto", "bed", "ped", "raw", "vcf", "blupf90", "csv", "tsv"))
  check_coding(coding, ploidy)
  check_flag(dosages)
  check_flag(family_ids)
  if (!is.atomic(na) && !is.null(na)) stop_input("na", "a vector of marks", na)
  path <- check_file(main_plink_file(check_path(path)))
  if (format == "auto") format <- guess_genotype_format(path)
  if (format %in% c("bed", "ped") && ploidy != 2) stop_input("ploidy", "2 for PLINK files", ploidy)
  settings <- compute_settings("cpu")
  panel <- switch(format,
    bed = read_bed_files(path, settings),
    ped = read_ped_files(path, settings),
    cpp_read_panel(settings, path, format, ploidy, coding, as.character(na), dosages)
  )
  if (length(panel$calls) == 0) stop_file(path, "it holds no genotypes.")
  if (isTRUE(panel$multiallelic > 0)) {
    records <- counted(panel$multiallelic, "record")
    inform("dropped", "Left out ", records, " with several ALT alleles.")
  }
  if (family_ids && !is.null(panel$animals$family)) {
    panel$animals$id <- paste(panel$animals$family, panel$animals$id, sep = "_")
  }
  check_file_ids(panel$animals, panel$lines, if (format == "bed") sibling(path, "fam") else path)
  if (format %in% c("csv", "tsv")) check_table_ids(panel$animals$id, panel$lines, ploidy, path)
  snps <- as.list(panel$snps)
  if (!is.null(snps$position)) snps$position <- parse_numbers(snps$position)
  new_genotypes(panel$calls, panel$animals, snps, ploidy)
}

# The file of a PLINK set that has another extension, in the same letter case if there is one.
sibling <- function(path, extension) {
  stem <- sub("[.][^./]*([.]gz)?$", "", path)
  candidates <- paste0(stem, ".", c(extension, toupper(extension), paste0(extension, ".gz")))
  c(candidates[file.exists(candidates)], candidates)[1]
}

main_plink_file <- function(path) {
  if (grepl("[.](bim|fam)$", path, ignore.case = TRUE)) {
    return(sibling(path, "bed"))
  }
  if (grepl("[.]map$", path, ignore.case = TRUE)) {
    return(sibling(path, "ped"))
  }
  candidates <- paste0(path, c("", ".bed", ".ped"))
  c(candidates[utils::file_test("-f", candidates)], path)[1]
}

guess_genotype_format <- function(path) {
  extension <- tolower(sub(".*[.]", "", sub("[.]b?gz$", "", basename(path), ignore.case = TRUE)))
  if (extension %in% c("bed", "ped", "raw", "vcf")) {
    return(extension)
  }
  if (extension %in% c("pgen", "bcf", "bgen")) {
    stop_file(path, "this format cannot be read. Convert it with plink2 --make-bed.")
  }
  lines <- grep("[^ \t]", read_text_lines(path, 10), value = TRUE)
  id_and_string <- "^\\s*[^\\s,;]+\\s+\\d(\\d|[.]\\d{3}[.])[^\\s,;]*\\s*$"
  if (any(grepl("^(##fileformat=VCF|#CHROM)", lines))) {
    "vcf"
  } else if (grepl(id_and_string, lines[1], perl = TRUE)) {
    "blupf90"
  } else {
    "csv"
  }
}

read_snp_map <- function(path, layouts) {
  snps <- read_words(path, layouts)
  bad <- which(is.nan(parse_numbers(snps$position, whole = TRUE)))[1]
  if (!is.na(bad)) {
    stop_file(
      path, "the position ", quoted(snps$position[bad]), " is not a whole number.",
      line = attr(snps, "lines")[bad]
    )
  }
  snps
}

read_fam <- function(path) {
  columns <- c("family", "id", "sire", "dam", "sex")
  read_words(path, list(c(columns, "phenotype"), columns))
}

read_bed_files <- function(path, settings) {
  animals <- read_fam(sibling(path, "fam"))
  snps <- read_snp_map(sibling(path, "bim"), list(
    c("chromosome", "id", "cm", "position", "counted", "other"),
    c("chromosome", "id", "position", "counted", "other")
  ))
  bed <- cpp_read_bed(settings, path, nrow(animals), nrow(snps))
  if (bed$spare_calls) {
    warn(
      "file", quoted(path), " seems to hold more animals than the ", nrow(animals), " of its .fam ",
      "file. If a line of that is lost, the animals after it have the wrong genotypes."
    )
  }
  list(calls = bed$calls, animals = animals, snps = snps, lines = attr(animals, "lines"))
}

read_ped_files <- function(path, settings) {
  snps <- read_snp_map(sibling(path, "map"), list(
    c("chromosome", "id", "cm", "position"), c("chromosome", "id", "position")
  ))
  panel <- cpp_read_ped(settings, path, nrow(snps))
  panel$snps <- c(snps, panel$snps)
  panel
}

check_table_ids <- function(ids, lines, ploidy, path) {
  check_no_totals(ids, lines, path)
  numbers <- parse_numbers(ids)
  if (isTRUE(all(numbers >= -1 & numbers <= ploidy)) && any(numbers %% 1 != 0)) {
    stop_file(path, "the first column holds dosages, such as ", ids[1], ", in place of IDs.")
  }
}

check_file_ids <- function(animals, lines, path) {
  ids <- animals$id
  if (!all(nzchar(ids))) stop_file(path, "an animal has no ID.", line = lines[!nzchar(ids)][1])
  again <- anyDuplicated(ids)
  if (again > 0) {
    first <- match(ids[again], ids)
    stop_file(
      path, "the ID ", quoted(ids[again]), " of animal ", again, " is repeated: animal ", first,
      " has it too", if (lines[first] != lines[again]) sprintf(", on line %.0f", lines[first]), ".",
      if (!identical(animals$family[first], animals$family[again])) {
        " Their families differ, so `family_ids = TRUE` would tell them apart."
      },
      line = lines[again]
    )
  }
}
