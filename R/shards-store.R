# Where a process keeps its rows: in memory while `spare` bytes last, and then in a file for each `shelf`. The files are
# anonymous, so the system removes them even if the process is killed.

new_store <- function(cache) list2env(list(spare = cache, files = list(), litter = 0), parent = emptyenv())

# Returns the handle that fetches the value. `reserve` bytes stay spare.
store_value <- function(store, shelf, value, reserve = 0) {
  bytes <- as.double(utils::object.size(value))
  if (bytes + reserve <= store$spare) {
    store$spare <- store$spare - bytes
    return(list(value = value, bytes = bytes))
  }
  store$files[[shelf]] <- store$files[[shelf]] %||% file("", "w+b")
  file <- store$files[[shelf]]
  seek(file, 0, "end", rw = "write")
  at <- seek(file, rw = "write")
  tryCatch(serialize(value, file, xdr = FALSE), error = function(e) {
    sgp_abort(
      "Rows beyond `cache` go to a temporary file, but writing it failed: ", conditionMessage(e),
      ". Free some disk, or start R with TMPDIR set to a larger one."
    )
  })
  flush(file)
  list(shelf = shelf, at = at, bytes = bytes)
}

fetch_value <- function(store, handle) {
  if (is.null(handle$shelf)) return(handle$value)
  file <- store$files[[handle$shelf]]
  seek(file, handle$at, rw = "read")
  unserialize(file)
}

release_value <- function(store, handle) {
  if (is.null(handle$shelf)) store$spare <- store$spare + handle$bytes
}

close_shelves <- function(store, shelves = names(store$files)) {
  for (shelf in intersect(shelves, names(store$files))) {
    close(store$files[[shelf]])
    store$files[[shelf]] <- NULL
  }
}

# R lets garbage grow in proportion to what is live, which beside a full cache would double the memory in use.
collect_litter <- function(store, bytes, full = TRUE) {
  store$litter <- store$litter + bytes
  if (store$litter > 3e7) {
    gc(full = full)
    store$litter <- 0
  }
}

# Rows of `width` numbers in a chunk of about 8 MB. Each chunk repeats work of order m^3, so it has many more than m.
chunk_rows <- function(width, m = 0) max(1e6 %/% width, 64 * m, 1000)

chunk_ranges <- function(n, size) {
  count <- ceiling(n / size)
  edges <- round(seq(0, n, length.out = count + 1))
  lapply(seq_len(count), function(i) seq.int(edges[i] + 1, edges[i + 1L]))
}
