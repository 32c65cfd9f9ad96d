# A checkpoint is a folder with a file for each finished shard; docs/scaling-out.md has the format.
# Every file holds the record of its job, so the loss of any one costs only that shard.

checkpoint_format <- 1L

# A checksum of plain data that is the same for any version of R and any machine.
fingerprint <- function(x) cpp_fingerprint(compute_settings("cpu"), x)

shard_path <- function(folder, i) file.path(folder, sprintf("warpbio-%06d.shard", i))

shard_header <- function(format, body) {
  checksum <- cpp_checksum(compute_settings("cpu"), body, format)
  charToRaw(sprintf("warpbio shard %04d %010.0f\n", format, checksum))
}

stop_checkpoint <- function(folder, ...) abort("checkpoint", "The checkpoint ", quoted(folder), ...)

# Makes the folder, and returns the record of the job whose shards it holds, if any.
open_checkpoint <- function(folder) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  if (!dir.exists(folder)) stop_checkpoint(folder, " is not a folder, and cannot be made one.")
  for (path in list.files(folder, "^warpbio-[0-9]{6}[.]shard$", full.names = TRUE)) {
    shard <- read_shard(path)
    if (!is.null(shard)) {
      return(shard$job)
    }
  }
}

check_same_job <- function(folder, stored, record, asked) {
  refuse <- function(...) {
    stop_checkpoint(folder, " belongs to another job: ", ..., ". Use another folder, or empty it.")
  }
  if (!identical(stored$kind, record$kind)) refuse("it is from ", stored$kind, "()")
  differs <- names(which(stored$inputs != record$inputs[names(stored$inputs)]))
  if (length(differs) > 0) refuse("it differs in ", enumerate(paste("the", differs), Inf))
  for (name in names(asked)) {
    chosen <- stored$choices[[name]]
    if (asked[[name]] != chosen) {
      refuse("its `", name, "` is ", describe(chosen), ", not ", describe(asked[[name]]))
    }
  }
}

# The `job`, `number` and `value` in a file, or NULL if it is not a whole shard.
read_shard <- function(path) {
  header_bytes <- length(shard_header(0, raw()))
  size <- file.size(path)
  if (dir.exists(path) || !isTRUE(size > header_bytes)) {
    return(NULL)
  }
  connection <- file(check_file(path), "rb")
  on.exit(close(connection))
  header <- readBin(connection, "raw", header_bytes)
  digits <- as.integer(header[15:18]) - utf8ToInt("0")
  if (!identical(header[1:14], charToRaw("warpbio shard ")) || !all(digits %in% 0:9)) {
    return(NULL)
  }
  format <- sum(digits * 10^(3:0))
  require_memory(2 * size, paste("Reading", quoted(path)))
  body <- readBin(connection, "raw", size - header_bytes)
  if (!identical(header, shard_header(format, body))) {
    return(NULL)
  }
  if (format > checkpoint_format) {
    stop_checkpoint(
      dirname(path), " has format version ", format, ", but this warpbio reads up to version ",
      checkpoint_format, ". Update the package."
    )
  }
  unserialize(body)
}

write_shard <- function(folder, record, i, value) {
  path <- shard_path(folder, i)
  if (file.exists(path)) {
    stop_checkpoint(folder, " is in use by another call, which has written ", basename(path), ".")
  }
  # Version 2 has no ALTREP, whose classes a reader would need to know.
  body <- serialize(list(job = record, number = i, value = value), NULL, version = 2)
  write <- function(temporary) {
    connection <- file(temporary, "wb")
    on.exit(close(connection))
    writeBin(shard_header(checkpoint_format, body), connection)
    writeBin(body, connection)
  }
  write_atomically(path, function(temporary) write_checked(write(temporary)))
}

# Hands the shards that are kept to `collect`, and returns the numbers of the others.
restore_shards <- function(folder, record, collect) {
  paths <- shard_path(folder, seq_len(record$choices$shards))
  present <- file.exists(paths)
  kept <- logical(length(paths))
  for (i in which(present)) {
    shard <- read_shard(paths[i])
    if (!is.null(shard) && !same_record(shard$job, record)) {
      stop_checkpoint(
        folder, " mixes two jobs: ", basename(paths[i]), " belongs to another job than the ",
        "shards before it. Remove those that do not belong."
      )
    }
    kept[i] <- isTRUE(shard$number == i)
    if (kept[i]) collect(i, shard$value)
  }
  if (!all(kept) && file.access(folder, 2) != 0) stop_checkpoint(folder, " may not be written.")
  set_aside(folder, paths[present & !kept])
  if (any(kept)) {
    inform(
      "checkpoint", "Took ", big(sum(kept)), " of ", counted(length(kept), "shard"), " from ",
      quoted(folder), "."
    )
  }
  which(!kept)
}

same_record <- function(stored, record) {
  identical(stored[c("kind", "choices")], record[c("kind", "choices")]) &&
    identical(stored$inputs, record$inputs[names(stored$inputs)])
}

# What is not a whole shard might be the user's own, so it is kept.
set_aside <- function(folder, paths) {
  if (length(paths) == 0) {
    return(invisible())
  }
  moved <- suppressWarnings(
    file.rename(paths, tempfile(paste0(basename(paths), ".damaged-"), path.expand(folder)))
  )
  if (!all(moved)) stop_file(paths[!moved][1], "it is damaged, and could not be renamed.")
  warn(
    "checkpoint", "The checkpoint ", quoted(folder), " has ",
    counted(length(paths), "torn or damaged shard"), ", now renamed and to be computed again: ",
    enumerate(basename(paths)), "."
  )
}
