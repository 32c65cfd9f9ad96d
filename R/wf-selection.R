# However selection is given, the fitnesses are 1, 1 + factor * heterozygote and
# 1 + factor * homozygote. The factor is a mutation's own effect, a tabulated function of the
# frequency (a curve), or 1.

#' Selection by genotype fitnesses
#'
#' Gives the `s` of [wf_model()] as two fitnesses, relative to 1 for the ancestral homozygote. This
#' covers over- and underdominance between equally fit homozygotes, which no `s` and `h` can. `h` is
#' then not used.
#'
#' @param heterozygote,homozygote The fitness with one and with two derived copies: a number, one
#'   number per population, or a function of the generation that returns those.
#' @return An object for the `s` argument of [wf_model()].
#' @section Formula:
#' The fitnesses \eqn{1}, \eqn{1 + hs} and \eqn{1 + s} of [wf_model()] become 1, `heterozygote` and
#' `homozygote`.
#' @inherit wf_model references
#' @examples
#' wf_model(250, 1e-8, 1e8, 100, s = wf_fitness(heterozygote = 1.01, homozygote = 1))
#' @export
wf_fitness <- function(heterozygote, homozygote) {
  structure(list(heterozygote = heterozygote, homozygote = homozygote), class = "wf_fitness")
}

evaluate_selection <- function(s, h, generations, labels) {
  if (inherits(s, "wf_fitness")) {
    schedules <- Map(evaluate_schedule, unclass(s), names(s), generations, list(labels))
    return(list(schedules = schedules))
  }
  h <- evaluate_schedule(h, "h", generations, labels)
  if (inherits(s, "wf_dfe")) {
    list(schedules = list(h = h), dfe = check_stored(s, "wf_dfe", wf_dfe_format))
  } else if (is.function(s) && takes_frequency(s)) {
    tabulated <- tabulate_curves(s, generations, labels)
    list(schedules = list(h = h, s = tabulated$index), curves = tabulated$curves)
  } else {
    list(schedules = list(h = h, s = evaluate_schedule(s, "s", generations, labels)))
  }
}

required_arguments <- function(f) {
  arguments <- formals(args(f))
  setdiff(names(arguments)[!nzchar(vapply(arguments, deparse1, character(1)))], "...")
}

takes_frequency <- function(f) {
  length(required_arguments(f)) >= 2 || identical(names(formals(f))[2], "x")
}

# As curve_at() in C++ expects them.
curve_frequencies <- c(2 * (0:512 / 1024)^2, 1 - 2 * (511:0 / 1024)^2)

# The distinct curves as columns, and a schedule of which one holds.
tabulate_curves <- function(s, generations, labels) {
  curves <- list()
  total <- 0
  columns <- NULL
  index <- call_each_generation(function(t) {
    values <- tabulate_curve(s, t)
    if (total == 0 || !identical(values, curves[[length(curves)]])) {
      curves[[length(curves) + 1]] <<- values
      columns <<- stats::setNames(total + seq_len(ncol(values)), colnames(values))
      total <<- total + ncol(values)
      if (length(curves) %% 4096 == 0) {
        require_memory(16 * length(values) * generations, "Tabulating `s` in every generation")
      }
    }
    columns
  }, "s", 0:generations)
  list(index = bind_generations(index, "s", labels), curves = unname(do.call(cbind, curves)))
}

# One call serves all frequencies if `s` turns out to be vectorised.
tabulate_curve <- function(s, t) {
  x <- curve_frequencies
  probes <- c(200, 900)
  single <- lapply(x[probes], function(one) s(t, one))
  width <- length(single[[1]])
  values <- tryCatch(s(t, x), error = function(e) NULL, warning = function(w) NULL)
  vectorised <- is.numeric(values) && length(values) == length(x) * width &&
    identical(as.numeric(t(matrix(values, length(x))[probes, ])), as.numeric(unlist(single)))
  if (!vectorised) {
    values <- lapply(x, function(one) s(t, one))
    if (any(lengths(values) != width) || !is_numbers(unlist(values))) {
      stop("it must return a number or one number per population.")
    }
    if (length(unique(lapply(values, names))) > 1 && width > 1) {
      stop("its names must be the same, and in the same order, at all frequencies.")
    }
    values <- matrix(unlist(values), ncol = width, byrow = TRUE)
  }
  labels <- if (is.matrix(single[[1]])) colnames(single[[1]]) else names(single[[1]])
  values <- matrix(as.numeric(values), length(x), dimnames = list(NULL, labels))
  if (!all(is.finite(values))) {
    at <- which(!is.finite(values), arr.ind = TRUE)[1, ]
    stop("it is ", values[at[1], at[2]], " at frequency ", x[at[1]], " for population ", at[2], ".")
  }
  values
}

compile_selection <- function(selection, schedules, chromosomes) {
  zero <- chromosomes[1, , drop = FALSE] * 0L
  compiled <- list(
    heterozygote = schedules[["h"]], homozygote = zero + 1, curve = zero, curves = numeric(),
    knots = matrix(0, 0, 2), classes = cbind(effect = 1, weight = 1), dfe = selection$dfe$label,
    dominance = schedules[["h"]]
  )
  if (!is.null(selection$dfe)) {
    compiled[c("knots", "classes")] <- selection$dfe[c("knots", "classes")]
  } else if (!is.null(selection$curves)) {
    compiled$curves <- selection$curves
    compiled$curve <- schedules[["s"]]
    storage.mode(compiled$curve) <- "integer"
  } else if (is.null(schedules[["h"]])) {
    compiled$heterozygote <- schedules$heterozygote - 1
    compiled$homozygote <- schedules$homozygote - 1
  } else {
    rows <- max(nrow(schedules[["s"]]), nrow(schedules[["h"]]))
    compiled$heterozygote <-
      expand_rows(schedules[["s"]], rows) * expand_rows(schedules[["h"]], rows)
    compiled$homozygote <- schedules[["s"]]
  }
  check_fitnesses(compiled, chromosomes)
  compiled
}

# Schedules of the least and the greatest factor.
factor_range <- function(model) {
  if (length(model$curves) > 0) {
    ends <- apply(model$curves, 2, range)
    return(lapply(1:2, function(end) array(ends[end, model$curve], dim(model$curve))))
  }
  ends <- if (nrow(model$knots) > 0) range(model$knots[, "effect"]) else c(1, 1)
  lapply(ends, array, dim(model$curve))
}

check_fitnesses <- function(compiled, chromosomes) {
  factors <- factor_range(compiled)
  for (genotype in c("homozygote", "heterozygote")) {
    if (all(compiled[[genotype]] == 0)) next
    rows <- max(nrow(compiled[[genotype]]), nrow(chromosomes), nrow(compiled$curve))
    coefficient <- expand_rows(compiled[[genotype]], rows)
    ends <- lapply(factors, expand_rows, rows)
    fitness <- 1 + pmin(coefficient * ends[[1]], coefficient * ends[[2]])
    refuse_where(
      fitness < 0 & expand_rows(chromosomes, rows) > 0, fitness,
      paste0("The fitness of the ", genotype, " must not be negative")
    )
  }
}
