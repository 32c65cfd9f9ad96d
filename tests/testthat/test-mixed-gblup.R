# A study with repeated records, weights, an aliased effect and animals without records.
study <- withr::with_seed(3, {
  genotypes <- as_genotypes(random_counts(90, 400, missing = 0.02))
  G <- grm(genotypes)
  merit <- drop(crossprod(chol(G + diag(1e-6, 90)), rnorm(90)))
  animal <- c(11:80, 11:30)
  data <- data.frame(
    id = rownames(G)[animal], herd = sample(c("a", "b", "c"), 90, TRUE), age = runif(90),
    w = runif(90, 0.5, 3)
  )
  data$y <- 10 + data$age + merit[animal] + rnorm(90) / sqrt(data$w)
  list(genotypes = genotypes, G = G, data = data, animal = animal)
})

# The textbook formulas with dense matrices, at given variances.
plain_blup <- function(K, variances) {
  x <- model.matrix(~ herd + age, study$data)
  kz <- variances[1] * K[, study$animal]
  V <- kz[study$animal, ] + diag(variances[2] / study$data$w)
  information <- crossprod(x, solve(V, x))
  P <- solve(V) - solve(V, x) %*% solve(information, t(solve(V, x)))
  y <- study$data$y
  log_det <- function(m) c(determinant(m)$modulus)
  list(
    coef = drop(solve(information, crossprod(x, solve(V, y)))), vcov = solve(information), P = P,
    value = drop(kz %*% P %*% y), reliability = diag(kz %*% P %*% t(kz)) / (variances[1] * diag(K)),
    logLik = -(86 * log(2 * pi) + log_det(V) + log_det(information) - log_det(
      crossprod(x)
    ) + sum(y * P %*% y)) / 2
  )
}

fit_study <- function(..., formula = y ~ herd + age) {
  suppressMessages(gblup(formula, study$data, ..., weights = "w"))
}

for (backend in c("reference", "cpu", "cuda")) {
  test_that(paste("REML, solutions and reliabilities match the plain formulas:", backend), {
    skip_unless_available(backend)
    fit <- fit_study(study$G[90:1, 90:1], backend = backend)
    expect_identical(fit$backend, backend)
    plain <- plain_blup(study$G, unname(fit$variances))
    values <- fit$breeding_values[90:1, ]
    expect_identical(values$id, rownames(study$G))
    expect_each_close(values$value, plain$value, 1e-10, 1e-12)
    expect_each_close(values$reliability, plain$reliability, 1e-10)
    expect_equal(coef(fit), plain$coef, tolerance = 1e-10)
    expect_equal(vcov(fit), plain$vcov, tolerance = 1e-10)
    expect_equal(c(logLik(fit)), plain$logLik, tolerance = 1e-10)
    # At the maximum, each variance's score tr(P dV) - y' P dV P y is zero.
    py <- plain$P %*% study$data$y
    slopes <- list(study$G[study$animal, study$animal], diag(1 / study$data$w))
    for (slope in slopes) {
      expect_equal(sum(plain$P * slope), sum(py * slope %*% py), tolerance = 1e-6)
    }
    worked <- sapply(slopes, `%*%`, py)
    covariance <- solve(crossprod(worked, plain$P %*% worked) / 2)
    gradient <- c(1, -1) * rev(fit$variances) / sum(fit$variances)^2
    expect_equal(fit$heritability[["se"]], sqrt(sum(gradient * covariance %*% gradient)))
  })

  test_that(paste("SNP effects give back the breeding values, and predict new animals:", backend), {
    skip_unless_available(backend)
    freq <- attr(study$G, "model")$freq
    fit <- fit_study(grm(study$genotypes[1:80, ], freq = freq), backend = backend)
    whole <- predict(fit_study(study$G))
    effects <- snp_effects(fit, study$genotypes[1:80, ], backend = backend)
    z <- sweep(as.matrix(study$genotypes), 2, 2 * freq)
    expect_close(replace(z, is.na(z), 0) %*% effects$effect, whole, 1e-8)
    expect_equal(predict(effects, study$genotypes[90:81, 400:1]), whole[90:81], tolerance = 1e-8)
  })
}

