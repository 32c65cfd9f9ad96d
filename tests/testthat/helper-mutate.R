# Random changes to files and to R code, drawn from R's generator.

one_of <- function(x) x[[sample.int(length(x), 1)]]

odd_words <- c(
  "", " ", "0", "1", "-1", "2", "3", "9", "-0", "0.5", "1,5", "1.250", "1e5", "70000", "2147483647",
  "2147483648", "4294967297", "1e18", "1e308", "1e999", "1e-320", "-1e308", "0x10", "NA", "NaN",
  "Inf", "-Inf", ".", "-", "#", "@", "\"", "\"\"", "=\"", "'", "\\", "%s%n", "{x}", "(", "[", "*",
  "/", "|", ":", ",", ";", "\t", "\n", "\r", "sep=", "id", "ID", "V1", "\u00e9", "e\u0301",
  "\u0130", "\ufeff", "\u00a0", "\U0001F404", "\uffff", strrep("9", 400), strrep("x", 12000)
)

# The places of the words in some bytes, and of the marks between them.
byte_tokens <- function(bytes) {
  mark <- bytes %in% charToRaw(" \t\r\n,;<>=\"/|:")
  starts <- which(mark | c(TRUE, mark[-length(mark)]))
  list(from = starts, to = c(starts[-1] - 1, length(bytes)), word = !mark[starts])
}

splice <- function(x, from, to, new) c(x[seq_len(from - 1)], new, x[-seq_len(to)])

# One change to a byte, a word, a line or the whole. `words` are further ones to put in.
mutate_bytes <- function(bytes, words = character()) {
  word <- charToRaw(one_of(if (length(words) > 0 && stats::runif(1) < 0.5) words else odd_words))
  if (length(bytes) < 2) {
    return(c(bytes, word))
  }
  at <- sample.int(length(bytes), 1)
  tokens <- byte_tokens(bytes)
  token <- function() one_of(if (any(tokens$word)) which(tokens$word) else 1)
  text <- function(i) bytes[tokens$from[i]:tokens$to[i]]
  k <- token()
  lines <- split(bytes, cumsum(c(TRUE, bytes[-length(bytes)] == as.raw(10))))
  line <- sample.int(length(lines), 1)
  joined <- function(pieces) c(raw(), unlist(pieces, use.names = FALSE))
  weights <- c(
    word = 10, other_word = 4, every_word = 2, insert = 2, byte = 2, bit = 1, cut = 1, gap = 1,
    drop_line = 2, copy_line = 2, move_line = 1, first_lines = 1, many = 1, gzip = 0.3, wide = 0.3
  )
  switch(sample(names(weights), 1, prob = weights),
    word = splice(bytes, tokens$from[k], tokens$to[k], word),
    other_word = splice(bytes, tokens$from[k], tokens$to[k], text(token())),
    every_word = {
      pieces <- split(bytes, rep(seq_along(tokens$from), tokens$to - tokens$from + 1))
      joined(replace(pieces, utils::head(which(pieces %in% pieces[k]), 100), list(word)))
    },
    insert = append(bytes, word, at - 1),
    byte = replace(bytes, at, as.raw(sample(0:255, 1))),
    bit = replace(bytes, at, xor(bytes[at], as.raw(2^sample(0:7, 1)))),
    cut = bytes[seq_len(at - 1)],
    gap = bytes[-(at + 0:sample(20, 1))],
    drop_line = joined(lines[-line]),
    copy_line = joined(append(lines, one_of(list(lines[line], list(word, as.raw(10)))), line)),
    move_line = joined(append(lines[-line], lines[line], sample.int(length(lines), 1) - 1)),
    first_lines = joined(utils::head(lines, sample(3, 1))),
    many = append(bytes, rep(utils::head(bytes[at:length(bytes)], sample(30, 1)), 700), at - 1),
    gzip = {
      path <- withr::local_tempfile()
      withr::with_connection(list(to = gzfile(path, "wb")), writeBin(bytes, get("to")))
      readBin(path, "raw", file.size(path))
    },
    wide = c(as.raw(c(255, 254)), rbind(bytes, as.raw(0)))
  )
}

