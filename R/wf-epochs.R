# A model that keeps its epochs has, in place of the schedules of sizes and migration, `epochs`:
#   end, duration   in generations, from the oldest epoch, which is infinite; `end` counts backwards
#   first_size, last_size, linear, inbreeding   matrices of epochs by populations; size 0 is absence
#   migration       rows of epoch, from, to and rate
#   pulses          rows of epoch, from, to, share and pulse. They come before their epoch, in the
#                   order of their numbers. Residents have rows too, and a founding is a pulse.
# The diffusion engine reads these. The discrete engines call tabulate_model() first.

has_epochs <- function(model) !is.null(model[["epochs"]])

epoch_model <- function(epochs, labels, mu, sites, s, h) {
  check_number(sites, min = 0)
  given <- c(list(mu = mu, h = h), if (inherits(s, "wf_fitness")) unclass(s) else list(s = s))
  for (arg in names(Filter(is.function, given))) {
    stop_input(arg, "a number or one number per deme", given[[arg]])
  }
  named <- if (length(labels) > 1) labels
  selection <- evaluate_selection(s, h, 0, named)
  schedules <- c(list(mu = evaluate_schedule(mu, "mu", 0, named, 0, 1)), selection$schedules)
  schedules <- Map(expand_columns, schedules, names(schedules), list(labels))
  model <- c(
    list(
      format_version = wf_model_format, sites = sites, populations = labels, epochs = epochs,
      mutation = schedules$mu * sites
    ),
    compile_selection(selection, schedules, array(1L, dim(schedules$mu), dimnames(schedules$mu)))
  )
  start <- if (sum(epochs$first_size[1, ] > 0) > 1) cpp_wf_relaxation(model)
  model$burn_in <- ceiling(max(start$burn_in, 0))
  model$connected <- !isFALSE(start$connected)
  model$generations <- round(epochs$end[1]) + model$burn_in
  structure(model, class = "wf_model")
}

note_isolated_roots <- function(model) {
  if (!model$connected) {
    inform(
      "separate_start", "Some demes have no common ancestor, so they start apart, with no fixed ",
      "differences between them. Give them an ancestral deme, or migration since infinity."
    )
  }
}

# The epoch that each time lies in. An epoch includes its end.
epoch_at <- function(epochs, ago) length(epochs$end) + 1L - findInterval(ago, rev(epochs$end))

# A row of sizes for each time, which lies in the given epoch.
epoch_sizes <- function(epochs, epoch, ago) {
  remaining <- (ago - epochs$end[epoch]) / epochs$duration[epoch]
  first <- epochs$first_size[epoch, , drop = FALSE]
  last <- epochs$last_size[epoch, , drop = FALSE]
  linear <- epochs$linear[epoch, , drop = FALSE] > 0 | first == last
  ifelse(linear, last + (first - last) * remaining, last * (first / last)^remaining)
}

# These two serve both kinds of model. Times count generations back from the end.
sizes_ago <- function(model, ago) {
  if (has_epochs(model)) {
    return(epoch_sizes(model$epochs, epoch_at(model$epochs, ago), ago))
  }
  schedule_at(model$size, pmax(ceiling(model$generations - ago), 0))
}

end_times <- function(model) {
  sizes <- if (has_epochs(model)) model$epochs$last_size else model$size
  times <- if (has_epochs(model)) model$epochs$end else rev(seq_len(nrow(sizes))) - 1
  times[max.col(t(sizes > 0), "last")]
}

tabulation_obstacle <- function(model) {
  if (!has_epochs(model)) {
    return(NULL)
  }
  sizes <- c(model$epochs$first_size, model$epochs$last_size)
  if (model$generations > 1e7) {
    "more than 10,000,000 generations"
  } else if (any(sizes > 0 & (sizes <= 0.5 | sizes >= 2^30))) {
    "a size under one individual, or over a billion"
  }
}

