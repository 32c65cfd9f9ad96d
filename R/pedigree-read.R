pedigree_headers <- list(
  id = c("id", "iid", "animal", "animal_id", "individual", "ind", "progeny", "offspring", "tier"),
  sire = c("sire", "sire_id", "father", "pat", "vater", "pere", "padre", "vader"),
  dam = c("dam", "dam_id", "mother", "mat", "mutter", "mere", "madre", "moeder")
)

#' Read a pedigree
#'
#' Rows may come in any order. Columns are found by the names `id` (or `animal`), `sire` (`father`)
#' and `dam` (`mother`) in any letter case, and otherwise are the first three. IDs are text, so
#' `007`, `7` and `1e3` are three animals. An unknown parent is `0`, `NA`, `.`, `-`, `*` or blank.
#' An animal may be both sire and dam, also of one offspring.
#'
#' Parents that have no row of their own are added as founders, with a message, and identical rows
#' count once. Rows that conflict, and an animal that is its own ancestor, are errors of class
#' `warpbio_pedigree_error` that show the rows or the loop.
#'
#' @param path A delimited file, with or without a header, as a spreadsheet may save it; a PLINK
#'   .fam file; or a data frame.
#' @return A data frame with the text columns `id`, `sire` and `dam`, and `NA` for unknown parents:
#'   the added founders, and then the animals in the order given.
#' @seealso [pedigree_inbreeding()], [pedigree_matrix()], [pedigree_inverse()]
#' @examples
#' ped <- read_pedigree(system.file("extdata", "herd-pedigree.csv", package = "warpbio"))
#' tail(ped)
#' @export
read_pedigree <- function(path) pedigree_frame(as_pedigree(path, "path"))

pedigree_frame <- function(ped) {
  named <- function(rows) c(NA, ped$id)[rows + 1L]
  data.frame(id = ped$id, sire = named(ped$sire), dam = named(ped$dam))
}

# A checked pedigree: `id`, parents as row numbers or 0, and each animal's generation.
as_pedigree <- function(x, arg = "ped") {
  if (is.matrix(x)) x <- as.data.frame(x)
  from_file <- is.character(x)
  table <- if (from_file) read_pedigree_table(check_path(x, arg)) else x
  if (!is.data.frame(table)) stop_input(arg, "a path or a data frame of animal, sire and dam", x)
  refuse <- function(...) {
    abort("pedigree", if (from_file) quoted(x) else paste0("`", arg, "`"), ": ", ...)
  }
  if (length(table) < 3 || nrow(table) == 0) {
    refuse("a pedigree needs rows of animal, sire and dam.")
  }
  place <- function(rows) {
    if (from_file) sprintf("line %.0f", attr(table, "lines")[rows]) else paste("row", rows)
  }

  ped <- lapply(pedigree_columns(names(table)), function(column) known_ids(table[[column]]))
  if (anyNA(ped$id)) refuse(place(which(is.na(ped$id))[1]), " has no animal ID.")
  if (from_file) check_no_totals(ped$id, attr(table, "lines"), x)
  ped <- drop_repeated_rows(ped, place, refuse)
  founders <- unique(c(rbind(ped$sire, ped$dam)))
  founders <- founders[!is.na(founders) & !founders %in% ped$id]
  inform_unmatched(
    founders, "named as a parent but with no row in the pedigree", "added as founders"
  )
  id <- c(founders, ped$id)
  rows <- function(parents) c(integer(length(founders)), match(parents, id, 0L))
  ped <- list(id = id, sire = rows(ped$sire), dam = rows(ped$dam))
  ped$generation <- cpp_pedigree_generations(ped$sire, ped$dam)
  if (any(ped$generation < 0)) {
    refuse("an animal is its own ancestor. Each is a parent of the next: ", find_loop(ped), ".")
  }
  ped
}

read_pedigree_table <- function(path) {
  if (grepl("[.]fam$", path, ignore.case = TRUE)) {
    return(read_fam(path))
  }
  keys <- unlist(pedigree_headers)
  table <- read_delimited(path, keys, header = NA)
  # A header in other words shows by having no digits, and by its words not occurring again.
  first <- vapply(table, `[`, "", 1)[seq_len(min(3, length(table)))]
  unnamed <- all(grepl("^V[0-9]+$", names(table)))
  words <- unnamed && !any(grepl("[0-9]", first)) && !anyNA(known_ids(first))
  if (words && sum(unlist(table, use.names = FALSE) %in% first) == length(first)) {
    table <- read_delimited(path, keys)
  }
  table
}

# Those found by name, and the rest in order.
pedigree_columns <- function(names) {
  names <- gsub("[ .-]", "_", tolower(names))
  found <- vapply(pedigree_headers, function(keys) c(stats::na.omit(match(keys, names)), NA)[1], 1L)
  found[is.na(found)] <- setdiff(seq_along(names), found)[seq_len(sum(is.na(found)))]
  as.list(found)
}

known_ids <- function(x) {
  x <- as_ids(x)
  padded <- which(startsWith(x, " ") | endsWith(x, " "))
  x[padded] <- trimws(x[padded])
  marks <- c("", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "NULL", "null", ".", "-", "*", "?")
  zeros <- which(startsWith(x, "0"))
  x[c(
    which(x %in% c(marks, "unknown", "Unknown", "UNKNOWN")), zeros[grepl("^0+([.,]0+)?$", x[zeros])]
  )] <- NA
  x
}

drop_repeated_rows <- function(ped, place, refuse) {
  again <- which(duplicated(ped$id))
  if (length(again) == 0) {
    return(ped)
  }
  first <- match(ped$id[again], ped$id)
  show <- function(rows) paste(ped$id[rows], ped$sire[rows], ped$dam[rows], sep = ", ")
  differ <- which(show(first) != show(again))
  if (length(differ) > 0) {
    rows <- c(rbind(first[differ], again[differ]))
    refuse(
      "the rows of ", enumerate(quoted(unique(ped$id[rows]))), " conflict.",
      paste0("\n  ", utils::head(paste0(place(rows), ": ", show(rows)), 10), collapse = "")
    )
  }
  lapply(ped, `[`, -again)
}

# Every animal in or below a loop has a parent that is too, so walking up must come round.
find_loop <- function(ped) {
  looped <- c(FALSE, ped$generation < 0)
  parent <- ifelse(looped[ped$sire + 1L], ped$sire, ped$dam)
  step <- integer(length(parent))
  animal <- which(looped)[1] - 1L
  for (i in seq_len(length(parent) + 1)) {
    if (step[animal] > 0) break
    step[animal] <- i
    animal <- parent[animal]
  }
  loop <- which(step >= step[animal])
  loop <- loop[order(step[loop], decreasing = TRUE)]
  start <- which.min(loop)
  names <- ped$id[c(loop[start:length(loop)], loop[seq_len(start)])]
  if (length(names) > 40) names <- c(utils::head(names, 30), "...", utils::tail(names, 5))
  paste(names, collapse = " > ")
}
