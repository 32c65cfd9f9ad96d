#' Read and write demes models
#'
#' `read_demes()` makes a model for [wf_expected_sfs()], [wf_simulate()], [wf_sfs()] and the fits
#' from a file in the demes format, which it checks against the whole specification. `write_demes()`
#' writes such a model's demography back.
#'
#' The demes become the populations, in the order of the file. Those without ancestors start at
#' their joint equilibrium. A `selfing_rate` \eqn{r} becomes the inbreeding \eqn{r / (2 - r)}. A
#' `cloning_rate`, or a model with no deme in the present, is a `warpbio_unsupported_error`.
#'
#' The model keeps its epochs, which the diffusion engine uses as they are. For the discrete engines
#' times are rounded to whole generations, and generation 0 is the oldest event, or the start of a
#' burn-in if demes have always exchanged migrants. The present is `model$generations`.
#'
#' `model$demes` holds the file's content as a list, in which the demes are named. To change values,
#' as the `build` of [wf_fit()] does, change that list and give it to `read_demes()`.
#'
#' @param path A YAML file, or a list of the same structure.
#' @param mu The mutation rate per site, chromosome and generation: a number, or one per deme.
#' @param s The selection coefficient: a number, one per deme, a distribution of effects such as
#'   [wf_dfe_gamma()], or [wf_fitness()].
#' @param h The dominance: a number, or one per deme.
#' @inheritParams wf_model
#' @inheritParams table-arguments
#' @param model A result of `read_demes()`.
#' @return `read_demes()` returns a `wf_model`, and `write_demes()` returns `path`, invisibly.
#' @references Gower, G. and others (2022) Demes: a standard format for demographic models. Genetics
#'   222, iyac131.
#' @examples
#' path <- system.file("extdata", "island.yaml", package = "warpbio")
#' model <- read_demes(path, mu = 1e-8, sites = 1e7)
#' model
#' plot(model)
#'
#' graph <- model$demes
#' graph$demes$island$start_time <- 4000
#' graph$migrations[[1]]$rate <- 2e-4
#' older <- read_demes(graph, mu = 1e-8, sites = 1e7)
#' writeLines(readLines(write_demes(older, tempfile(fileext = ".yaml"))))
#' @export
read_demes <- function(path, mu, sites, s = 0, h = 0.5, encoding = NULL) {
  if (is.list(path)) {
    written <- with_sequences(path)
    graph <- resolve_demes(written)
  } else {
    written <- parse_yaml(path, encoding)
    graph <- withCallingHandlers(
      resolve_demes(written),
      warpbio_input_error = function(e) stop_file(path, conditionMessage(e))
    )
  }
  model <- epoch_model(demes_epochs(graph), names(graph$demes), mu, sites, s, h)
  names(written$demes) <- model$populations
  model$demes <- written
  model
}

#' @rdname read_demes
#' @export
write_demes <- function(model, path) {
  if (!has_epochs(check_wf_model(model))) {
    abort(
      "unsupported", "Only a model from read_demes() has epochs to write. This one is given ",
      "generation by generation."
    )
  }
  number <- function(x) {
    short <- sprintf("%.15g", x)
    text <- ifelse(as.numeric(short) == x, short, sprintf("%.17g", x))
    # With a point before the exponent, readers of YAML 1.1 take it for a number too.
    text <- sub("^(-?[0-9]+)e", "\\1.0e", sub("Inf", ".inf", text))
    structure(text, class = "verbatim")
  }
  truth <- function(x) structure(tolower(x), class = "verbatim")
  handlers <- list(numeric = number, logical = truth)
  text <- yaml::as.yaml(with_sequences(model$demes), handlers = handlers)
  lines <- sub("\n$", "", enc2utf8(text))
  write_atomically(check_path(path), function(temporary) write_utf8(lines, temporary))
}

# The yaml package follows YAML 1.1. These handlers give the scalars of 1.2, in which `y` and `no`
# are text and `010` is ten, and keep `[1]` apart from `1`.
parse_yaml <- function(path, encoding) {
  source <- local_source(path, table_options(encoding = encoding))
  text <- decode_text(read_bytes(source$path), source)
  truth <- function(x) if (tolower(x) %in% c("true", "false")) tolower(x) == "true" else x
  number <- function(x) if (grepl(yaml_number, x)) as.numeric(x) else x
  as_text <- c("int#base60", "float#base60", "int#na", "float#na", "bool#na", "str#na", "expr")
  handlers <- c(
    list(seq = as.list, "bool#yes" = truth, "bool#no" = truth),
    sapply(c("int", "int#oct", "float#fix", "float#exp"), function(tag) number, simplify = FALSE),
    sapply(as_text, function(tag) identity, simplify = FALSE)
  )
  refuse <- function(e) stop_file(path, "this is not valid YAML. ", conditionMessage(e))
  parsed <- tryCatch(
    yaml::yaml.load(text, handlers = handlers, eval.expr = FALSE),
    error = refuse, warning = refuse
  )
  with_numbers(parsed)
}

yaml_number <- "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"

# Applies change(value, name) to the fields of a demes model, from the inside out.
map_fields <- function(x, change, depth = 0) {
  if (!is.list(x) || depth > 6) {
    return(x)
  }
  names <- if (is.null(names(x))) character(length(x)) else names(x)
  for (i in which(names != "metadata" & lengths(x) > 0)) {
    x[[i]] <- change(map_fields(x[[i]], change, depth + 1), names[i])
  }
  x
}

