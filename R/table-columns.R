# Columns are found by name.

# The first of each list is the column's own name. Earlier names go before later ones.
animal_names <- c(
  "id", "iid", "animal", "animal_id", "individual", "ind", "progeny", "offspring", "tier",
  "individual_id", "sample", "sample_id"
)

# Lower case in every locale: tolower() gives "ID" a dotless i in Turkish.
fold_case <- function(x) normalise_text(as.character(x), map_case = TRUE)

# "Sire ID", "sire_id" and "#SireID" are one name.
name_key <- function(x) gsub("[ ._#@-]", "", fold_case(x), useBytes = TRUE)

# The position of the first of `variants` among `names`, or NA.
named_column <- function(names, variants) {
  found <- c(match(variants[1], names), match(name_key(variants), name_key(names)))
  found[!is.na(found)][1]
}

# `columns` is the argument in which callers give names or numbers for some of the `roles`.
check_columns <- function(columns, roles) {
  usable <- is.null(columns) || (is.character(columns) || is.numeric(columns)) && !anyNA(columns)
  named <- all(names(check_names(columns, "columns")) %in% roles)
  if (!usable || !named || anyDuplicated(columns)) {
    stop_input("columns", paste("different names or numbers for", enumerate(roles, Inf)), columns)
  }
  columns
}

given_columns <- function(names, columns, where) {
  places <- seq_along(names)
  vapply(columns, function(column) {
    found <- if (is.character(column)) named_column(names, column) else match(column, places)
    if (is.na(found)) {
      abort(
        "input", where, " has no column ", describe(column), "; it has ",
        enumerate(quoted(names), 10), "."
      )
    }
    found
  }, 1L)
}

# `known` with the names that the caller gave, for finding the header.
with_given_names <- function(known, columns) {
  if (is.character(columns)) known[names(columns)] <- as.list(columns)
  known
}

has_column_names <- function(table) !all(grepl("^[VX][0-9]+$", names(table), useBytes = TRUE))

# The position of each column of `known`. Those that neither the caller nor a name gives are the
# remaining columns in order, with a warning if the table has a header and columns to spare.
find_columns <- function(table, known, columns, where) {
  names <- names(table)
  given <- given_columns(names, columns, where)
  found <- vapply(known, named_column, 1L, names = replace(names, given, ""))
  found[names(given)] <- given
  guessed <- is.na(found)
  found[guessed] <- setdiff(seq_along(names), found)[seq_len(sum(guessed))]
  if (any(guessed) && length(names) > length(known) && has_column_names(table)) {
    taken <- sprintf("column %d (%s) for %s", found, quoted(names[found]), names(found))[guessed]
    warn(
      "columns", where, " does not name all of its columns in a known way, so it is read with ",
      enumerate(taken), ". Rename them, or give `columns` when you read it."
    )
  }
  found
}
