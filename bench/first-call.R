# The new process of calls_in_new_process(): times a saved function, and saves the seconds.
library(warpbio)
source("bench/helper-time.R")
file <- commandArgs(TRUE)
job <- readRDS(file)
invisible(list2env(job$globals, globalenv()))
options(job$options)
seconds <- numeric()
while (length(seconds) < job$calls && (length(seconds) < 3 || sum(seconds) < job$limit)) {
  seconds <- c(seconds, seconds_of(job$work))
}
saveRDS(c(seconds, rep(seconds[length(seconds)], job$calls - length(seconds))), file)
