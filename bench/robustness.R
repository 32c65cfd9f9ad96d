# How soon Ctrl-C is obeyed, how time and memory grow, and how soon a job past a limit is refused.
source("bench/common.R")
for (helper in Sys.glob("tests/testthat/helper-*.R")) source(helper)

# The seconds of one call, and the most host memory that it adds and device memory that it holds.
# On the CPU the seconds are those of all threads together, which other processes disturb less.
measure <- function(work, backend) {
  gc()
  warpbio:::cpp_trim_heap()
  before <- peak_memory(reset = TRUE)
  warpbio:::cpp_cuda_usage()
  time <- system.time(work(), gcFirst = FALSE)
  c(
    seconds = sum(time[if (backend == "cpu") c("user.self", "sys.self") else "elapsed"]),
    elapsed = time[["elapsed"]], host = peak_memory() - before,
    device = warpbio:::cpp_cuda_usage()$peak
  )
}

# Ctrl-C is tried on the larger job, at evenly spaced moments.
report_job <- function(name, job, backend, signals) {
  free_on_card <- function() if (backend == "cuda") warpbio:::cpp_cuda_occupy(Inf) else 0
  prepared <- job$prepare(job[[backend]])
  work <- function() prepared(backend)
  work()
  usual <- measure(work, backend)
  prepared <- job$prepare(10 * job[[backend]])
  large <- measure(work, backend)
  free <- free_on_card()
  delays <- (seq_len(signals) - 0.5) / signals * large[["elapsed"]]
  waits <- vapply(delays, function(delay) interrupt_work(work, delay)$seconds, 0)
  cat(sprintf(
    "%-13s %7.2f %7.2f %6.1f %5.0f %8.0f %8.0f %8.0f %8.0f %7.2f %6.0f\n", name, usual[["seconds"]],
    large[["seconds"]], large[["seconds"]] / usual[["seconds"]], 10^job$power,
    usual[["host"]] / 1e6, large[["host"]] / 1e6, usual[["device"]] / 1e6, large[["device"]] / 1e6,
    max(waits), (free - free_on_card()) / 1e6
  ))
}

report_jobs <- function(jobs, backend, signals) {
  writeLines(c(
    "              seconds at size    growth of   host MB at size   card MB at size Ctrl-C,   card",
    "                    1      10   time  work        1       10        1       10  s most MB kept"
  ))
  for (name in names(jobs)) report_job(name, jobs[[name]], backend, signals)
}

# A job that reads the `lines(size)` of a file.
reader_job <- function(size, extension, read, lines) {
  robust_job(NA, size, NA, function(size) {
    path <- tempfile(fileext = extension)
    writeLines(lines(size), path)
    function(backend) suppressMessages(read(path))
  })
}

csv_lines <- function(table) {
  c(paste(names(table), collapse = ","), do.call(paste, c(table, sep = ",")))
}

call_rows <- function(rows, calls, separator) {
  rep_len(replicate(7, paste(sample(calls, 1000, TRUE), collapse = separator)), rows)
}

reader_jobs <- list(
  vcf = reader_job(1e4, ".vcf", read_genotypes, function(snps) {
    columns <- c("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
    calls <- call_rows(snps, c("0/0", "0/1", "1/1"), "\t")
    c(
      "##fileformat=VCFv4.2", paste(c(columns, paste0("a", 1:1000)), collapse = "\t"),
      sprintf("1\t%d\ts%1$d\tA\tG\t.\t.\t.\tGT\t%s", seq_len(snps), calls)
    )
  }),
  genotype_csv = reader_job(5e3, ".csv", read_genotypes, function(animals) {
    header <- paste(c("id", paste0("s", 1:1000)), collapse = ",")
    c(header, paste0("a", seq_len(animals), ",", call_rows(animals, 0:2, ",")))
  }),
  pedigree_csv = reader_job(1e5, ".csv", read_pedigree, function(n) csv_lines(layered_pedigree(n))),
  records_csv = reader_job(1e5, ".csv", read_records, function(n) {
    csv_lines(list(id = seq_len(n), farm = letters[seq_len(n) %% 26 + 1], y = sin(seq_len(n))))
  }),
  pk_csv = reader_job(2e3, ".csv", read_pk_data, function(n) csv_lines(repeated_study(n))),
  fs = reader_job(5e5, ".fs", read_sfs, function(cells) {
    c(paste(1000, cells / 1000, "unfolded"), paste(seq_len(cells) %% 1009, collapse = " "))
  }),
  sbml_file = reader_job(500, ".xml", read_sbml, function(n) {
    x <- paste0("x", seq_len(n))
    species <- lapply(x, sb_species, initialAmount = 1)
    reactions <- unname(Map(sb_reaction, paste0("r", x), x, rev(x), paste("2 *", x)))
    readLines(write_sbml(sb_model(sb_compartment(), unlist(species), unlist(reactions))))
  }),
  ode_model = robust_job(NA, 300, NA, function(states) function(backend) network_model(states))
)

run_cases(list(
  cpu = function() report_jobs(robust_jobs[robust_job_names("cpu")], "cpu", 5),
  gpu = function() report_jobs(robust_jobs[robust_job_names("cuda")], "cuda", 2),
  readers = function() report_jobs(reader_jobs, "cpu", 5),
  limits = function() {
    for (limit in names(past_limits)) {
      refused <- function() tryCatch(past_limits[[limit]][[2]](), warpbio_error = identity)
      report(paste("Refused:", limit), measure(refused, "cpu")[["seconds"]])
    }
  }
))