test_that("REML matches an exact root of the score on the tiny set", {
  G <- grm(tiny_path("tiny.bed"))
  messages <- capture_messages(fit <- gblup(y ~ 1, tiny_path("pheno.csv"), G))
  expect_match(messages[1], "6 records with a missing value")
  expect_match(messages[2], "5 animals with records but not in `G`")
  expect_match(messages[3], "2 animals in `G` but without records")
  expect_equal(
    fit$variances, c(genetic = 1.23524583062, residual = 0.287560570224), tolerance = 1e-6
  )
  expect_named(fit$breeding_values, c("id", "value", "reliability"))
})

test_that("dense, sparse and APY inverses give the same by either solver", {
  K <- study$G + diag(0.05, 90)
  plain <- plain_blup(K, c(0.8, 1.1))
  inverses <- list(grm_inverse(K), Matrix::Matrix(solve(K), sparse = TRUE), apy_inverse(K, 2:90))
  for (inverse in inverses) {
    for (solver in c("direct", "iterative")) {
      fit <- fit_study(
        inverse = inverse, variances = c(residual = 1.1, genetic = 0.8), solver = solver
      )
      expect_identical(fit$solver, solver)
      expect_close(fit$breeding_values$value, plain$value, 1e-8)
      expect_equal(coef(fit), plain$coef, tolerance = 1e-8)
    }
  }
  expect_true(all(is.na(fit$breeding_values$reliability)))
  expect_output(print(summary(fit)), "iterative solver")
  expect_equal(
    fit_study(inverse = inverses[[2]])$variances, fit_study(K)$variances, tolerance = 1e-6
  )
})

test_that("a large pedigree is solved iteratively, to a small residual", {
  skip_on_cran()
  withr::local_seed(1)
  n <- 30000
  parents <- function() {
    c(integer(5000), sample(5000, n - 5000, TRUE) + rep(0:4 * 5000, each = 5000))
  }
  inverse <- pedigree_inverse(data.frame(id = 1:n, sire = parents(), dam = parents()))
  data <- data.frame(id = 1:n, herd = factor(sample(300, n, TRUE)), y = rnorm(n, 100))
  fit <- gblup(y ~ herd, data, inverse = inverse, variances = c(1, 2), backend = "cpu")
  expect_identical(fit$solver, "iterative")
  expect_close(2 * as.numeric(inverse %*% fit$breeding_values$value), residuals(fit), 1e-8)
})

test_that("aliased effects, no effects and offsets behave as in lm()", {
  fit <- fit_study(study$G)
  aliased <- fit_study(study$G, formula = y ~ herd + age + I(2 * age))
  expect_equal(coef(aliased), c(coef(fit), `I(2 * age)` = NA))
  expect_equal(fit_study(study$G, formula = y ~ herd + age + offset(age))$variances, fit$variances)
  expect_length(coef(fit_study(study$G, formula = I(y - 10.5) ~ 0)), 0)
  expect_equal(unname(fitted(fit) + residuals(fit)), study$data$y)
  by_column <- suppressMessages(gblup(y ~ herd + age, study$data, study$G, weights = w))
  expect_identical(by_column$variances, fit$variances)
})

test_that("the names of variances and of weights count", {
  for (v in list(c(Ve = 3, Vu = 1), list(sigma2_e = 3, var.a = 1), c(Residual = 3, 1))) {
    expect_identical(fit_study(study$G, variances = v)$variances, c(genetic = 1, residual = 3))
  }
  for (v in list(c(h2 = 0.3, total = 4), c(Vu = 1, Va = 3))) {
    expect_error(fit_study(study$G, variances = v), "must be named", class = "warpbio_input_error")
  }
  once <- study$data[1:70, ]
  values <- function(w) predict(suppressMessages(gblup(y ~ 1, once, study$G, weights = w)))
  expect_identical(values(rev(setNames(once$w, once$id))), values(once$w))
})

test_that("a trait with no genetic variance ends on the boundary, with a warning", {
  least <- eigen(study$G, symmetric = TRUE)$vectors[, 80:89]
  data <- data.frame(id = rownames(study$G), y = rowSums(least))
  expect_warning(fit <- gblup(y ~ 1, data, study$G), "genetic variance is estimated as zero")
  expect_lt(fit$heritability[["estimate"]], 1e-5)
  expect_equal(fit$variances[["residual"]], var(data$y), tolerance = 1e-4)
})

