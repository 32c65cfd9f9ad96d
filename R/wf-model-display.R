#' @export
print.wf_model <- function(x, ...) {
  warn_unused(...)
  check_wf_model(x)
  cat(
    "Wright-Fisher model: ", counted(length(x$populations), "population"), ", ",
    counted(x$generations, "generation"), ", ", big(x$sites), " sites\n",
    sep = ""
  )
  if (!is.null(x$dfe)) cat("Fitness effects: ", x$dfe, "; shown at their mean\n", sep = "")
  if (length(x$curves) > 0) cat("Selection depends on the frequency; shown at 0.5\n")
  states <- do.call(rbind, lapply(unique(c(0, x$generations)), population_states, model = x))
  states <- states[states$chromosomes > 0, ]
  cat("\nSizes, and fitness with 0, 1 and 2 derived copies:\n")
  print(states, row.names = FALSE)
  print_dadi_units(x, states)
  invisible(x)
}

population_states <- function(model, t) {
  at <- function(name) unname(schedule_at(model[[name]], t)[1, ])
  factor <- if (length(model$curves) > 0) {
    model$curves[curve_frequencies == 0.5, at("curve")]
  } else {
    sum(model$classes[, "effect"] * model$classes[, "weight"])
  }
  data.frame(
    generation = as.integer(t), population = model$populations, size = at("size"),
    chromosomes = at("chromosomes"), inbreeding = at("inbreeding"), w0 = 1,
    w1 = 1 + factor * at("heterozygote"), w2 = 1 + factor * at("homozygote")
  )
}

# dadi's fitnesses are 1, 1 + 2hs and 1 + 2s, and its unit is the first population in generation 0.
print_dadi_units <- function(model, states) {
  unit <- states$chromosomes[1]
  theta <- 2 * unit * model$mutation[1, match(states$population[1], model$populations)]
  cat(sprintf("\nIn dadi's units: theta = %.6g, T = %.6g\n", theta, model$generations / unit))
  f <- states$inbreeding
  s <- states$w2 - 1
  h <- ((states$w1 - 1) / s * (1 - f) + f) / (1 + f)
  units <- data.frame(
    states[c("generation", "population")],
    nu = states$chromosomes / unit, gamma = unit * (1 + f) / 2 * s,
    h = ifelse(s == 0, ifelse(states$w1 == 1, 0.5, NA), h)
  )
  print(units, row.names = FALSE, digits = 4)
  flows <- migration_rows(model, schedule_at(model$migration, model$generations)[1])
  if (nrow(flows) > 0) {
    rates <- sprintf("m%d%d = %.4g", flows$to, flows$from, unit * flows$proportion)
    cat("Migration in the last generation: ", enumerate(rates, 12), "\n", sep = "")
  }
}

# The k-th migration table, without residents.
migration_rows <- function(model, k) {
  count <- if (k == 0) 0 else length(model$populations)
  shares <- matrix(model$proportions[, , k], count, count) * (1 - diag(count))
  pairs <- which(shares > 0, arr.ind = TRUE)
  data.frame(from = pairs[, 1], to = pairs[, 2], proportion = shares[pairs])
}

#' @export
plot.wf_model <- function(x, ...) {
  check_wf_model(x)
  index <- schedule_at(x$migration, 0:x$generations)[-1]
  periods <- rle(index)
  last <- cumsum(periods$lengths)
  shown <- which(periods$values > 0)
  shown <- shown[thin(length(shown), 40)]
  t <- sort(unique(c(thin(x$generations + 1, 2000) - 1, last[shown], last[shown] - 1)))
  half <- schedule_at(x$size, t) / 2
  widest <- apply(half, 2, max)
  centre <- cumsum(2 * widest + max(widest)) - widest - max(widest)
  plot_frame(list(
    xlim = c(0, max(centre + widest)), ylim = c(max(x$generations, 1), 0), xaxt = "n",
    xlab = "Population (width is size)", ylab = "Generation"
  ), ...)
  graphics::axis(1, centre, x$populations)
  colours <- grDevices::hcl.colors(length(centre), "Set 2")
  for (p in seq_along(centre)) {
    outline <- centre[p] + c(-half[, p], rev(half[, p]))
    graphics::polygon(outline, c(t, rev(t)), col = colours[p], border = NA)
  }
  for (i in shown) {
    draw_migration(migration_rows(x, periods$values[i]), centre, last[i], periods$lengths[i])
  }
  invisible(x)
}

# At most `most` of 1 to n, evenly spread.
thin <- function(n, most) unique(round(seq(1, n, length.out = min(n, most))))

# Pulses are solid arrows; lasting migration is dashed, spread over its generations.
draw_migration <- function(flows, centre, last, length) {
  if (nrow(flows) == 0) {
    return()
  }
  y <- last - (length - 1) * seq_len(nrow(flows)) / (nrow(flows) + 1)
  graphics::arrows(
    centre[flows$from], y, centre[flows$to], y,
    length = 0.08, lty = if (length == 1) 1 else 2
  )
}

# An empty plot whose `defaults` give way to the user's arguments.
plot_frame <- function(defaults, ...) {
  do.call(graphics::plot, c(list(NA, type = "n"), utils::modifyList(defaults, list(...))))
}
