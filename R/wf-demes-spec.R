# The demes specification: the rule for each field, and how defaults and omitted values resolve.

stop_demes <- function(where, ...) abort("input", "In ", where, ", ", ...)

is_text <- function(x) is.character(x) && length(x) == 1 && !is.na(x)
is_mapping <- function(x) is.list(x) && (!is.null(names(x)))
is_sequence <- function(x) is.list(x) && is.null(names(x))
is_number_within <- function(x, low, high) {
  is.numeric(x) && length(x) == 1 && !is.na(x) && x >= low && x <= high
}
is_positive <- function(x) is_number_within(x, .Machine$double.xmin, .Machine$double.xmax)
is_deme_name <- function(x) {
  identifier <- "^[_\\p{L}\\p{Nl}][_\\p{L}\\p{Nl}\\p{Mn}\\p{Mc}\\p{Nd}\\p{Pc}]*$"
  is_text(x) && grepl(identifier, x, perl = TRUE)
}
is_sequence_of <- function(x, test) is_sequence(x) && all(vapply(x, test, logical(1)))

# Each rule is its text and its test.
demes_rules <- list(
  text = list("text", is_text),
  mapping = list("a mapping", is_mapping),
  sequence = list("a list", is_sequence),
  filled = list("a list of at least one item", function(x) is_sequence(x) && length(x) > 0),
  texts = list("a list of texts", function(x) is_sequence_of(x, is_text) && all(nzchar(x))),
  name = list("a name of letters, digits and _ that starts with no digit", is_deme_name),
  names = list(
    "a list of distinct names", function(x) is_sequence_of(x, is_deme_name) && !anyDuplicated(x)
  ),
  positive = list("a positive, finite number", is_positive),
  start = list("a positive time or Infinity", function(x) {
    identical(x, "Infinity") || is_number_within(x, .Machine$double.xmin, Inf)
  }),
  end = list(
    "a finite time of at least 0", function(x) is_number_within(x, 0, .Machine$double.xmax)
  ),
  rate = list("a number from 0 to 1", function(x) is_number_within(x, 0, 1)),
  shares = list("a list of positive numbers that sum to at most 1", function(x) {
    is_sequence_of(x, is_positive) && sum(unlist(x)) <= 1 + 1e-9
  }),
  size_function = list("constant, exponential or linear", function(x) {
    is_text(x) && x %in% c("constant", "exponential", "linear")
  })
)

demes_fields <- list(
  top = c(
    description = "text", doi = "texts", metadata = "mapping", time_units = "text",
    generation_time = "positive", defaults = "mapping", demes = "filled", migrations = "sequence",
    pulses = "sequence"
  ),
  deme = c(description = "text", ancestors = "names", proportions = "shares", start_time = "start"),
  epoch = c(
    end_time = "end", start_size = "positive", end_size = "positive",
    size_function = "size_function", selfing_rate = "rate", cloning_rate = "rate"
  ),
  migration = c(
    rate = "rate", start_time = "start", end_time = "end", source = "name", dest = "name",
    demes = "names"
  ),
  pulse = c(sources = "names", dest = "name", time = "positive", proportions = "shares")
)

# The checked fields of one mapping over its `defaults`, with vectors for lists of names or numbers.
check_fields <- function(x, fields, where, defaults = list(), required = NULL) {
  if (!is_mapping(x)) {
    abort("input", "Expected a mapping for ", where, ", not ", describe_field(x), ".")
  }
  names <- names(x)
  for (i in seq_along(x)) {
    kind <- fields[names[i]]
    if (is.na(kind)) {
      stop_demes(
        where, quoted(names[i]), " is not a field. Those are ", enumerate(names(fields), Inf), "."
      )
    }
    value <- x[[i]]
    if (!demes_rules[[kind]][[2]](value)) {
      stop_demes(
        where, "`", names[i], "` must be ", demes_rules[[kind]][[1]], ", not ",
        describe_field(value), "."
      )
    }
    defaults[[names[i]]] <- switch(kind,
      names = as.character(value),
      shares = , positive = , start = , end = , rate = as.numeric(value),
      value
    )
  }
  missing <- required[!required %in% names(defaults)]
  if (length(missing) > 0) stop_demes(where, "`", missing[1], "` is missing.")
  defaults
}

describe_field <- function(x) {
  if (is_mapping(x)) {
    "a mapping"
  } else if (is.list(x)) {
    items <- vapply(
      utils::head(x, 6), function(item) if (is.list(item)) "..." else describe(item), ""
    )
    paste0("[", paste(items, collapse = ", "), "]")
  } else {
    if (is.null(x)) "null" else describe(x)
  }
}

