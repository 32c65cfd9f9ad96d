#' Plot a spectrum, or a model against data
#'
#' One population gives bars, and two a heat map on a logarithmic scale. More are shown pair by
#' pair. With `model`, the plot adds that spectrum, scaled to the data, and the Poisson residuals
#' \eqn{(x - m) / \sqrt{m}}, which are red where the data have more sites.
#'
#' @param x An [sfs].
#' @param model An expected [sfs] to compare `x` with, or `NULL`.
#' @inheritParams sfs_loglik
#' @param ... Passed to [graphics::plot()] for the panels that show `x`.
#' @return `x`, invisibly.
#' @examples
#' model <- wf_model(c(300, 100), 1e-8, 1e7, 200, migration = data.frame(
#'   from = 1:2, to = 2:1, proportion = 0.01
#' ))
#' data <- wf_sfs(wf_simulate(model, seed = 1), n = 10, draw = TRUE, seed = 1)
#' plot(data)
#' plot(sfs_marginal(data, 1))
#' plot(data, wf_expected_sfs(model, n = 10))
#' @export
plot.sfs <- function(x, model = NULL, scale = TRUE, ...) {
  data <- update_sfs(check_sfs(x), populations = sfs_labels(x))
  if (all(is.na(data))) abort("input", "Every cell of `x` is masked, so there is nothing to plot.")
  if (!is.null(model)) {
    model <- pair_spectra(model, x, check_flag(scale))$model
    data <- sfs_mask(data, is.na(model))
  }
  axes <- which(dim(x) > 1)
  views <- if (length(axes) == 1) list(axes) else utils::combn(axes, 2, simplify = FALSE)
  panels <- if (is.null(model)) 1 else if (length(axes) == 1) 2 else 3
  if (length(views) * panels > 1) {
    grid <- if (is.null(model)) rev(grDevices::n2mfrow(length(views))) else c(length(views), panels)
    before <- graphics::par(mfrow = pmin(grid, 4), mar = c(4, 4, 2.5, 1))
    on.exit(graphics::par(before))
  }
  for (view in views) {
    draw <- if (length(view) == 1) draw_sfs_bars else draw_sfs_maps
    draw(sfs_marginal(data, view), if (!is.null(model)) sfs_marginal(model, view), ...)
  }
  invisible(x)
}

poisson_residuals <- function(data, model) {
  residuals <- as.array(data - model) / sqrt(as.vector(model))
  replace(residuals, !is.finite(residuals), NA)
}

draw_sfs_bars <- function(data, model, ...) {
  sites <- as.array(data)
  copies <- seq_along(sites) - 1
  frame <- list(
    xlim = range(copies[!is.na(sites)]) + c(-0.5, 0.5), ylab = "Sites",
    xlab = paste(if (is_folded(data)) "Minor" else "Derived", "copies"),
    ylim = c(0, max(data, model))
  )
  plot_frame(frame, ...)
  graphics::rect(copies - 0.4, 0, copies + 0.4, sites, col = "grey75", border = NA)
  if (is.null(model)) {
    return()
  }
  graphics::lines(copies, as.array(model), type = "o", pch = 20, col = "firebrick")
  graphics::legend("topright", c("Data", "Model"), fill = c("grey75", "firebrick"), bty = "n")
  residuals <- poisson_residuals(data, model)
  plot_frame(frame, ylab = "Residual", ylim = c(-1, 1) * max(2, abs(residuals), na.rm = TRUE))
  graphics::abline(h = c(-2, 0, 2), lty = c(3, 1, 3))
  graphics::points(copies, residuals, pch = 19, col = ifelse(residuals > 0, "firebrick", "navy"))
}

draw_sfs_maps <- function(data, model, ...) {
  labels <- sfs_labels(data)
  # Six decades are all that the eye can tell apart.
  top <- max(data, model, 1e-300)
  positive <- c(unmasked_values(data), if (!is.null(model)) unmasked_values(model), top / 10)
  limits <- c(max(min(positive[positive > 0]), top / 1e6), top)
  sites <- function(x, title, ...) {
    cells <- as.array(x)
    cells[cells == 0] <- NA
    title <- sprintf("%s, %.2g to %.2g", title, limits[1], limits[2])
    draw_sfs_map(log(pmax(cells, limits[1])), log(limits), "Viridis", labels, title, ...)
  }
  sites(data, if (is.null(model)) "Sites" else "Data", ...)
  if (is.null(model)) {
    return()
  }
  sites(model, "Model")
  residuals <- poisson_residuals(data, model)
  largest <- max(2, abs(residuals), na.rm = TRUE)
  title <- sprintf("Residuals, up to %.1f", largest)
  draw_sfs_map(residuals, c(-largest, largest), "Blue-Red 3", labels, title)
}

draw_sfs_map <- function(cells, limits, palette, labels, title, ...) {
  edges <- lapply(dim(cells), function(bins) 0:bins - 0.5)
  plot_frame(list(
    xlim = range(edges[[1]]), ylim = range(edges[[2]]), xaxs = "i", yaxs = "i",
    xlab = labels[1], ylab = labels[2], main = title
  ), ...)
  colours <- grDevices::hcl.colors(63, palette)
  graphics::image(edges[[1]], edges[[2]], cells, zlim = limits, col = colours, add = TRUE)
  graphics::box()
}
