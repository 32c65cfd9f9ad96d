# Keeps what this version stores in tests/testthat/stored/<version>, for later versions to open.
#   tools/build && R_LIBS=.build/lib Rscript tools/store-fixtures.R
library(warpbio)
source("tests/testthat/helper-stored.R")
folder <- file.path("tests/testthat/stored", packageVersion("warpbio"))
if (dir.exists(folder)) stop(folder, " exists. A release's fixtures never change.", call. = FALSE)
dir.create(folder, recursive = TRUE)
store_release(folder)
