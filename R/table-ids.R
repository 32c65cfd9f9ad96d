# The identifiers of animals, samples and subjects.

# IDs as text. as.character() would turn 100000 into "1e+05".
as_ids <- function(x) {
  if (is.object(x) || !is.double(x)) {
    return(as.character(x))
  }
  replace(sprintf(ifelse(x == trunc(x), "%.0f", "%.15g"), x + 0), is.na(x), NA) # -0 + 0 is 0
}

check_ids <- function(ids, what) {
  blank <- which(is.na(ids) | !nzchar(ids))
  if (length(blank) > 0) abort("input", what, " must not be missing, but number ", blank[1], " is.")
  repeated <- anyDuplicated(ids)
  if (repeated > 0) {
    abort(
      "input", what, " must be unique, but ", quoted(ids[repeated]), " is both number ",
      match(ids[repeated], ids), " and number ", repeated, "."
    )
  }
  ids
}
