herd <- small_herd()
ped <- herd$ped
genotypes <- herd$genotypes
core <- rownames(genotypes)[seq(1, 100, by = 3)]
two <- list(matrix(c(1, 0.5, 0.5, 1.2), 2), matrix(c(1, 0.2, 0.2, 0.9), 2))

for (backend in c("cpu", "cuda")) {
  test_that(paste("G through the calls equals the matrix:", backend), {
    skip_unless_available(backend)
    # No block of animals, SNPs or vectors divides these.
    x <- as_genotypes(random_counts(1291, 701, missing = 0.03))
    relationship <- as_relationship(x, FALSE, "x", compute_settings())
    spec <- operator_spec(relationship, "iterative", compute_settings())
    for (simd in if (backend == "cpu") available_simd() else "portable") {
      withr::local_options(warpbio.simd = simd)
      for (count in c(1, 2, 7)) {
        v <- matrix(cos(seq_len(count * 1291)), count)
        product <- apply_relationship(spec, v, compute_settings(backend))
        expect_close(product, v %*% grm(x, backend = "cpu"), 1e-12, simd)
      }
    }
  })
}

fit_single_step <- function(H, ...) {
  suppressMessages(
    mixed_model(cbind(gain, fat) ~ farm + (1 | rel(id, H)), herd$records, variances = two, ...)
  )
}

# The explicit inverse's fit, and the single_step() objects that must give the same.
single_step_cases <- Map(function(tune, chosen) {
  G <- grm(genotypes)
  B <- grm_blend(G, ped, 0.1, tune)
  if (!is.null(chosen)) B <- apy_inverse(B, chosen)
  from_matrix <- if (is.null(chosen)) single_step(ped, G, NULL, 0.1, tune) else single_step(ped, B)
  list(
    explicit = fit_single_step(suppressMessages(single_step_inverse(ped, B)), backend = "cpu"),
    forms = list(single_step(ped, genotypes, chosen, 0.1, tune), from_matrix)
  )
}, c(FALSE, FALSE, TRUE, TRUE), list(NULL, core, NULL, core))

for (backend in c("cpu", "cuda")) {
  test_that(paste("single step without a matrix equals the explicit inverse:", backend), {
    skip_unless_available(backend)
    for (case in cases_to_run(backend, single_step_cases, 4)) {
      effects <- snp_effects(case$explicit, genotypes)
      for (H in case$forms) {
        for (solver in c("direct", "iterative")) {
          ours <- fit_single_step(H, solver = solver, tolerance = 1e-11, backend = backend)
          expect_close(predict(ours), predict(case$explicit), 1e-8, solver)
          expect_close(snp_effects(ours, genotypes)$effect, effects$effect, 1e-6, solver)
        }
      }
    }
  })
}

expect_near_exact <- function(formula, records, variances, backend) {
  exact <- quiet_fit(formula, records, variances = variances, solver = "direct", backend = "cpu")
  messages <- testthat::capture_messages(
    fit <- mixed_model(formula, records, NULL, variances, "iterative", backend = backend)
  )
  testthat::expect_match(messages, "reliabilities are approximate", all = FALSE)
  for (k in seq_along(fit$effects)) {
    expect_close(fit$effects[[k]]$value, exact$effects[[k]]$value, 1e-6)
    both <- data.frame(fit$effects[[k]]$reliability, exact$effects[[k]]$reliability)
    for (part in split(both, fit$effects[[k]]$coefficient)) {
      testthat::expect_gt(cor(part[[1]], part[[2]]), 0.98)
      testthat::expect_lt(mean(abs(part[[1]] - part[[2]])), 0.02)
    }
  }
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("approximate reliabilities are close to exact ones, and say so:", backend), {
    skip_unless_available(backend)
    skip_on_cran()
    large <- small_herd(400, 1000, 20)
    chosen <- rownames(large$genotypes)[seq(1, 800, by = 3)]
    H <- single_step(large$ped, large$genotypes, chosen)
    tuned <- single_step(large$ped, large$genotypes, chosen, tune = TRUE)
    models <- list(
      list(cbind(gain, fat) ~ farm + (1 | rel(id, large$ped)), two),
      list(cbind(gain, fat) ~ farm + (1 | rel(id, H)), two),
      list(cbind(gain, fat) ~ farm + (1 | rel(id, large$genotypes)), two),
      list(gain ~ farm + (1 | rel(id, tuned)), c(1, 1)),
      list(
        gain ~ farm + (1 | rel(id, large$ped, with = dam)) + (1 | dam),
        list(matrix(c(1, -0.2, -0.2, 0.5), 2), 0.4, 1.5)
      )
    )
    for (model in cases_to_run(backend, models, 4)) {
      expect_near_exact(model[[1]], large$records, model[[2]], backend)
    }
  })
}

