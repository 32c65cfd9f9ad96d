# The table that says which sample belongs to which population.

population_names <- function() {
  list(
    sample = union("sample", animal_names),
    population = c("population", "pop", "group", "breed", "cluster")
  )
}

population_table <- function(table, columns, options) {
  if (is.character(table)) {
    source <- local_source(table, options)
    known <- with_given_names(population_names(), columns)
    table <- read_table(source, known, is_header = function(first, columns) FALSE)
  }
  if (!is.data.frame(table) || length(table) < 2 || nrow(table) == 0) {
    abort("input", "`populations` must be a table with a column of samples and one of populations.")
  }
  table
}

# PLINK's has no header, and a family, a sample and a cluster on each line.
is_cluster_file <- function(table, samples) {
  if (length(table) < 3 || has_column_names(table)) {
    return(FALSE)
  }
  second <- as_ids(table[[2]])
  !anyDuplicated(second) && all(second %in% samples)
}

# The samples of each population, in order of first appearance.
population_members <- function(table, columns, samples) {
  if (is.null(columns) && is_cluster_file(table, samples)) {
    inform("guess", "`populations` is read as PLINK's clusters: family, sample and population.")
    columns <- c(sample = 2, population = 3)
  }
  columns <- find_columns(table, population_names(), columns, "`populations`")
  ids <- check_ids(as_ids(table[[columns[1]]]), "The samples in `populations`")
  labels <- as_ids(table[[columns[2]]])
  blank <- is.na(labels) | !nzchar(labels)
  if (any(blank)) {
    abort("input", "`populations` gives no population for ", quoted(ids[blank][1]), ".")
  }
  distinct <- unique(labels)
  simplified <- gsub("[ \t\u00a0]|[.,;]+$", "", fold_case(distinct))
  if (anyDuplicated(simplified)) {
    alike <- quoted(distinct[simplified == simplified[anyDuplicated(simplified)]])
    abort("input", "`populations` has ", enumerate(alike), ". Spell them alike, or further apart.")
  }
  split(ids, factor(labels, distinct))
}