# One change to an element or a value that leaves XML well formed, so that it gets past the parser.
mutate_xml <- function(bytes, words) {
  text <- rawToChar(bytes[bytes != 0])
  places <- function(pattern) {
    found <- gregexpr(pattern, text, perl = TRUE, useBytes = TRUE)[[1]]
    cbind(attr(found, "capture.start")[, 1], attr(found, "capture.length")[, 1])
  }
  elements <- places("(?=(<[^<>]*/>|<[^/<>][^<>]*>(?:[^<]++|(?1))*+</[^<>]*>))")
  values <- places("(?:=\"|<c[in]>)([^\"<]+)")
  spans <- if (stats::runif(1) < 0.6) elements else values
  if (any(bytes == 0) || spans[1, 1] < 1) {
    return(mutate_bytes(bytes, words))
  }
  draw <- function() {
    span <- spans[sample.int(nrow(spans), 1), ]
    span[1] - 1 + seq_len(span[2])
  }
  old <- draw()
  word <- if (identical(spans, values)) odd_words else grep("^<\\w+/>$", words, value = TRUE)
  other <- bytes[draw()]
  word <- charToRaw(one_of(word))
  new <- one_of(list(raw(), other, other, word, word, c(bytes[old], other), rep(bytes[old], 2)))
  splice(bytes, min(old), max(old), new)
}

odd_code <- as.list(str2expression(c(
  "0", "1", "-1", "1e308", "Inf", "NaN", "NA", "NULL", "TRUE", "'a'", "''", "NA_character_", "1i",
  "2L", "t", "time", "pi", "d", "...", "..1", "`a b`", "`x(0)`", "`*/`", "`\\n`", "`d/dt(x)`", "{}",
  "c()", "c(1, 2)", "1:3", "1:1e9", "seq(0, 1e9, by = 1)", "x[1]", "x$y", "function(x) x", "~x",
  "d / dt(x)", "d / dt(1)", "x(0)", "(x)(1)", "x <- 1", "if (x) 1", "for (i in 1) x", "sqrt(-1)",
  "base::exp(1)", "min()", "log(x = 1, x = 2)"
)))

# The index vectors of every part of a call, down to some depth.
code_paths <- function(code, path = integer()) {
  if (!is.call(code) || length(path) > 12) {
    return(list())
  }
  below <- lapply(seq_len(min(length(code), 40)), function(i) {
    c(list(c(path, i)), if (is.call(code[[i]])) code_paths(code[[i]], c(path, i)))
  })
  unlist(below, recursive = FALSE)
}

# Lists hold the parts, as one may be NULL or the empty argument.
code_at <- function(code, path) {
  for (i in path[-length(path)]) code <- code[[i]]
  as.list(code)[path[length(path)]]
}

with_code_at <- function(code, path, parts) {
  if (length(path) > 1) parts <- list(with_code_at(code[[path[1]]], path[-1], parts))
  parts <- splice(as.list(code), path[1], path[1], parts)
  if (length(parts) > 0) as.call(parts) else 0
}

# One change to a call. `words` is further code to put in.
mutate_code <- function(code, words = character()) {
  paths <- code_paths(code)
  if (length(paths) == 0) {
    return(call("{", code))
  }
  path <- one_of(paths)
  old <- code_at(code, path)
  word <- sample(if (stats::runif(1) < 0.6) as.list(str2expression(words)) else odd_code, 1)
  nested <- function(head, times) {
    for (i in seq_len(times)) old <- list(as.call(c(head, old, if (head == "+") 1)))
    old
  }
  weights <- c(word = 8, other = 5, drop = 3, add = 3, name = 1, empty = 1, wrap = 2, deep = 0.3)
  with_code_at(code, path, switch(sample(names(weights), 1, prob = weights),
    word = word,
    other = code_at(code, one_of(paths)),
    drop = list(),
    add = c(old, one_of(list(old, word))),
    name = stats::setNames(old, one_of(c("x", "y", ".g", "every", "delay", "low", "..."))),
    empty = unname(as.list(function(x) NULL)[1]),
    wrap = nested(as.name(one_of(c("{", "(", "-", "exp", "c", "fix", "if", "~", "<-"))), 1),
    deep = nested(as.name(one_of(c("{", "(", "+", "c"))), one_of(c(150, 3000)))
  ))
}
