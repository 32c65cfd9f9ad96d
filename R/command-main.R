# The command exec/warpbio: its arguments, messages and exit status. command-tasks.R does the work.

# Each has a `purpose`, the name of its `input` file, `options`, and a function to `run` on them.
commands <- function() {
  list(
    grm = grm_command(), spectrum = spectrum_command(), sweep = sweep_command(),
    info = list(
      purpose = "Show the GPUs, threads and libraries that warpbio will use.",
      run = function(input, given) print(backend_info())
    )
  )
}

# A `number` is read as text, since optparse would turn a mistyped one into NA.
# Without a `metavar`, the option takes no value.
command_option <- function(name, metavar, help, number = FALSE, required = FALSE, default = NULL) {
  if (required) help <- paste(help, "Required.")
  if (!is.null(default)) help <- paste0(help, " The default is ", default, ".")
  parser <- optparse::make_option(
    paste0("--", name),
    action = if (is.null(metavar)) "store_true" else "store", default = default,
    type = if (is.null(metavar)) "logical" else "character", metavar = metavar, help = help
  )
  list(name = name, parser = parser, number = number, required = required)
}

numeric_option <- function(...) command_option(..., number = TRUE)
output_option <- function(help) command_option("out", "FILE", help, required = TRUE)

# Returns the exit status: 0, 1 for a failure, or 2 for a mistake in the command line.
run_command <- function(arguments) {
  report <- function(condition, kind = NULL) {
    text <- gsub("\\s*\n\\s*", " ", trimws(conditionMessage(condition)))
    cat("warpbio: ", kind, text, "\n", sep = "", file = stderr())
  }
  before <- options(warpbio.progress = isatty(stderr()))
  on.exit(options(before))
  tryCatch(
    withCallingHandlers(
      dispatch_command(arguments),
      warning = function(w) {
        report(w, "warning: ")
        invokeRestart("muffleWarning")
      }
    ),
    error = function(e) {
      report(e, "error: ")
      if (inherits(e, "warpbio_usage_error")) 2L else 1L
    },
    interrupt = function(e) 130L
  )
}

dispatch_command <- function(arguments) {
  known <- commands()
  name <- c(arguments, "")[1]
  if (name %in% c("--help", "-h")) {
    cat("Usage: warpbio COMMAND [options]\n\n")
    cat(sprintf("  %-9s %s\n", names(known), vapply(known, `[[`, "", "purpose")), sep = "")
    cat("\nwarpbio COMMAND --help lists a command's options.\n")
  } else if (name == "--version") {
    cat(own_version(), "\n", sep = "")
  } else if (name %in% names(known)) {
    run_named_command(name, known[[name]], arguments[-1])
  } else {
    abort("usage", "The command must be ", enumerate(names(known), last = "or"), "; see --help.")
  }
  0L
}

run_named_command <- function(name, command, arguments) {
  accepted <- c(command$options, list(
    command_option("backend", "NAME", "auto, cpu, cuda or reference.", default = "auto"),
    numeric_option("threads", "N", "The number of CPU threads; by default all cores.")
  ))
  parser <- optparse::OptionParser(
    paste(c("warpbio", name, command$input, "[options]"), collapse = " "),
    lapply(accepted, `[[`, "parser"),
    description = command$purpose, prog = "warpbio"
  )
  if (any(arguments %in% c("--help", "-h"))) {
    return(optparse::print_help(parser))
  }
  parsed <- tryCatch(
    optparse::parse_args(parser, arguments, positional_arguments = TRUE),
    error = function(e) {
      cause <- sub("^.*: +", "", trimws(conditionMessage(e)))
      abort("usage", cause, "; see warpbio ", name, " --help.")
    }
  )
  if (length(parsed$args) != length(command$input)) {
    abort(
      "usage", name, " takes ", counted(length(command$input), "input file"), ", but got ",
      if (length(parsed$args) == 0) "none" else enumerate(quoted(parsed$args)), "."
    )
  }
  given <- lapply(accepted, function(option) option_value(option, parsed$options[[option$name]]))
  names(given) <- vapply(accepted, `[[`, "", "name")
  check_choice(given$backend, backend_names, "--backend")
  if (!is.null(given$threads)) check_count(given$threads, max = 4096, arg = "--threads")
  if (!is.null(given$out)) check_writable(link_target(path.expand(check_path(given$out, "--out"))))
  before <- options(warpbio.backend = given$backend, warpbio.threads = given$threads)
  on.exit(options(before))
  command$run(parsed$args, given)
}

option_value <- function(option, text) {
  if (is.null(text) && option$required) abort("usage", "--", option$name, " is required.")
  if (is.null(text) || !option$number) {
    return(text)
  }
  value <- cpp_parse_numbers(text, FALSE, ".")
  if (is.na(value)) abort("usage", "--", option$name, " must be a number, not ", quoted(text), ".")
  value
}

# For options that have no effect without, or together with, another.
refuse_options <- function(given, names, why) {
  for (name in names(Filter(length, given[names]))) abort("usage", "--", name, " ", why, ".")
}

comma_list <- function(text) if (!is.null(text)) trimws(strsplit(text, ",", fixed = TRUE)[[1]])
