# Writes the simulated herd in inst/extdata: Rscript tools/simulate-herd.R
# Five generations of cattle, of which the last three are genotyped; cows have a milk record with a
# heritability of 0.35, and 1% of the calls are missing.
set.seed(2013)
founders <- 60
generation_size <- 120
snps <- 2900
chromosome <- rep(1:29, each = snps / 29)

# One crossover in a hundred SNPs, and free recombination between chromosomes.
gamete <- function(first, second) {
  switches <- runif(snps) < ifelse(c(TRUE, diff(chromosome) > 0), 0.5, 0.01)
  ifelse(cumsum(switches) %% 2 == 0, first, second)
}

n <- founders + 4 * generation_size
herd <- data.frame(
  id = sprintf("A%03d", seq_len(n)), sire = "0", dam = "0", sex = rep(c(1, 2, 2), n / 3),
  generation = rep(0:4, c(founders, rep(generation_size, 4)))
)
freq <- runif(snps, 0.03, 0.97)
paternal <- matrix(rbinom(snps * n, 1, freq), snps)
maternal <- matrix(rbinom(snps * n, 1, freq), snps)
for (i in which(herd$generation > 0)) {
  parents <- herd$generation == herd$generation[i] - 1
  sire <- sample(head(which(parents & herd$sex == 1), 10), 1)
  dam <- sample(which(parents & herd$sex == 2), 1)
  herd[i, c("sire", "dam")] <- herd$id[c(sire, dam)]
  paternal[, i] <- gamete(paternal[, sire], maternal[, sire])
  maternal[, i] <- gamete(paternal[, dam], maternal[, dam])
}
counts <- t(paternal + maternal)

merit <- drop(scale(counts %*% (rnorm(snps) * (runif(snps) < 0.1)))) * 600
farm <- sample(c("east", "north", "west"), n, replace = TRUE)
milk <- 8000 + c(east = 0, north = 500, west = -300)[farm] + merit + rnorm(n, 0, 600 * sqrt(13 / 7))
records <- data.frame(id = herd$id, farm, milk = round(milk))[herd$sex == 2 & herd$generation > 0, ]

genotyped <- herd$generation >= 2
counts <- counts[genotyped, ]
counts[runif(length(counts)) < 0.01] <- NA

file <- function(name) file.path("inst", "extdata", name)
words <- function(x, name) writeLines(do.call(paste, x), file(name))
writeBin(c(as.raw(c(0x6c, 0x1b, 1)), warpbio::as_genotypes(counts)$calls), file("herd.bed"))
words(data.frame("herd", herd[genotyped, 1:4], -9), "herd.fam")
position <- 1000000L * sequence(table(chromosome))
words(data.frame(chromosome, paste0("s", seq_len(snps)), 0, position, "A", "G"), "herd.bim")
write.csv(herd[1:3], file("herd-pedigree.csv"), quote = FALSE, row.names = FALSE)
write.csv(records, file("herd-records.csv"), quote = FALSE, row.names = FALSE)

# Body weight, in both sexes: a heritability of 0.5, and a genetic correlation of 0.5 with milk.
own <- drop(scale(t(paternal + maternal) %*% (rnorm(snps) * (runif(snps) < 0.1))))
weight <- c(700, 550)[herd$sex] + 30 * (0.5 * merit / 600 + sqrt(0.75) * own + rnorm(n))
traits <- data.frame(
  id = herd$id, sex = c("M", "F")[herd$sex], farm, milk = ifelse(herd$sex == 2, round(milk), NA),
  weight = round(weight)
)
write.csv(traits[herd$generation > 0, ], file("herd-traits.csv"), quote = FALSE, row.names = FALSE)
