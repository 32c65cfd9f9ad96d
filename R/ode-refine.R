ode_refine_format <- 1L

#' Find where a summary or an exponent crosses a level
#'
#' Scans a grid adaptively, as Ackermann and others proposed. It solves a coarse subset of
#' the grid, and then halves the spacing only where neighbouring points lie on opposite sides of
#' `level`. Each boundary that it meets is followed to its end. The remaining points take the side
#' of a solved neighbour, so a region that lies wholly between the coarse points is missed.
#'
#' @inheritParams ode_sweep
#' @param grid A full [parameter_grid()], at the finest resolution that is wanted.
#' @param level The value to be crossed. To find chaos, take one a little above 0, since the
#'   exponent of a cycle is 0 only within its error.
#' @param summary,output The summary of [ode_sweep()] to compare with `level`, and the output that
#'   it summarises. Without them, it is a Lyapunov exponent.
#' @param exponent Which Lyapunov exponent.
#' @param spacing The coarse scan takes every `spacing`-th value of each axis. It is a power of 2.
#' @param ... Further arguments of [ode_sweep()], such as `times`, or of [ode_lyapunov()], such as
#'   `time`.
#' @return A list of class `ode_refine`, with `axes`, `level`, `measure`, `spacing`, `backend`, and
#'   three arrays in the grid's shape:
#'   * `above`: whether each point is above the level, be it solved or inferred. A set that fails,
#'     or has no value, counts as not above.
#'   * `solved`: whether it was solved.
#'   * `values`: the summary or exponent, where it was solved.
#'
#'   `as.data.frame()` lists the solved points, and [plot.ode_refine()] draws the boundary.
#' @references Ackermann, Baecher, Franzel, Goesele and Hamacher, Massively-parallel
#'   simulation of biochemical systems.
#' @examples
#' # Where does an epidemic's peak pass a fifth of the population?
#' epidemic <- ode_model({
#'   d/dt(s) <- -contact * s * i
#'   d/dt(i) <- contact * s * i - recovery * i
#' }, parameters = c(contact = 0.5, recovery = 0.1), initial = c(s = 0.99, i = 0.01))
#' grid <- parameter_grid(contact = c(0.1, 1), recovery = c(0.05, 0.5), n = 65)
#' scan <- ode_refine(epidemic, grid, level = 0.2, summary = "max", output = "i", times = 0:200)
#' scan
#' plot(scan)
#' @export
ode_refine <- function(model, grid, level, summary = NULL, output = NULL, exponent = 1, spacing = 8,
                       ..., backend = NULL, threads = NULL, distribute = FALSE, devices = NULL,
                       checkpoint = NULL) {
  axes <- ordered_axes(grid)
  check_number(level)
  if (log2(check_count(spacing)) %% 1 != 0) stop_input("spacing", "a power of 2", spacing)
  measure <- refined_measure(
    check_ode_model(model), summary, output, exponent, ...,
    backend = backend, threads = threads, distribute = distribute, devices = devices
  )
  warn_ambiguous_n(grid, setdiff(model$parameters$name, names(c(axes, list(...)[["parameters"]]))))
  require_memory(40 * nrow(grid), "The grid's arrays")

  values <- array(NA_real_, lengths(axes))
  solved <- above <- array(FALSE, dim(values))
  status <- backends <- list()
  say_once <- repeat_muffler()
  solve <- function(points) {
    sets <- list2DF(grid_points(axes, points))
    round <- length(status) + 1
    folder <- if (!is.null(checkpoint)) file.path(check_string(checkpoint), round)
    found <- withCallingHandlers(
      suppressWarnings(measure$of(sets, folder), "warpbio_solver_warning"),
      warpbio_input_warning = say_once, warpbio_guess_message = say_once
    )
    status[[round]] <<- found$status
    backends[[round]] <<- found$backend
    values[points] <<- found$values
    above[points] <<- !is.na(found$values) & found$values > level
    solved[points] <<- TRUE
  }

  solve(c(lattice(dim(values), spacing)))
  for (step in 2^(log2(spacing):0)) {
    points <- lattice(dim(values), step)
    unknown <- !solved[c(points)]
    above[points[unknown]] <- above[lattice(dim(values), step, 2 * step)[unknown]]
    repeat {
      wanted <- points[beside_boundary(array(above[c(points)], dim(points)))]
      if (all(solved[c(wanted)])) break
      solve(c(wanted[!solved[c(wanted)]]))
    }
  }
  warn_failed_points(unlist(status))
  structure(
    list(
      format_version = ode_refine_format, axes = axes, level = level, measure = measure$name,
      spacing = spacing, backend = unique(unlist(backends)), above = above, solved = solved,
      values = values
    ),
    class = "ode_refine"
  )
}