test_that("reliabilities do not depend on how much the card can keep: cuda", {
  skip_unless_available("cuda")
  large <- small_herd(1000, 300, 20)
  H <- single_step(large$ped, large$genotypes, rownames(large$genotypes)[seq(1, 2000, by = 2)])
  # Reliabilities do not depend on the solution, so a loose tolerance only saves iterations.
  run <- function(backend) {
    quiet_fit(
      cbind(gain, fat) ~ farm + (1 | rel(id, H)), large$records,
      variances = two, solver = "iterative", tolerance = 0.1, backend = backend
    )$effects[[1]]$reliability
  }
  expected <- run("cpu")
  # Room for no loadings and one trait at a time, for some loadings, and for all.
  for (bytes in cases_to_run("cuda", c(4e7, 9.2e7, 1e9), 2)) {
    withr::with_options(list(warpbio.gpu_memory = bytes), expect_close(run("cuda"), expected, 1e-4))
  }
})

test_that("a card is never given a model that only the CPU's solver can fit", {
  on_card <- replace(compute_settings("cpu"), "backend", "cuda")
  solver_of <- function(bytes, can_iterate) {
    try_solvers(list(dense_bytes = bytes, dense_flops = 1e9), can_iterate, on_card, identity)
  }
  expect_identical(solver_of(1e6, FALSE), "dense")
  expect_identical(solver_of(1e15, TRUE), "iterative")
  expect_error(solver_of(1e15, FALSE), "needs the dense solver", class = "warpbio_backend_error")
})

test_that("the sparse solver is refused on cuda", {
  skip_unless_available("cuda")
  expect_error(
    quiet_fit(gain ~ (1 | rel(id, ped)), herd$records, solver = "sparse", backend = "cuda"),
    "only on the CPU", class = "warpbio_backend_error"
  )
})

for (backend in c("cpu", "cuda")) {
  test_that(paste("the iterative solver takes every formula that lm() does:", backend), {
    skip_unless_available(backend)
    data <-
      transform(herd$records, year = 2000 + id %% 21, season = factor(id %% 3), old = age > 0.5)
    data$`my farm` <- data$farm
    data$rank <- ordered(data$id %% 4)
    data$region <- data$farm %in% c("a", "b")
    inverse <- pedigree_inverse(ped)
    formulas <- list(
      gain ~ splines::ns(age, 3) + `my farm`, gain ~ year + I(year^2) + I(year^3) + farm,
      gain ~ farm + region + year + factor(year), gain ~ farm:factor(year):season,
      gain ~ 0 + age + farm * old + rank, gain ~ farm / poly(age, 2) + I(2 * age)
    )
    for (formula in cases_to_run(backend, formulas, 1)) {
      run <- function(...) {
        suppressMessages(gblup(formula, data, inverse = inverse, variances = c(1, 2), ...))
      }
      fit <- run(solver = "iterative", backend = backend)
      expect_identical(is.na(coef(fit)), is.na(coef(lm(formula, data))), label = format(formula))
      expect_equal(coef(fit), coef(run(solver = "direct", backend = "cpu")), tolerance = 1e-6)
      x <- model.matrix(lm(formula, data))[, !is.na(coef(fit))]
      fixed <- drop(x %*% na.omit(coef(fit)))
      expect_close(fixed + predict(fit)[names(fitted(fit))], fitted(fit), 1e-8)
      expect_lt(max(abs(crossprod(qr.Q(qr(x)), residuals(fit)))), 1e-6)
    }
  })
}

test_that("an interaction has columns only for the cells with records", {
  cells <- data.frame(
    id = 51:250, y = sin(1:200), herd = factor(1:100), year = factor(100:1),
    season = factor(c(2:100, 1))
  )
  fit <-
    suppressMessages(gblup(y ~ herd:year:season, cells, pedigree_matrix(ped), variances = c(1, 2)))
  expect_length(coef(fit), 101)
  expect_equal(
    predict(fit),
    predict(suppressMessages(gblup(y ~ herd, cells, pedigree_matrix(ped), variances = c(1, 2))))
  )
})
