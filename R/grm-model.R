# How each SNP enters G = scale * sum(weights * score_i * score_j). The model stays with the matrix,
# so that other animals can be scored in the same way.

grm_model_format <- 1L
drop_reasons <- c("no calls", "no frequency", "monomorphic", "below min_maf", "zero weight")

grm_model <- function(x, counts, method, missing, freq, weights, min_maf) {
  check_choice(method, c("vanraden", "standardized", "yang", "dominance"))
  check_choice(missing, c("mean", "pairwise"))
  check_number(min_maf, 0, 0.5)
  check_method_applies(x, method)
  observed <- counts$alleles / (x$ploidy * counts$called)
  supplied <- !is.null(freq)
  freq <- if (supplied) per_snp(freq, x, max = 1, allow_na = TRUE) else observed
  weights <- if (is.null(weights)) rep(1, ncol(x)) else per_snp(weights, x)
  unknown <- is.na(freq)
  variance <- replace(x$ploidy * freq * (1 - freq), unknown, 0)
  standardized <- method %in% c("standardized", "yang")

  rare <- rare_snps(freq, min_maf)
  filtered <- rare | weights == 0
  # The first that applies, as a position in `drop_reasons`. With a supplied frequency of 0 or 1 an
  # animal may still carry the other allele, so that SNP is not monomorphic.
  reason <- integer(ncol(x))
  reason[weights == 0] <- 5L
  reason[rare] <- 4L
  reason[variance == 0 & (standardized | !supplied)] <- 3L
  reason[unknown] <- if (supplied) 2L else 1L

  weights[filtered] <- 0
  if (sum(weights * variance) == 0) {
    abort(
      "input", "No SNP is left to build G from: each is monomorphic, uncalled or dropped.",
      if (nrow(x) == 1 && !supplied) " One animal needs `freq`."
    )
  }
  weights <- weights / max(weights) # G does not depend on their scale, which could overflow
  total <- sum(if (standardized) weights else weights * variance^(1 + (method == "dominance")))
  if (standardized) weights <- weights / variance
  if (standardized) warn_private_alleles(x, freq, replace(weights, reason > 0, 0) / total)
  structure(
    list(
      format_version = grm_model_format, method = method, missing = missing, ploidy = x$ploidy,
      snps = colnames(x), counted_allele = x$snps$counted, families = x$animals$family,
      freq = replace(freq, unknown, NA), supplied_freq = supplied,
      weights = replace(weights, reason > 0, 0), scale = 1 / total, reason = reason,
      counted = !filtered & (standardized | !unknown)
    ),
    class = "grm_model"
  )
}

# Dividing by 2pq gives a rare allele a large weight, which shows on its carriers' diagonal.
warn_private_alleles <- function(x, freq, weights) {
  rare <- which(weights > 0 & pmin(freq, 1 - freq) <= max(0.01, min(1 / nrow(x), 0.05)))
  if (length(rare) == 0) {
    return(invisible())
  }
  centre <- x$ploidy * freq[rare]
  w <- weights[rare]
  calls <- x[, rare]
  added <- sum_by_animal(calls, w * centre^2, -2 * w * centre, w)
  # With far more animals than SNPs, chance alone inflates some; those carry no more than others.
  major <- freq[rare] > 0.5
  carried <- sum_by_animal(calls, x$ploidy * major, 1 - 2 * major)
  many <- carried > 2 * stats::qpois(1e-3 / nrow(x), mean(carried), lower.tail = FALSE)
  inflated <- which(added > stats::median(added) + 1 & (many | ncol(x) >= 2 * nrow(x)))
  if (length(inflated) > 0) {
    warn(
      "rare_alleles", "Rare alleles add up to ", signif(max(added), 2), " to the diagonal of ",
      enumerate(quoted(rownames(x)[inflated]), 3), ", because this method divides by 2pq. ",
      "Leave them out with `min_maf`, such as ", max(0.02, signif(min(2 / nrow(x), 0.1), 1)), "."
    )
  }
}

