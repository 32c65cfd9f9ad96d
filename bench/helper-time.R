# Clocks. They need no package, so that a peer in another R can use them.

# Wall time or, for one-thread work on a shared machine, with WARPBIO_CLOCK=processor, the processor
# time of this process and its compiler.
clock_seconds <- function() {
  if (Sys.getenv("WARPBIO_CLOCK") == "processor") sum(proc.time()[-3]) else as.numeric(Sys.time())
}

# The median time of `repeats` calls in seconds, after `warm_up` untimed ones.
time_median <- function(work, repeats = 3, warm_up = 1) {
  for (i in seq_len(warm_up)) work()
  median(vapply(seq_len(repeats), function(i) {
    gc()
    start <- clock_seconds()
    work()
    clock_seconds() - start
  }, numeric(1)))
}

# The wall time of one call, with whatever a first call costs.
seconds_of <- function(work) time_median(work, repeats = 1, warm_up = 0)

# The median processor time of this process alone, which leaves a compiler out.
cpu_seconds <- function(work, repeats = 1) {
  median(replicate(repeats, sum(system.time(work())[c("user.self", "sys.self")])))
}