# Defaults are checked even if nothing uses them.
check_defaults <- function(defaults, kinds, where, inherited = list()) {
  if (is.null(defaults)) {
    return(inherited)
  }
  given <- check_fields(defaults, stats::setNames(rep("mapping", length(kinds)), kinds), where)
  for (kind in names(given)) {
    inherited[[kind]] <- check_fields(
      given[[kind]], demes_fields[[kind]], paste(where, "for each", kind),
      as.list(inherited[[kind]])
    )
  }
  inherited
}

# The graph with every value filled in, demes by name, and each migration in one direction.
resolve_demes <- function(written) {
  top <- check_fields(written, demes_fields$top, "the model", required = c("time_units", "demes"))
  generation_time <- top[["generation_time"]]
  if (top$time_units == "generations") {
    if (!is.null(generation_time) && generation_time != 1) {
      stop_demes("the model", "`generation_time` must be 1 if the `time_units` are generations.")
    }
    generation_time <- 1
  }
  if (is.null(generation_time)) stop_demes("the model", "`generation_time` is missing.")
  defaults <- check_defaults(
    top[["defaults"]], c("deme", "epoch", "migration", "pulse"), "the defaults"
  )
  demes <- list()
  for (i in seq_along(top$demes)) {
    deme <- resolve_deme(top$demes[[i]], i, defaults, demes)
    demes[[deme$name]] <- deme
  }
  each <- function(items, resolve, defaults) {
    lapply(seq_along(items), function(i) resolve(items[[i]], i, as.list(defaults), demes))
  }
  migrations <- do.call(c, each(top[["migrations"]], resolve_migration, defaults[["migration"]]))
  check_migrations(migrations)
  list(
    generation_time = generation_time, demes = demes, migrations = migrations,
    pulses = each(top[["pulses"]], resolve_pulse, defaults[["pulse"]])
  )
}

find_demes <- function(names, demes, where, what = "a deme") {
  unknown <- names[!names %in% names(demes)]
  if (length(unknown) > 0) stop_demes(where, quoted(unknown[1]), " is not ", what, ".")
  demes[names]
}

resolve_deme <- function(x, number, defaults, earlier) {
  fields <- c(name = "name", demes_fields$deme, epochs = "filled", defaults = "mapping")
  deme <- check_fields(x, fields, paste("deme", number), as.list(defaults[["deme"]]), "name")
  delayedAssign("where", paste("deme", quoted(deme$name)))
  if (deme$name %in% names(earlier)) stop_demes(where, "the name has been used before.")
  deme <- resolve_ancestry(deme, earlier, where)
  defaults <- check_defaults(deme[["defaults"]], "epoch", paste("the defaults of", where), defaults)
  epochs <- deme[["epochs"]]
  if (is.null(epochs)) epochs <- list(stats::setNames(list(), character()))
  previous <- list(end_time = deme$start_time)
  for (i in seq_along(epochs)) {
    delayedAssign("place", paste("epoch", i, "of", where))
    epoch <- check_fields(
      epochs[[i]], demes_fields$epoch, place, as.list(defaults[["epoch"]]),
      if (i < length(epochs)) "end_time"
    )
    epochs[[i]] <- previous <- resolve_epoch(epoch, previous, place)
  }
  deme$epochs <- epochs
  deme$end_times <- vapply(epochs, `[[`, 0, "end_time")
  deme$end_time <- previous$end_time
  deme
}

resolve_ancestry <- function(deme, earlier, where) {
  ancestors <- find_demes(deme[["ancestors"]], earlier, where, "an earlier deme")
  if (is.null(deme[["proportions"]])) deme$proportions <- rep(1, length(ancestors) == 1)
  shares <- deme$proportions
  if (length(shares) != length(ancestors) || (length(shares) > 0 && sum(shares) < 1 - 1e-9)) {
    stop_demes(where, "`proportions` must have a number for each ancestor, and sum to 1.")
  }
  if (is.null(deme[["start_time"]])) {
    if (length(ancestors) > 1) stop_demes(where, "several ancestors need a `start_time`.")
    deme$start_time <- if (length(ancestors) == 0) Inf else ancestors[[1]]$end_time
  }
  if (length(ancestors) == 0 && deme$start_time < Inf) {
    stop_demes(where, "a finite `start_time` needs `ancestors`.")
  }
  for (ancestor in ancestors) check_parent(ancestor, deme$start_time, where)
  deme
}