test_that("a fit prints, tidies and survives saveRDS()", {
  fit <- fit_study(study$genotypes)
  path <- withr::local_tempfile()
  saveRDS(fit, path)
  fit <- readRDS(path)
  expect_output(print(fit), "90 records, 90 animals.*heritability 0[.]")
  expect_output(print(summary(fit)), "Variances.*herdb.*Highest breeding values")
  expect_equal(tidy(fit)$std.error, unname(sqrt(diag(vcov(fit)))))
  ranked <- tidy(fit, "breeding_values")
  expect_false(is.unsorted(-ranked$value))
  expect_equal(
    ranked$std.error^2,
    unname((1 - ranked$reliability) * fit$variances[[1]] * diag(study$G)[ranked$id])
  )
  expect_equal(glance(fit)$AIC, 12 - 2 * c(logLik(fit)))
  expect_equal(predict(fit, study$genotypes[1:5, ]), predict(fit)[1:5], tolerance = 1e-8)
})

test_that("cross-validation leaves each animal's records out of its own prediction", {
  run <- function() {
    suppressMessages(
      gblup_cv(y ~ herd + age, study$data, study$G, variances = c(1, 1), folds = 3, seed = 4)
    )
  }
  withr::local_seed(1)
  before <- .Random.seed
  cv <- run()
  expect_identical(.Random.seed, before)
  expect_identical(run(), cv)
  out <- cv$predictions$fold == 2
  expect_length(intersect(study$data$id[out], study$data$id[!out]), 0)
  rest <- suppressMessages(gblup(y ~ herd + age, study$data[!out, ], study$G, variances = c(1, 1)))
  expect_equal(cv$predictions$predicted[out], unname(predict(rest)[study$data$id[out]]))
  expect_equal(cv$predictive_ability, with(cv$predictions, cor(adjusted, predicted)))
})

test_that("records are read as spreadsheets save them", {
  expected <- read_records(tiny_path("pheno.csv"))
  expect_true(all(c("007", "7", "1e3") %in% expected$id))
  continental <- function(x) c("Weights 2024;", "", chartr(",.", ";,", sub("^id", "ID", x)))
  expect_identical(read_records(changed_copy(tiny_path("pheno.csv"), continental)), expected)
  slip <- changed_copy(tiny_path("pheno.csv"), function(x) replace(x, 4, "COW99,9.1x"))
  expect_error(read_records(slip), "line 4: \"9.1x\" in column \"y\"", class = "warpbio_file_error")
  expect_type(read_records(slip, text = "y")$y, "character")
  expect_error(read_records(slip, "animal"), "no column is called \"animal\"")
})

test_that("bad input is named", {
  refused <- function(call, text) {
    expect_error(suppressMessages(call), text, class = "warpbio_input_error")
  }
  refused(fit_study(), "either `G` or `inverse`")
  refused(fit_study(grm_inverse(study$G, 0.1)), "is an inverse")
  refused(fit_study(0 * study$G), "no positive number on its diagonal")
  refused(gblup(y ~ 1, study$data[0, ], study$G), "no rows")
  refused(fit_study(unname(study$G)), "IDs as its dimnames")
  refused(fit_study(study$G, id = "cow"), "`id` must be the name of a column")
  refused(fit_study(study$G, variances = c(1, 0)), "two positive numbers")
  refused(fit_study(study$G, solver = "iterative"), "needs `inverse`")
  refused(fit_study(study$G, formula = y ~ height), "'height' not found")
  refused(fit_study(study$G, formula = herd ~ 1), "one numeric trait")
  refused(fit_study(study$G, formula = age ~ I(age / 2)), "do not vary")
  refused(gblup(y ~ 1, transform(study$data, id = toupper(id)), study$G), "look like \"A11\"")
  refused(gblup(y ~ 1, study$data, study$G, weights = -w), "`weights\\[1\\]`")
  unrelated <- structure(diag(90), dimnames = dimnames(study$G))
  refused(gblup(y ~ 1, study$data[1:70, ], unrelated), "cannot be told from the residual")
})