# A handler that lets a warning or message through only once, whatever numbers it has in each round.
repeat_muffler <- function() {
  said <- character()
  function(condition) {
    text <- gsub("[0-9]\\S* ?(sets?)?", "", conditionMessage(condition))
    restart <- if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage"
    if (text %in% said) invokeRestart(restart)
    said <<- c(said, text)
  }
}

ordered_axes <- function(grid) {
  if (!inherits(grid, "parameter_grid") || check_grid(grid)$type == "sobol") {
    stop_input("grid", "a parameter_grid() of the type \"linear\" or \"log\"", grid)
  }
  axes <- lapply(grid$columns, `[[`, "values")
  for (name in names(axes)) {
    if (length(unique(sign(diff(axes[[name]])))) > 1) {
      abort("input", "The values of `", name, "` must rise or fall throughout, but they do not.")
    }
  }
  axes
}

# The parameters' values at some positions in the grid's array.
grid_points <- function(axes, points) {
  index <- arrayInd(points, lengths(axes))
  Map(function(axis, i) axis[index[, i]], axes, seq_along(axes))
}

# What is compared with the level: its `name`, and a function `of` the sets that solves them.
refined_measure <- function(model, summary, output, exponent, ...) {
  if (is.null(summary) && is.null(output)) {
    if (!"time" %in% names(list(...))) {
      abort("input", "Give `summary`, `output` and `times`, or `time` for a Lyapunov exponent.")
    }
    column <- paste0("lambda", check_count(exponent))
    name <- if (exponent == 1) "largest Lyapunov exponent" else paste("Lyapunov exponent", exponent)
    return(list(name = name, of = function(sets, checkpoint) {
      found <- ode_lyapunov(model, sets, exponents = exponent, checkpoint = checkpoint, ...)
      list(values = found[[column]], status = found$status, backend = attr(found, "backend"))
    }))
  }
  name <- summary_label(check_choice(summary, cpp_ode_terms()$summaries), check_string(output))
  list(name = name, of = function(sets, checkpoint) {
    found <- ode_sweep(
      model, sets,
      outputs = output, summary = summary, checkpoint = checkpoint, ...
    )
    list(values = c(found$values), status = found$status, backend = found$backend)
  })
}

# An array of the positions of every `step`-th point, and the last, along each axis of a grid. With
# `coarser`, each is replaced by the point of that lattice at or before it.
lattice <- function(size, step, coarser = step) {
  offsets <- Map(function(n, stride) {
    along <- unique(c(seq(0, n - 1, by = step), n - 1))
    stride * ifelse(along == n - 1, along, along - along %% coarser)
  }, size, cumprod(c(1, size))[seq_along(size)])
  array(1 + Reduce(function(a, b) outer(a, b, `+`), offsets), lengths(offsets))
}

# The positions in `above` that have a neighbour on the other side.
beside_boundary <- function(above) {
  unique(unlist(lapply(seq_along(dim(above)), function(axis) {
    from <- differing_neighbours(above, axis)
    c(from, from + prod(dim(above)[seq_len(axis - 1)]))
  })))
}

warn_failed_points <- function(status) {
  failures <- failure_counts(status)
  if (length(failures) > 0) {
    warn(
      "solver", big(sum(failures)), " of the ", counted(length(status), "set"), " solved failed, ",
      "and count as not above the level: ", status_text(failures), ". ",
      commonest_remedy(failures)
    )
  }
}

check_scan <- function(x) check_stored(x, "ode_refine", ode_refine_format)

#' @export
print.ode_refine <- function(x, ...) {
  warn_unused(...)
  share <- function(marks) sprintf("%s (%.1f%%)", big(sum(marks)), 100 * mean(marks))
  empty <- check_scan(x)$solved & is.na(x$values)
  cat(
    "An adaptive scan of ", counted(length(x$solved), "set"), " over ",
    enumerate(names(x$axes)), "\n",
    "  solved: ", share(x$solved), "\n",
    "  with the ", x$measure, " above ", x$level, ": ", share(x$above), "\n",
    if (any(empty)) paste0("  solved without a value, and so not above: ", share(empty), "\n"),
    if (x$spacing > 1) {
      paste("  A separate region less than", x$spacing, "grid steps wide may have been missed.\n")
    },
    sep = ""
  )
  invisible(x)
}

#' @export
as.data.frame.ode_refine <- function(x, ...) {
  warn_unused(..., .accepted = c("optional", "stringsAsFactors"))
  points <- which(check_scan(x)$solved)
  sets <- grid_points(x$axes, points)
  names(sets) <- make.unique(c("value", "above", names(sets)))[-(1:2)]
  list2DF(c(sets, list(value = c(x$values[points]), above = c(x$above[points]))))
}