# A deme has offspring after its start, up to and including its end.
check_parent <- function(deme, time, where) {
  if (time >= deme$start_time || time < deme$end_time) {
    stop_demes(
      where, quoted(deme$name), " does not exist at time ", time, ": it lives after ",
      deme$start_time, " and until ", deme$end_time, "."
    )
  }
}

resolve_epoch <- function(given, previous, where) {
  epoch <- list(
    start_time = previous$end_time, end_time = 0, start_size = previous[["end_size"]],
    selfing_rate = 0, cloning_rate = 0, size_function = "exponential"
  )
  epoch[names(given)] <- given
  if (is.null(epoch[["start_size"]])) epoch$start_size <- epoch[["end_size"]]
  if (is.null(epoch[["start_size"]])) stop_demes(where, "`start_size` is missing.")
  if (is.null(epoch[["end_size"]])) epoch$end_size <- epoch$start_size
  if (epoch$end_time >= epoch$start_time) {
    stop_demes(
      where, "`end_time`, ", epoch$end_time, ", must be less than the start, ",
      epoch$start_time, "."
    )
  }
  must_be_constant <- epoch$start_time == Inf || epoch$size_function == "constant"
  if (must_be_constant && epoch$start_size != epoch$end_size) {
    stop_demes(where, "an infinite or constant epoch must have one size, not two.")
  }
  epoch
}

resolve_migration <- function(x, number, defaults, demes) {
  delayedAssign("where", paste("migration", number))
  given <- check_fields(x, demes_fields$migration, where, defaults, "rate")
  group <- given[["demes"]]
  ends <- c(given[["source"]], given[["dest"]])
  one_way <- is.null(group) && length(unique(ends)) == 2
  if (!one_way && (length(group) < 2 || length(ends) > 0)) {
    stop_demes(where, "give either a `source` and another `dest`, or at least two `demes`.")
  }
  sources <- if (one_way) ends[1] else rep(group, length(group))
  dests <- if (one_way) ends[2] else rep(group, each = length(group))
  lapply(which(sources != dests), function(i) {
    pair <- find_demes(c(sources[i], dests[i]), demes, where)
    start <- min(pair[[1]]$start_time, pair[[2]]$start_time)
    end <- max(pair[[1]]$end_time, pair[[2]]$end_time)
    flow <- list(
      source = sources[i], dest = dests[i], rate = given$rate,
      start_time = c(given[["start_time"]], start)[1], end_time = c(given[["end_time"]], end)[1]
    )
    if (flow$start_time > start || flow$end_time < end || flow$start_time <= flow$end_time) {
      stop_demes(
        where, "the time from ", flow$start_time, " to ", flow$end_time, " is not one in which ",
        "both ", enumerate(quoted(names(pair))), " exist."
      )
    }
    flow
  })
}

check_migrations <- function(flows) {
  field <- function(name) unlist(lapply(flows, `[[`, name))
  start <- field("start_time")
  end <- field("end_time")
  rate <- field("rate")
  source <- field("source")
  dest <- field("dest")
  for (flow in flows) {
    together <- dest == flow$dest & start > flow$end_time & end <= flow$end_time
    delayedAssign("where", paste("the migrations into", quoted(flow$dest)))
    if (sum(together & source == flow$source) > 1) {
      stop_demes(where, "two from ", quoted(flow$source), " overlap in time.")
    }
    if (sum(rate[together]) > 1 + 1e-9) stop_demes(where, "the rates sum to more than 1.")
  }
}

resolve_pulse <- function(x, number, defaults, demes) {
  where <- paste("pulse", number)
  pulse <- check_fields(x, demes_fields$pulse, where, defaults, names(demes_fields$pulse))
  if (length(pulse$sources) == 0 || length(pulse$sources) != length(pulse$proportions)) {
    stop_demes(where, "there must be one or more `sources`, and a proportion for each.")
  }
  if (pulse$dest %in% pulse$sources) stop_demes(where, "`dest` is among its own `sources`.")
  for (source in find_demes(pulse$sources, demes, where)) check_parent(source, pulse$time, where)
  dest <- find_demes(pulse$dest, demes, where)[[1]]
  if (pulse$time > dest$start_time || pulse$time <= dest$end_time) {
    stop_demes(where, quoted(dest$name), " does not exist after time ", pulse$time, ".")
  }
  pulse
}
