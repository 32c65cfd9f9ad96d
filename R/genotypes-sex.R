#' X-linked SNPs
#'
#' A male has one X chromosome, which chips report as homozygous. [grm()] takes such calls as they
#' are, so an allele counts twice as much in a male. This either leaves those SNPs out, or codes
#' them by sex: a male's count \eqn{x} of 0 or 1 is centred as \eqn{x - p}, and a female's as
#' \eqn{x - 2p}, where the frequency \eqn{p} counts one allele for each male.
#'
#' A SNP at which more than a tenth of the males are heterozygous is taken as pseudo-autosomal and
#' is not recoded. Other heterozygous calls of males become missing. Both are counted in a message.
#'
#' @inheritParams genotype_qc
#' @param how `"by_sex"` or `"drop"`.
#' @param sex For each animal, in order or named by ID: 1, `"M"` or `"male"`; 2, `"F"` or
#'   `"female"`. By default that of a PLINK file. For birds, give the Z as `chromosome` and swap the
#'   sexes.
#' @param chromosome The names of the X chromosome, such as 30 for cattle in PLINK's numbering.
#' @return Genotypes. Coded by sex they are dosages, which take 32 times the memory of calls; a
#'   male's is \eqn{x + p}, so that centring on \eqn{2p} serves both sexes.
#' @references Su et al. (2014) Genet. Sel. Evol. 46:47.
#' @examples
#' herd <- read_genotypes(system.file("extdata", "herd.bed", package = "warpbio"))
#' dim(grm(code_x_linked(herd, "drop", chromosome = 29)))
#' @export
code_x_linked <- function(x, how = "by_sex", sex = NULL, chromosome = c("X", "chrX")) {
  check_choice(how, c("by_sex", "drop"))
  x <- genotypes_argument(x)
  if (!is.atomic(chromosome)) stop_input("chromosome", "the names of a chromosome", chromosome)
  linked <- which(on_chromosome(x, chromosome))
  if (length(linked) == 0) {
    abort(
      "input", "No SNP of `x` is on the chromosome ",
      enumerate(quoted(as.character(chromosome)), last = "or"), "."
    )
  }
  if (how == "drop") {
    inform("dropped", "Left out ", counted(length(linked), "X-linked SNP"), ".")
    return(x[, -linked])
  }
  if (x$ploidy != 2) abort("input", "X-linked SNPs can be coded by sex in diploids only.")
  male <- males_of(x, sex)
  require_memory(16 * prod(dim(x)), "Coding by sex")
  x$calls <- unname(as.matrix(x)) + 0
  x$calls[, linked] <- hemizygous_dosages(x$calls[, linked, drop = FALSE], male)
  x
}

on_chromosome <- function(x, names) {
  if (is.null(x$snps$chromosome)) {
    logical(ncol(x))
  } else {
    fold_case(x$snps$chromosome) %in% fold_case(names)
  }
}

# TRUE, FALSE or NA.
is_male <- function(sex) {
  c(TRUE, FALSE)[(match(fold_case(sex), c("1", "2", "m", "f", "male", "female")) - 1) %% 2 + 1]
}

males_of <- function(x, sex) {
  if (is.null(sex)) sex <- x$animals$sex
  if (!is.null(names(sex))) sex <- sex[match_ids(rownames(x), names(sex), "`x`", "`sex`")]
  if (!is.atomic(sex) || length(sex) != nrow(x)) stop_input("sex", "the sex of every animal", sex)
  male <- is_male(sex)
  if (anyNA(male)) {
    abort(
      "input", "The sex of ", enumerate(quoted(rownames(x)[is.na(male)])),
      " is unknown. Give `sex`."
    )
  }
  male
}

hemizygous_dosages <- function(counts, male) {
  heterozygous <- male & counts == 1 & !is.na(counts)
  paired <- colSums(heterozygous) > pmax(0.1 * sum(male), 1)
  errors <- heterozygous & rep(!paired, each = nrow(counts))
  if (any(heterozygous)) {
    inform(
      "dropped", "Took ", counted(sum(paired), "SNP"), " as pseudo-autosomal, and ",
      counted(sum(errors), "heterozygous call"), " of males as missing."
    )
  }
  counts[errors] <- NA
  single <- counts[, !paired, drop = FALSE]
  single[male, ] <- single[male, ] / 2
  p <- colSums(single, na.rm = TRUE) / pmax(colSums((2 - male) * !is.na(single)), 1)
  counts[, !paired] <- single + outer(male, p)
  counts
}
