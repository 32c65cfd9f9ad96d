# A pool of R processes on this machine that last as long as one call; runtime-workers.R says what a
# pool offers. Each reads its orders from a pipe, and leaves each outcome in a folder of its own.
process_pool <- function(size) {
  folders <- tempfile(rep("warpbio-worker-", size))
  in_folder <- function(slot, name) file.path(folders[slot], name)
  pipes <- lapply(folders, start_process)
  busy <- logical(size)
  list(
    start = function(slot, order) {
      busy[slot] <<- TRUE
      serialize(list(entry = worker_entry(), order = order), pipes[[slot]], xdr = FALSE)
      flush(pipes[[slot]])
      slot
    },
    done = function(slot) any(file.exists(in_folder(slot, c("outcome", "ended")))),
    outcome = function(slot) {
      if (!file.exists(in_folder(slot, "outcome"))) stop("its process has ended")
      on.exit(unlink(in_folder(slot, "outcome")))
      outcome <- readRDS(in_folder(slot, "outcome"))
      busy[slot] <<- FALSE
      outcome
    },
    # An idle process ends when its pipe is closed.
    close = function(unfinished) {
      for (slot in which(busy)) {
        running <- identical(file.exists(in_folder(slot, c("pid", "ended"))), c(TRUE, FALSE))
        if (running) tools::pskill(scan(in_folder(slot, "pid"), quiet = TRUE), tools::SIGKILL)
      }
      for (pipe in pipes) try(suppressWarnings(close(pipe)), silent = TRUE)
      unlink(folders, recursive = TRUE)
    }
  )
}

# The shell notes the process's id before it starts, and that it has ended, however that came about.
start_process <- function(folder) {
  serve <- function(folder, libraries) {
    .libPaths(libraries)
    orders <- file("stdin", "rb")
    while (!is.null(sent <- tryCatch(unserialize(orders), error = function(e) NULL))) {
      connection <- file(file.path(folder, "partial"), "wb")
      serialize(sent$entry(sent$order), connection, xdr = FALSE)
      close(connection)
      file.rename(file.path(folder, "partial"), file.path(folder, "outcome"))
    }
  }
  dir.create(folder)
  script <- file.path(folder, "serve.R")
  dput(as.call(list(utils::removeSource(serve), folder, .libPaths())), script)
  command <- paste(
    "exec >/dev/null 2>&1; export TMPDIR=%s;",
    "sh -c 'echo $$ >\"$TMPDIR/pid\"; exec \"$@\"' sh %s %s; : >\"$TMPDIR/ended\""
  )
  rscript <- file.path(R.home("bin"), "Rscript")
  pipe(sprintf(command, shQuote(folder), shQuote(rscript), shQuote(script)), "wb")
}
