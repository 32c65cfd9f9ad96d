library(testthat)
library(warpbio)

test_check("warpbio")
