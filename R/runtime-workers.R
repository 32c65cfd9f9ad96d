# Shards in other processes. A pool has start(slot, order), which returns a handle, done(handle),
# outcome(handle), any of which may fail if a worker is lost, and close(unfinished handles).

has_future <- function() requireNamespace("future", quietly = TRUE)

plan_workers <- function(devices) {
  if (!has_future()) {
    abort(
      "worker", "`distribute = TRUE` needs the package future. Install it, and choose the workers ",
      "with future::plan()."
    )
  }
  workers <- future::nbrOfWorkers()
  if (workers < length(devices)) {
    abort(
      "input", "`devices` names ", length(devices), " GPUs, but the plan has only ",
      counted(workers, "worker"), ". Give it more, or leave `distribute` out."
    )
  }
  if (is.finite(workers)) as.numeric(workers) else 100 # a queue may state no limit
}

plan_forks <- function() inherits(future::plan(), "multicore")

future_pool <- function() {
  list(
    start = function(slot, order) {
      # The limit guards against globals that are exported by accident, which these are not.
      before <- options(future.globals.maxSize = Inf)
      on.exit(options(before))
      future::future(
        quote(warpbio_entry(warpbio_order)),
        substitute = FALSE, envir = baseenv(), seed = NULL, label = "warpbio",
        globals = list(warpbio_entry = worker_entry(), warpbio_order = order)
      )
    },
    done = future::resolved, outcome = future::value,
    close = function(unfinished) {
      cancel <- get0("cancel", asNamespace("future"), inherits = FALSE) # not in older versions
      if (!is.null(cancel)) for (each in unfinished) try(cancel(each), silent = TRUE)
    }
  )
}

# What a worker runs. It uses base R alone until it has found the right warpbio.
worker_entry <- function() {
  entry <- function(order) {
    found <- if (requireNamespace("warpbio", quietly = TRUE)) getNamespaceVersion("warpbio")[[1]]
    if (!identical(found, order$version)) {
      return(list(mismatch = list(version = found, host = Sys.info()[["nodename"]])))
    }
    asNamespace("warpbio")$serve_shard(order)
  }
  environment(entry) <- baseenv()
  entry
}

own_version <- function() getNamespaceVersion(topenv())[[1]]

# The shard's `value` or `error`, and the warnings and messages that it `signalled`.
serve_shard <- function(order) {
  if (is.null(order$options$warpbio.threads) && order$host == Sys.info()[["nodename"]]) {
    order$options$warpbio.threads <- order$local_threads
  }
  bare <- function(condition) {
    structure(list(message = conditionMessage(condition), call = NULL), class = class(condition))
  }
  signalled <- list()
  keep <- function(condition) {
    signalled <<- unique(c(signalled, list(bare(condition))))
    tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
  }
  outcome <- tryCatch(
    list(value = withCallingHandlers(compute_shard(order), warning = keep, message = keep)),
    error = function(e) list(error = bare(e))
  )
  c(outcome, list(signalled = signalled))
}

# Keeps every slot busy with order(i, slot) for the `pending` shards. After a failure no more are
# started, but those under way are awaited if there is a checkpoint to keep them.
run_on_workers <- function(job, pending, order, finish, report) {
  slots <- min(job$scaling$workers, length(pending))
  pool <- open_pool(job, slots)
  running <- vector("list", slots)
  on.exit(pool$close(lapply(Filter(length, running), `[[`, "handle")))
  sender <- list(
    version = own_version(), host = Sys.info()[["nodename"]],
    local_threads = worker_threads(job$scaling, slots)
  )
  failure <- NULL
  relay <- condition_relay()
  lost <- function(e) list(lost = conditionMessage(e))
  settle <- function(shard, outcome) {
    relay(outcome$signalled)
    if ("value" %in% names(outcome)) {
      finish(shard, outcome$value)
    } else if (is.null(failure)) {
      failure <<- outcome
      pending <<- integer()
    }
  }
  # Whether anything happened in the slot.
  tend <- function(slot) {
    task <- running[[slot]]
    if (!is.null(task)) {
      outcome <- tryCatch(if (pool$done(task$handle)) pool$outcome(task$handle), error = lost)
      if (is.null(outcome)) {
        return(FALSE)
      }
      running[slot] <<- list(NULL)
      settle(task$shard, outcome)
    }
    if (length(pending) > 0) launch(slot)
    !is.null(task)
  }
  launch <- function(slot) {
    shard <- pending[1]
    pending <<- pending[-1]
    sent <- c(order(shard, slot), sender)
    sent$options$warpbio.progress <- FALSE
    task <- tryCatch(list(shard = shard, handle = pool$start(slot, sent)), error = lost)
    if (is.null(task$lost)) running[[slot]] <<- task else settle(shard, task)
  }
  pause <- 0
  while (length(pending) + sum(lengths(running)) > 0) {
    if (!is.null(failure) && is.null(job$record)) break
    Sys.sleep(pause)
    # Ever less often, since asking may be a request to a cluster's queue.
    pause <- if (any(vapply(seq_len(slots), tend, NA))) 0 else min(1.05 * pause + 0.001, 1)
    report()
  }
  if (!is.null(failure)) stop_shard(job, failure)
}

open_pool <- function(job, slots) {
  if (job$scaling$forked && job$choices$backend == "cuda") {
    abort(
      "backend", "The job is for the GPU, but the plan forks its workers, and CUDA does not ",
      "survive a fork. Use future::plan(\"multisession\")."
    )
  }
  if (job$scaling$distribute) future_pool() else process_pool(slots)
}

# Signals each distinct warning or message once, however many shards gave it.
condition_relay <- function() {
  seen <- list()
  function(conditions) {
    for (condition in conditions) {
      if (any(vapply(seen, identical, NA, condition))) next
      seen <<- c(seen, list(condition))
      if (inherits(condition, "warning")) warning(condition) else message(condition)
    }
  }
}

stop_shard <- function(job, outcome) {
  if (!is.null(outcome$mismatch)) {
    found <- outcome$mismatch$version
    abort(
      "worker", "A worker on ", quoted(outcome$mismatch$host), " has ",
      if (is.null(found)) "no warpbio" else paste("warpbio", found), ", but this session has ",
      own_version(), ". Install the same version on every worker."
    )
  }
  if (!is.null(outcome$lost)) {
    abort(
      "worker", "A worker was lost: it may have been killed, or have run out of memory. ",
      if (job$scaling$distribute) "Set plan(\"sequential\") and then your plan, to restart them. ",
      if (is.null(job$record)) {
        "With `checkpoint`, finished shards would be kept."
      } else {
        paste0("The same call will go on from the shards in ", quoted(job$scaling$checkpoint), ".")
      },
      "\nThe cause given: ", outcome$lost
    )
  }
  error <- outcome$error
  error$call <- user_call()
  error$message <- paste0("On a worker: ", error$message)
  stop(error)
}
