# Where a process keeps its rows: in memory while `spare` bytes last, and then in a temporary file for each value.

new_store <- function(cache) list2env(list(spare = cache, files = list(), garbage_bytes = 0), parent = emptyenv())

# Returns the handle that fetches the value. Values of one `stage` are dropped together, and `reserve` bytes stay spare.
store_value <- function(store, stage, value, reserve = 0) {
  bytes <- as.double(utils::object.size(value))
  if (bytes + reserve <= store$spare) {
    store$spare <- store$spare - bytes
    return(list(value = value, bytes = bytes))
  }
  list(spill_file = spill_value(store, stage, value), bytes = bytes)
}

# Systems clear old temporary directories under long sessions, so a missing one is made again.
spill_value <- function(store, stage, value) {
  failure <- function(e) {
    sgp_abort(
      "Rows beyond `cache` go to a temporary file, but writing it failed: ", conditionMessage(e),
      ". Free some disk, or start R with TMPDIR set to a larger one.",
      class = "sgp_storage_error"
    )
  }
  path <- tryCatch(tempfile("sparsegp", tempdir(check = TRUE)), error = failure)
  store$files[[stage]] <- c(store$files[[stage]], path)
  outcome <- tryCatch(write_value(value, path), error = identity, warning = identity)
  if (inherits(outcome, "condition")) failure(outcome)
  path
}

write_value <- function(value, path) {
  file <- file(path, "wb")
  on.exit(close(file))
  serialize(value, file, xdr = FALSE)
}

fetch_value <- function(handle) {
  if (is.null(handle$spill_file)) return(handle$value)
  if (!file.exists(handle$spill_file)) {
    sgp_abort(
      "Rows beyond `cache` were kept in the temporary file ", quote_text(handle$spill_file), ", but it has been ",
      "removed. Fit again, and start R with TMPDIR set to a directory that is not cleared.",
      class = "sgp_storage_error"
    )
  }
  file <- file(handle$spill_file, "rb")
  on.exit(close(file))
  unserialize(file)
}

release_value <- function(store, handle) {
  if (is.null(handle$spill_file)) store$spare <- store$spare + handle$bytes else unlink(handle$spill_file)
}

close_spill_files <- function(store, stages = names(store$files)) {
  unlink(unlist(store$files[stages]))
  store$files[stages] <- NULL
}

# R lets garbage grow in proportion to what is live, which beside a full cache would double the memory in use.
collect_garbage <- function(store, bytes, full = TRUE) {
  store$garbage_bytes <- store$garbage_bytes + bytes
  if (store$garbage_bytes > 3e7) {
    gc(full = full)
    store$garbage_bytes <- 0
  }
}

# Rows of `width` numbers in a chunk of about 8 MB. Each chunk repeats work of order m^3, so it has many more than m.
chunk_rows <- function(width, m = 0) max(1e6 %/% width, 64 * m, 1000)
