#' Cross-validate breeding values
#'
#' Splits the animals with records into folds and predicts each fold from the others, estimating the
#' variances anew each time unless they are given. Predictions are compared with the records less
#' the fixed effects of the fit to all records.
#'
#' @inheritParams gblup
#' @param folds The number of folds, drawn at random by animal with R's generator.
#' @param seed A seed for the folds. By default they follow [set.seed()].
#' @return A list of
#'   * `predictive_ability`: the correlation of predictions and adjusted records;
#'   * `accuracy`: that divided by the root of the heritability;
#'   * `slope`: the regression of adjusted records on predictions, 1 if they are unbiased;
#'   * `predictions`: a data frame of `id`, `fold`, `adjusted` and `predicted` for each record.
#' @section Formula:
#' With the predictions \eqn{\hat u} of held-out animals and the records \eqn{y^* = y - X \hat b},
#' the predictive ability is \eqn{r = cor(\hat u, y^*)}, the accuracy \eqn{r / \sqrt{h^2}}, and the
#' slope \eqn{cov(\hat u, y^*) / var(\hat u)}.
#' @inherit gblup references
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' cv <- gblup_cv(milk ~ farm, herd("herd-records.csv"), grm(herd("herd.bed")), seed = 1)
#' cv[c("predictive_ability", "accuracy", "slope")]
#' @export
gblup_cv <- function(formula, data, G = NULL, id = "id", inverse = NULL, variances = NULL,
                     weights = NULL, solver = "auto", folds = 5, seed = NULL, backend = NULL,
                     threads = NULL) {
  settings <- compute_settings(backend, threads)
  weights <- list(expression = substitute(weights), frame = parent.frame())
  job <- evaluation_job(formula, data, G, id, inverse, variances, weights, solver, settings)
  animal <- job$records$animal
  recorded <- sort(unique(animal))
  check_count(folds, 2, length(recorded))
  fold <- with_seed(seed, sample(rep_len(seq_len(folds), length(recorded))))
  fold <- fold[match(animal, recorded)]
  whole <- job$solve(seq_along(animal), reliabilities = FALSE)
  adjusted <- job$records$y - fixed_part(job$x, whole$coefficients)
  predicted <- numeric(length(animal))
  for (k in seq_len(folds)) {
    trained <- job$solve(which(fold != k), reliabilities = FALSE)
    predicted[fold == k] <- trained$values[animal[fold == k]]
  }
  ability <- stats::cor(predicted, adjusted)
  list(
    predictive_ability = ability,
    accuracy = ability / sqrt(whole$variances[[1]] / sum(whole$variances)),
    slope = stats::cov(predicted, adjusted) / stats::var(predicted),
    predictions = data.frame(id = job$ids[animal], fold, adjusted, predicted)
  )
}
