# The distinct migration tables in order, the first generation of each, and which one holds in each
# generation (0 for none).
evaluate_migration <- function(migration, generations, labels) {
  if (is.function(migration)) {
    tables <- call_each_generation(migration, "migration", seq_len(generations))
    differs <- function(t) t == 1 || !identical(tables[[t]], tables[[t - 1]])
    changed <- vapply(seq_len(generations), differs, logical(1))
  } else {
    tables <- list(migration)
    changed <- TRUE
  }
  first <- which(changed)
  tables <- Map(read_migration_table, tables[first], first, list(labels))
  used <- !vapply(tables, is.null, logical(1))
  index <- (cumsum(used) * used)[cumsum(changed)]
  list(
    tables = tables[used], first = first[used], generations = generations,
    index = matrix(as.integer(if (is.function(migration)) c(0, index) else index)),
    populations = max(1, unlist(lapply(tables, function(table) c(table$from, table$to))))
  )
}

stop_migration <- function(t, ...) abort("input", "`migration` in generation ", big(t), ": ", ...)

read_migration_table <- function(table, t, labels) {
  if (length(table) == 0 && !is.function(table)) {
    return(NULL)
  }
  columns <- if (is.list(table)) unclass(table)[c("from", "to", "proportion")]
  if (is.null(columns) || anyNA(names(columns)) || length(unique(lengths(columns))) > 1) {
    stop_migration(
      t, "it must be a data frame with the columns `from`, `to` and `proportion`, not ",
      describe(table), "."
    )
  }
  from <- population_numbers(columns$from, t, labels)
  to <- population_numbers(columns$to, t, labels)
  proportion <- columns$proportion
  bad <- if (is.numeric(proportion)) is.na(proportion) | proportion < 0 else seq_along(to) > 0
  if (any(bad)) {
    i <- which(bad)[1]
    stop_migration(
      t, "the proportion into population ", to[i], " from population ", from[i],
      " must be a number from 0 to 1, not ", describe(proportion[i]), "."
    )
  }
  if (any(from == to)) {
    stop_migration(
      t, "population ", to[from == to][1], " is its own source. Leave that row out: residents ",
      "make up the rest."
    )
  }
  if (length(to) > 0) list(from = from, to = to, proportion = proportion)
}

population_numbers <- function(x, t, labels) {
  numbers <- if (is.numeric(x)) x else match(as.character(x), labels)
  bad <- !is.finite(numbers) | numbers < 1 | numbers != round(numbers)
  if (any(bad)) {
    stop_migration(
      t, describe(as.vector(x)[bad][1]), " is not a population. Use numbers from 1, or the names ",
      "of `size`."
    )
  }
  numbers
}

# `proportions[from, to, k]` is the k-th table with the residents added.
compile_migration <- function(flows, chromosomes) {
  count <- ncol(chromosomes)
  require_memory(16 * count^2 * length(flows$tables), "The migration matrices")
  matrices <- Map(parent_proportions, flows$tables, flows$first, count)
  check_ancestry(matrices, flows$index, chromosomes > 0, flows$generations)
  list(
    migration = flows$index,
    proportions = array(as.numeric(unlist(matrices)), c(count, count, length(matrices)))
  )
}

parent_proportions <- function(table, t, count) {
  named <- max(table$from, table$to)
  if (named > count) {
    stop_migration(t, "there is no population ", named, "; `size` gives ", count, ".")
  }
  shares <- matrix(0, count, count)
  cells <- table$from + (table$to - 1) * count
  for (i in seq_along(cells)) shares[cells[i]] <- shares[cells[i]] + table$proportion[i]
  total <- colSums(shares)
  if (any(total > 1 + 1e-9)) {
    to <- which.max(total)
    stop_migration(
      t, "the proportions into population ", to, " sum to ", describe(total[to]), ", which is ",
      "more than 1."
    )
  }
  # Thirds that sum to 1 on paper leave no residents.
  replaced <- total > 1 - 1e-9
  shares / rep(ifelse(replaced, total, 1), each = count) + diag((1 - total) * !replaced, count)
}

# Every population must have parents that existed. Only generations with a change need a look.
check_ancestry <- function(matrices, index, exists, generations) {
  if (all(exists)) {
    return()
  }
  changes <- function(schedule) if (nrow(schedule) > 1) which(rowSums(diff(schedule) != 0) > 0)
  candidates <- c(1, changes(index), changes(exists), changes(exists) + 1)
  for (t in sort.int(unique(candidates[candidates <= generations]))) {
    k <- schedule_at(index, t)[1]
    absent <- !schedule_at(exists, t - 1)[1, ]
    present <- schedule_at(exists, t)[1, ]
    if (k == 0) {
      if (any(absent & present)) stop_unfounded(t, which(absent & present)[[1]], 0)
    } else {
      check_parents(matrices[[k]], absent, present, t)
    }
  }
}

# `absent` marks the populations that lack in the parents' generation, and `present` those that
# exist in generation `t`.
check_parents <- function(shares, absent, present, t) {
  orphans <- which(shares > 0 & outer(absent, present), arr.ind = TRUE)
  if (nrow(orphans) == 0) {
    return()
  }
  from <- orphans[1, 1]
  to <- orphans[1, 2]
  if (from == to) stop_unfounded(t, to, 1 - shares[to, to])
  stop_migration(
    t, "population ", to, " has parents from population ", from, ", which does not exist in ",
    "generation ", big(t - 1), "."
  )
}

stop_unfounded <- function(t, population, total) {
  stop_migration(
    t, "population ", population, " is founded then, so the proportions into it must sum to 1, ",
    "not ", describe(total), "."
  )
}