# The model by generations. Times are rounded to whole ones, and events that then coincide apply in
# their order. Populations that start at infinity with migration get a burn-in.
tabulate_model <- function(model) {
  if (!has_epochs(model)) {
    return(model)
  }
  obstacle <- tabulation_obstacle(model)
  if (!is.null(obstacle)) {
    abort("unsupported", "Only method = \"diffusion\" takes a model with ", obstacle, ".")
  }
  count <- length(model$populations)
  require_memory(100 * count * model$generations, "Tabulating the model by generation")
  epochs <- model$epochs
  epochs$end <- round(epochs$end)
  epochs$duration[-1] <- -diff(epochs$end)
  ago <- model$generations:0
  epoch <- epoch_at(epochs, ago)
  labelled <- function(x) collapse_schedule(array(x, dim(x), list(NULL, model$populations)))
  model$generations <- as.integer(model$generations)
  model$size <- labelled(epoch_sizes(epochs, epoch, ago))
  model$inbreeding <- labelled(epochs$inbreeding[epoch, , drop = FALSE])
  model$chromosomes <- count_chromosomes(model$size, model$inbreeding)
  model[c("migration", "proportions")] <- tabulate_migration(epochs, epoch, count)
  model[c("epochs", "demes")] <- NULL
  model
}

# `epoch` is that of each generation. An epoch has one matrix for its first generation, which
# follows the pulses, and one for the rest.
tabulate_migration <- function(epochs, epoch, count) {
  previous <- c(1L, epoch[-length(epoch)])
  kind <- 2 * epoch + (epoch != previous)
  distinct <- which(!duplicated(kind))
  require_memory(24 * count^2 * length(distinct), "The migration matrices")
  matrices <- lapply(distinct, function(t) {
    pulses <- epochs$pulses[, "epoch"] > previous[t] & epochs$pulses[, "epoch"] <= epoch[t]
    shares <- diag(count)
    for (number in unique(epochs$pulses[pulses, "pulse"])) {
      shares <- shares %*% flow_matrix(epochs$pulses, epochs$pulses[, "pulse"] == number, count)
    }
    shares %*% flow_matrix(epochs$migration, epochs$migration[, "epoch"] == epoch[t], count)
  })
  used <- !vapply(matrices, identical, logical(1), diag(count))
  index <- (cumsum(used) * used)[match(kind, kind[distinct])]
  list(
    matrix(as.integer(replace(index, 1, 0))),
    array(as.numeric(unlist(matrices[used])), c(count, count, sum(used)))
  )
}

# Element [from, to] is the share of the parents of `to`, residents included.
flow_matrix <- function(flows, rows, count) {
  shares <- matrix(0, count, count)
  shares[flows[rows, c("from", "to"), drop = FALSE]] <- flows[rows, 4]
  diag(shares) <- 0
  residents <- 1 - colSums(shares)
  shares + diag(residents * (residents > 1e-9), count)
}

print_epochs <- function(model) {
  epochs <- model$epochs
  cat(
    "Wright-Fisher model: ", counted(length(model$populations), "population"), ", ",
    counted(length(epochs$end), "epoch"), ", ", big(model$sites), " sites\n",
    sep = ""
  )
  if (!is.null(model$dfe)) cat("Fitness effects: ", model$dfe, "; shown at their mean\n", sep = "")
  exists <- epochs$first_size > 0
  first <- max.col(t(exists), "first")
  last <- max.col(t(exists), "last")
  effect <- sum(model$classes[, "effect"] * model$classes[, "weight"])
  cat("\nTimes in generations ago, sizes, and fitness with 1 and 2 derived copies:\n")
  print(data.frame(
    population = model$populations, start = c(Inf, epochs$end)[first], end = epochs$end[last],
    first_size = epochs$first_size[cbind(first, seq_along(first))],
    last_size = epochs$last_size[cbind(last, seq_along(last))],
    w1 = 1 + effect * as.vector(model$heterozygote), w2 = 1 + effect * as.vector(model$homozygote)
  ), row.names = FALSE)
  root <- which(exists[1, ])[1]
  unit <- 2 * epochs$first_size[1, root] / (1 + epochs$inbreeding[1, root])
  cat(sprintf(
    "\nIn dadi's units: theta = %.6g, T = %.6g\n", 2 * unit * model$mutation[root],
    epochs$end[1] / unit
  ))
  invisible(model)
}