# YAML 1.1 leaves a number such as 25e-5 as text.
with_numbers <- function(x) {
  map_fields(x, function(value, name) {
    numeric <- is_text(value) && !name %in% c("description", "time_units") &&
      grepl("[eE]", value) && grepl(yaml_number, value)
    if (numeric) as.numeric(value) else value
  })
}

# A list from R may have a vector where the format has a sequence, and names on its demes.
with_sequences <- function(x) {
  as_sequence <- function(field) {
    for (name in intersect(names(field), c("ancestors", "proportions", "sources", "demes"))) {
      field[[name]] <- unname(as.list(field[[name]]))
    }
    field
  }
  for (name in intersect(names(x), c("demes", "migrations", "pulses"))) {
    if (is.list(x[[name]])) x[[name]] <- unname(lapply(x[[name]], as_sequence))
  }
  if (is.list(x[["defaults"]])) x$defaults[] <- lapply(x$defaults, as_sequence)
  if (is.character(x[["doi"]])) x$doi <- as.list(x$doi)
  x
}

# The `epochs` of a model (see wf-epochs.R), from a resolved graph.
demes_epochs <- function(graph) {
  demes <- graph$demes
  times <- lapply(c(demes, graph$migrations), `[`, c("start_time", "end_time", "end_times"))
  end <- unlist(c(times, lapply(graph$pulses, `[[`, "time")), use.names = FALSE)
  end <- sort.int(unique(end[end < Inf]), decreasing = TRUE)
  if (min(end) > 0 || !any(vapply(demes, `[[`, 0, "end_time") == 0)) {
    abort("unsupported", "No deme exists in the present, so there is nothing to sample.")
  }
  start <- c(Inf, end[-length(end)])
  states <- lapply(demes, deme_states, start, end)
  part <- function(name) matrix(unlist(lapply(states, `[[`, name), use.names = FALSE), length(end))
  list(
    end = end / graph$generation_time, duration = (start - end) / graph$generation_time,
    first_size = part("first_size"), last_size = part("last_size"), linear = part("linear"),
    inbreeding = part("inbreeding"), migration = migration_by_epoch(graph, start, end),
    pulses = pulses_by_epoch(graph, start)
  )
}

# One deme in each of the model's epochs, which cut its own into pieces.
deme_states <- function(deme, start, end) {
  first_size <- last_size <- linear <- inbreeding <- numeric(length(end))
  for (epoch in deme$epochs) {
    if (epoch$cloning_rate > 0) {
      abort(
        "unsupported", "Deme ", quoted(deme$name), " has a `cloning_rate`, which a Wright-Fisher ",
        "model cannot hold."
      )
    }
    inside <- start <= epoch$start_time & end >= epoch$end_time
    first_size[inside] <- size_in_epoch(epoch, start[inside])
    last_size[inside] <- size_in_epoch(epoch, end[inside])
    linear[inside] <- epoch$size_function == "linear"
    inbreeding[inside] <- epoch$selfing_rate / (2 - epoch$selfing_rate)
  }
  list(first_size = first_size, last_size = last_size, linear = linear, inbreeding = inbreeding)
}

size_in_epoch <- function(epoch, time) {
  if (epoch$start_size == epoch$end_size) {
    return(epoch$end_size)
  }
  remaining <- (time - epoch$end_time) / (epoch$start_time - epoch$end_time)
  if (epoch$size_function == "linear") {
    epoch$end_size + (epoch$start_size - epoch$end_size) * remaining
  } else {
    epoch$end_size * (epoch$start_size / epoch$end_size)^remaining
  }
}

migration_by_epoch <- function(graph, start, end) {
  rows <- lapply(graph$migrations, function(flow) {
    epoch <- which(start <= flow$start_time & end >= flow$end_time & flow$rate > 0)
    demes <- match(c(flow$source, flow$dest), names(graph$demes))
    if (length(epoch) > 0) rbind(epoch, demes[1], demes[2], flow$rate)
  })
  columns <- c("epoch", "from", "to", "rate")
  matrix(as.numeric(unlist(rows)), ncol = 4, byrow = TRUE, dimnames = list(NULL, columns))
}

# Of events at the same time, foundings come first, and then the pulses in the order of the file.
pulses_by_epoch <- function(graph, start) {
  foundings <- lapply(Filter(function(deme) deme$start_time < Inf, graph$demes), function(deme) {
    shares <- deme$proportions / sum(deme$proportions)
    list(time = deme$start_time, dest = deme$name, sources = deme$ancestors, proportions = shares)
  })
  pulses <- lapply(graph$pulses, function(pulse) {
    pulse$sources <- c(pulse$sources, pulse$dest)
    pulse$proportions <- c(pulse$proportions, max(1 - sum(pulse$proportions), 0))
    pulse
  })
  events <- c(foundings, pulses)
  epoch <- match(vapply(events, `[[`, 0, "time"), start)
  order <- order(epoch)
  rows <- Map(function(event, epoch, number) {
    demes <- match(c(event$dest, event$sources), names(graph$demes))
    rbind(epoch, demes[-1], demes[1], event$proportions, number)
  }, events[order], epoch[order], seq_along(order))
  columns <- c("epoch", "from", "to", "share", "pulse")
  matrix(as.numeric(unlist(rows)), ncol = 5, byrow = TRUE, dimnames = list(NULL, columns))
}
