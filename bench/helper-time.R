# Clocks. They need no package, so that a peer in another R can use them.

# The median wall time of `repeats` calls in seconds, after `warm_up` untimed ones.
time_median <- function(work, repeats = 3, warm_up = 1) {
  for (i in seq_len(warm_up)) work()
  median(vapply(seq_len(repeats), function(i) {
    gc()
    start <- Sys.time()
    work()
    as.numeric(Sys.time() - start, units = "secs")
  }, numeric(1)))
}

# The wall time of one call, with whatever a first call costs.
seconds_of <- function(work) time_median(work, repeats = 1, warm_up = 0)

# The median processor time of this process alone, which leaves a compiler out.
cpu_seconds <- function(work, repeats = 1) {
  median(replicate(repeats, sum(system.time(work())[c("user.self", "sys.self")])))
}
