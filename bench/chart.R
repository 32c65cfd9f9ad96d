# Draws the README's table of speeds as docs/speed.svg: Rscript bench/chart.R
rows <- grep("^\\|.*\\| [0-9,.]+ \\|$", readLines("README.md"), value = TRUE)
cells <- do.call(rbind, lapply(strsplit(gsub("`", "", rows), "|", fixed = TRUE), trimws))[, -1]
ratio <- as.numeric(gsub(",", "", cells[, 4]))
on_gpu <- grepl("H[12]00", cells[, 2])

left <- 320
decade <- 95
decades <- ceiling(log10(max(ratio)))
width <- left + decade * decades + 50
y <- 34 + 24 * seq_along(ratio)
bottom <- max(y) + 14
colours <- c(CPU = "#4477aa", GPU = "#ee7733")

text <- function(x, y, words, anchor = "start") {
  sprintf('<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>', x, y + 4, anchor, words)
}
box <- function(x, y, wide, high, fill) {
  sprintf('<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" fill="%s"/>', x, y, wide, high, fill)
}
ticks <- left + decade * 0:decades
writeLines(con = "docs/speed.svg", c(
  sprintf(
    '<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" %s>',
    width, bottom + 28, 'font-family="sans-serif" font-size="12"'
  ),
  box(0, 0, width, bottom + 28, "white"),
  text(left, 20, "Times faster than the peer"),
  box(left + c(200, 260), 14, 12, 12, colours), text(left + c(216, 276), 20, names(colours)),
  box(ticks, 40, 1, bottom - 40, "#cccccc"),
  text(ticks, bottom + 10, formatC(10^(0:decades), format = "d", big.mark = ","), "middle"),
  text(left - 8, y, paste0(sub(", .*", "", cells[, 1]), ", against ", cells[, 3]), "end"),
  box(left, y - 8, decade * log10(ratio), 16, colours[1 + on_gpu]),
  text(left + decade * log10(ratio) + 5, y, cells[, 4]),
  "</svg>"
))
