# The first part of the demo: from a file of genotypes to breeding values. Returns G.
analyse_genotypes <- function(path) {
  genotypes <- step(paste("Read", basename(path)), read_genotypes(path))
  G <- step("Build G", grm(genotypes), ran_on)
  inverse <- step("Invert G + 0.01 I", grm_inverse(G, ridge = 0.01), ran_on)

  cat("\n")
  print(summary(genotypes))
  cat("\nG:", nrow(G), "x", ncol(G), "with mean diagonal", format(mean(diag(G)), digits = 4), "\n")
  corner <- seq_len(min(4, nrow(G)))
  print(round(G[corner, corner], 4))
  probe <- cos(seq_len(nrow(G)))
  cat(sprintf(
    "Inverse: log-determinant %.3f, condition number %.3g, largest error in a round trip %.1e\n",
    attr(inverse, "log_determinant"), attr(inverse, "condition"),
    max(abs(inverse %*% (G %*% probe + 0.01 * probe) - probe))
  ))
  cat("The ridge is needed because a G centred on its own animals is singular.\n")
  evaluate(path, G)
  G
}

# Records and a pedigree that lie beside the genotypes, under the names that our data sets use.
beside <- function(path, names) {
  stem <- sub("[.][^.]*$", "", basename(path))
  files <- file.path(dirname(path), c(paste0(stem, "-", names), names))
  files[file.exists(files)][1]
}

evaluate <- function(path, G) {
  file <- beside(path, c("records.csv", "pheno.csv"))
  if (is.na(file)) {
    cat("\nNo records.csv lies beside the genotypes, so the trait is simulated from them.\n")
    set.seed(1)
    merit <- drop(scale(G %*% rnorm(nrow(G))))
    records <- data.frame(id = rownames(G), y = merit + rnorm(nrow(G)))
  } else {
    records <- read_records(file)
  }
  numeric <- vapply(records, is.numeric, NA)
  formula <- reformulate(c("1", setdiff(names(records)[!numeric], "id")), names(which(numeric))[1])
  ped <- beside(path, "pedigree.csv")
  cat("\n")
  fit <- if (is.na(ped)) {
    step("GBLUP with REML", gblup(formula, records, G), function(fit) fit$backend)
  } else {
    inverse <- step(
      "Single-step inverse", single_step_inverse(ped, grm_blend(G, ped)),
      function(x) getOption("warpbio.backend")
    )
    step(
      "Single step with REML", gblup(formula, records, inverse = inverse), function(fit) fit$backend
    )
  }
  cat("\n")
  print(summary(fit))
}