# Whether each SNP falls below `min_maf`, with a message if any does.
rare_snps <- function(freq, min_maf) {
  # The allowance keeps a SNP whose frequency is exactly the limit, whichever allele is counted.
  rare <- min_maf > 0 & (is.na(freq) | pmin(freq, 1 - freq) < min_maf - 1e-12)
  if (any(rare)) {
    inform(
      "dropped", "Dropped ", big(sum(rare)), " of ", counted(length(freq), "SNP"),
      " with a minor allele frequency below ", min_maf, "."
    )
  }
  rare
}

# The model for other functions' `...`, with the defaults of grm().
mean_model <- function(x, counts, method = "vanraden", freq = NULL, weights = NULL, min_maf = 0,
                       ...) {
  if (...length() > 0) abort("input", "There is no argument `", c(...names(), "...")[1], "`.")
  grm_model(x, counts, method, "mean", freq, weights, min_maf)
}

check_method_applies <- function(x, method) {
  if (method %in% c("yang", "dominance") && x$ploidy != 2) {
    abort("input", "The method ", quoted(method), " is for diploids, not ploidy ", x$ploidy, ".")
  }
  if (method == "dominance" && has_dosages(x)) {
    abort(
      "input", "The method \"dominance\" needs hard calls: a dosage does not say how likely an ",
      "animal is to be heterozygous. Round the dosages first."
    )
  }
}

# One value for each SNP of `x`, matched by name if there are names.
per_snp <- function(values, x, max = Inf, allow_na = FALSE, arg = deparse(substitute(values))) {
  force(arg)
  known <- if (allow_na && is.numeric(values)) replace(values, is.na(values), 0) else values
  check_numbers(known, 0, max, arg)
  snps <- colnames(x)
  if (!is.null(names(values)) && !identical(names(values), snps)) {
    check_ids(names(values), paste0("The names of `", arg, "`"))
    check_ids(snps, paste0("To be matched to `", arg, "` by name, the SNPs' names"))
    absent <- setdiff(snps, names(values))
    if (length(absent) > 0) {
      abort("input", "`", arg, "` has no value for the SNP ", enumerate(quoted(absent)), ".")
    }
    values <- values[snps]
  }
  if (!length(values) %in% c(1, length(snps))) {
    stop_input(arg, paste("one number or one for each of the", counted(ncol(x), "SNP")), values)
  }
  rep_len(as.numeric(values), length(snps))
}

snp_centres <- function(model) replace(model$ploidy * model$freq, is.na(model$freq), 0)

# Each SNP's score as a quadratic in the count: rows for the constant, the slope and the square.
score_coefficients <- function(model) {
  centre <- snp_centres(model)
  if (model$method == "dominance") rbind(-centre^2 / 2, 1 + centre, -1) else rbind(-centre, 1, 0)
}

# Genotypes at the model's SNPs, in its order and counting its alleles.
model_genotypes <- function(x, model, arg = deparse(substitute(x))) {
  force(arg)
  x <- genotypes_argument(x, ploidy = model$ploidy)
  x <- align_snps(x, model$snps, model$counted_allele, paste0("`", arg, "`"), "G")
  check_method_applies(x, model$method)
  x
}

dropped_snps <- function(model) {
  dropped <- which(model$reason > 0)
  data.frame(snp = model$snps[dropped], reason = drop_reasons[model$reason[dropped]])
}

#' @export
print.grm_model <- function(x, ...) {
  warn_unused(...)
  check_stored(x, "grm_model", grm_model_format)
  cat(
    "Method ", quoted(x$method), " with missing = ", quoted(x$missing), ", from ",
    big(sum(x$reason == 0)), " of ", counted(length(x$snps), "SNP"), " at ",
    if (x$supplied_freq) "supplied" else "observed", " frequencies\n",
    sep = ""
  )
  invisible(x)
}
