# What tools/demo runs. Its arguments are the folder of these scripts, the folder for pictures and,
# optionally, a file of genotypes.
library(warpbio)
arguments <- c(commandArgs(TRUE), system.file("extdata", "herd.bed", package = "warpbio"))

for (part in Sys.glob(file.path(arguments[1], "demo-*.R"))) source(part)

demo <- function(pictures, genotypes) {
  cat("\n")
  info <- print(backend_info())
  # For jobs this small "auto" would rightly choose the CPU, but the demo is to show the GPU.
  options(warpbio.backend = if (info$cuda) "cuda" else "cpu")
  cat("\n")
  if (info$cuda) step("Start the GPU and its libraries", grm_inverse(diag(2)), ran_on)
  G <- analyse_genotypes(genotypes)
  tour(G, pictures)
}

tryCatch(demo(arguments[2], arguments[3]), warpbio_error = function(e) {
  message("Error: ", conditionMessage(e))
  quit(status = 1)
})
