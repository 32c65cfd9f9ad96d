#' Plot a solution or a sweep
#'
#' A solution is drawn as a line for each output. A sweep is drawn as a line for each set or, if it
#' holds summaries, as those against its one varying column, or as a map over two.
#'
#' @param x The result of [ode_solve()] or [ode_sweep()].
#' @param outputs,output The outputs to draw; by default all of a solution's and a sweep's first.
#' @param max_sets The most trajectories to draw, evenly picked.
#' @param ... Graphical arguments, such as `log`, `col` or `main`.
#' @return `x`, invisibly.
#' @examples
#' decay <- ode_model(d/dt(x) <- -k * x, c(k = 1), c(x = 1))
#' plot(ode_solve(decay, seq(0, 5, by = 0.1)))
#' plot(ode_sweep(decay, data.frame(k = 1:10 / 5), seq(0, 5, by = 0.1)))
#' @export
plot.ode_solution <- function(x, outputs = names(x)[-1], ...) {
  columns <- as.list(x)[-1][match_names(outputs, names(x)[-1], "outputs", "an output")]
  draw_lines(x[[1]], do.call(cbind, columns), outputs, graphics_arguments(...),
    xlab = "time", ylab = if (length(outputs) == 1) outputs else "value"
  )
  invisible(x)
}

#' @rdname plot.ode_solution
#' @export
plot.ode_sweep <- function(x, output = dimnames(x$values)$output[1], max_sets = 200, ...) {
  size <- dim(check_sweep(x)$values)
  column <- match_names(check_string(output), dimnames(x$values)$output, "output", "an output")
  if (is.null(x$summary)) {
    shown <- round(seq(1, size[3], length.out = min(size[3], check_count(max_sets))))
    values <- matrix(x$values[, column, shown], size[1])
    draw_lines(x$times, values, NULL, graphics_arguments(...),
      xlab = "time", ylab = output, col = grDevices::hcl.colors(length(shown))
    )
    return(invisible(x))
  }
  sets <- varying_columns(as.data.frame(x$sets), size[3])
  values <- t(matrix(x$values[, column, ], size[1]))
  if (length(sets) == 2) {
    breaks <- pretty(values[is.finite(values[, 1]), 1], 12)
    colours <- grDevices::hcl.colors(length(breaks) - 1)
    draw_map(sets, values[, 1], breaks, colours, graphics_arguments(...),
      title = paste(x$summary[1], output)
    )
  } else {
    rank <- order(sets[[1]])
    draw_lines(sets[[1]][rank], values[rank, , drop = FALSE], x$summary, graphics_arguments(...),
      xlab = names(sets)[1], ylab = output, type = if (length(sets) == 1) "l" else "p"
    )
  }
  invisible(x)
}

#' Plot Lyapunov exponents over the parameters
#'
#' Over two parameters, draws a map of the exponent, red where it is positive, blue where it is
#' negative and grey where the set failed, with a black line at the boundary of chaos. Over one, it
#' draws the exponent with two standard errors either side. If further parameters vary, the map
#' shows the largest exponent over them; subset `x` to see a slice.
#'
#' @param x The result of [ode_lyapunov()].
#' @param axes The names of one or two columns; by default the first that vary.
#' @param exponent Which exponent to draw.
#' @param threshold The exponent above which a set counts as chaotic. A cycle's exponent is zero
#'   only within its error, so the default is twice the median standard error.
#' @param ... Graphical arguments.
#' @return `x`, invisibly.
#' @examples
#' rossler <- ode_model({
#'   d/dt(x) <- -y - z
#'   d/dt(y) <- x + a * y
#'   d/dt(z) <- b + z * (x - c)
#' }, parameters = c(a = 0.2, b = 0.2, c = 5.7), initial = c(x = -9, y = 0, z = 0))
#' sets <- parameter_grid(a = c(0.1, 0.25), c = c(3, 8), n = 8)
#' plot(ode_lyapunov(rossler, sets, time = 400, compile = FALSE, threads = 1))
#' @export
plot.ode_lyapunov <- function(x, axes = NULL, exponent = 1, threshold = NULL, ...) {
  name <- paste0("lambda", check_count(exponent))
  if (!name %in% names(x)) abort("input", "`x` has no column `", name, "`.")
  values <- x[[name]]
  errors <- x[[paste0("se", exponent)]]
  if (!any(is.finite(values))) abort("input", "Every set failed, so there is nothing to draw.")
  inputs <- as.list(x)[!grepl("^((lambda|se)[0-9]+|status)$", names(x))]
  sets <- if (is.null(axes)) {
    utils::head(varying_columns(inputs, nrow(x)), 2)
  } else {
    if (!length(axes) %in% 1:2) stop_input("axes", "one or two names", axes)
    inputs[match_names(axes, names(inputs), "axes", "a swept input")]
  }
  if (is.null(threshold)) threshold <- max(0, 2 * stats::median(errors, na.rm = TRUE), na.rm = TRUE)
  check_number(threshold)
  if (length(sets) == 1) {
    rank <- order(sets[[1]])
    bands <- cbind(values, values - 2 * errors, values + 2 * errors)[rank, , drop = FALSE]
    draw_lines(sets[[1]][rank], bands, NULL, graphics_arguments(...),
      xlab = names(sets), ylab = name, col = c("black", "grey70", "grey70"),
      type = if (nrow(x) > 1) "l" else "p"
    )
    graphics::abline(h = 0, lty = 3)
  } else {
    # Each sign has its own scale: contraction is often far faster than any divergence.
    ends <- range(values, -1e-12, 1e-12, finite = TRUE)
    breaks <- c(ends[1] * (6:1 / 6)^2, ends[2] * 0:6 / 6)
    colours <- grDevices::hcl.colors(12, "Blue-Red 3")
    draw_map(sets, values, breaks, colours, graphics_arguments(...),
      title = name, boundary = threshold
    )
  }
  invisible(x)
}

# The columns that take more than one value, or else the sets' numbers.
varying_columns <- function(columns, count) {
  varying <- Filter(function(values) length(unique(values)) > 1, as.list(columns))
  if (length(varying) > 0) varying else list(set = seq_len(count))
}

# `chosen` are the user's graphical arguments and `...` the defaults.
draw_lines <- function(x, y, labels, chosen, ...) {
  defaults <- list(type = "l", lty = 1, pch = 20, col = grDevices::hcl.colors(ncol(y), "Dark 3"))
  style <- utils::modifyList(utils::modifyList(defaults, list(...)), chosen)
  do.call(graphics::matplot, c(list(x, y), style))
  if (length(labels) %in% 2:12) {
    graphics::legend("topright", labels, col = style$col, lty = style$lty, bg = "white")
  }
}

# A grid's own values, or bins for scattered points. Geometric spacing is drawn as such.
map_axis <- function(values) {
  levels <- sort(unique(values))
  if (length(levels) > max(2, length(values) / 2)) {
    edges <- seq(min(levels), max(levels), length.out = ceiling(sqrt(length(values) / 4)) + 2)
    cell <- findInterval(values, edges, all.inside = TRUE)
    return(list(at = edges[-1] - diff(edges) / 2, cell = cell, log = FALSE))
  }
  geometric <- length(levels) > 2 && levels[1] > 0 && stats::sd(diff(log(levels))) < 1e-8
  list(at = levels, cell = match(values, levels), log = geometric)
}

# Each cell shows the largest of its values. The key stands in the right margin.
draw_map <- function(sets, values, breaks, colours, chosen, title, boundary = NULL) {
  x <- map_axis(sets[[1]])
  y <- map_axis(sets[[2]])
  cells <- matrix(NA_real_, length(x$at), length(y$at))
  rising <- order(values, na.last = NA)
  cells[cbind(x$cell, y$cell)[rising, , drop = FALSE]] <- values[rising]
  margins <- graphics::par(mar = pmax(graphics::par("mar"), c(0, 0, 0, 7)))
  on.exit(graphics::par(margins))
  edges <- function(axis) {
    at <- if (axis$log) log(axis$at) else axis$at
    gaps <- if (length(at) > 1) diff(at) / 2 else 0.5
    cuts <- c(at[1] - gaps[1], at + c(gaps, gaps[length(gaps)])[seq_along(at)])
    if (axis$log) exp(cuts) else cuts
  }
  style <- utils::modifyList(list(
    xlab = names(sets)[1], ylab = names(sets)[2], col = "grey60",
    log = paste0(if (x$log) "x", if (y$log) "y", "")
  ), chosen)
  do.call(graphics::image, c(list(range(edges(x)), range(edges(y)), matrix(0)), style))
  graphics::image(edges(x), edges(y), cells, breaks = breaks, col = colours, add = TRUE)
  known <- cells[is.finite(cells)]
  if (!is.null(boundary) && min(dim(cells)) > 1 && any(known > boundary) && any(known < boundary)) {
    graphics::contour(x$at, y$at, cells, levels = boundary, drawlabels = FALSE, add = TRUE)
  }
  graphics::box()
  graphics::legend(
    graphics::grconvertX(1.02, "npc"), graphics::grconvertY(1, "npc"),
    legend = rev(signif(breaks[-1], 2)), fill = rev(colours), title = title, bty = "n", xpd = TRUE,
    cex = 0.8
  )
}
