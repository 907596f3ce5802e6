# What each process does with its parts. A job is an environment of the pool's setup and
#   ids      the parts that it holds
#   pieces   their raw rows, in pieces of bounded size, until the design is settled
#   chunks   from then on, their `rows` as the core takes them, with any sites that are `wanted`

open_job <- function(job, setup, sharing) {
  close_job(job)
  list2env(setup, job)
  job$control$threads <- job$control$threads %||% max(available_cores() %/% sharing, 1L)
  job$store <- new_store(spare_cache(job$control))
  NULL
}

close_job <- function(job) {
  if (!is.null(job$store)) close_spill_files(job$store)
  rm(list = ls(job), envir = job)
  NULL
}

read_into_job <- function(job, ids) {
  summaries <- lapply(ids, function(id) {
    summary <- within_part(job$parts, id, keep_part(job, id))
    job$ids <- c(job$ids, id)
    collect_garbage(job$store, 16 * summary$rows * length(summary$names))
    summary
  })
  if (!is.null(job$recipe)) prepare_chunks(job, job$recipe)
  summaries
}

# A piece is a `frame`, whose row names count within the part, its `weights`, and the part's `id`.
keep_part <- function(job, id) {
  part <- select_rows(read_part(job, id), job)
  for (range in chunk_ranges(length(part$rows), chunk_rows(max(sum(vapply(part$columns, NCOL, 1)), 1)))) {
    rows <- part$rows[range]
    piece <- list(id = id, frame = new_frame(lapply(part$columns, slice, rows), rows), weights = part$weights[range])
    # Reading has a peak of its own, so most of the cache is left for the chunks.
    handle <- store_value(job$store, "raw", piece, reserve = 0.8 * spare_cache(job$control))
    place <- list(id = id, kept = range(range), row = range(rows), handle = handle)
    job$pieces[[length(job$pieces) + 1L]] <- place
    collect_garbage(job$store, handle$bytes, full = FALSE)
  }
  part$summary
}

# `visit(piece)` for one of the job's `pieces`.
visit_piece <- function(job, place, visit) {
  value <- within_part(job$parts, place$id, visit(fetch_value(place$handle)))
  collect_garbage(job$store, 4 * place$handle$bytes, full = FALSE)
  value
}

# The design of a piece's complete rows, less any that the design lists as `copies`, with their "labels". The sample has
# already given any warnings that the terms give.
piece_design <- function(piece, design, na_policy) {
  copies <- design$copies[[piece$id]]
  if (length(copies)) {
    kept <- which(!row_labels(piece$frame) %in% copies)
    piece[c("frame", "weights")] <- list(take_rows(piece$frame, kept), piece$weights[kept])
  }
  frame <- piece$frame
  weighed <- if (anyNA(piece$weights)) which(!is.na(piece$weights)) else seq_len(nrow(frame))
  built <- suppressWarnings(design_rows(design, take_rows(frame, weighed), response = TRUE, what = "data"))
  rows <- weighed[built$complete]
  if (length(rows) < nrow(frame) && na_policy == "fail" && !isTRUE(design$drops_rows)) {
    abort_missing_values(frame, setdiff(seq_len(nrow(frame)), rows))
  }
  built <- c(built[c("x", "h", "z", "offset", "y")], list(weights = piece$weights[rows]))
  structure(built, labels = row_labels(frame)[rows])
}

# The same, with what a portable_observation() makes of the response.
piece_rows <- function(job, piece, design, observation) {
  observation$observe(observation$model, piece_design(piece, design, job$na_policy), design, job$control)
}

# Turns the pieces into chunks. Small pieces are joined, so that a chunk is worth its fixed cost.
prepare_chunks <- function(job, recipe) {
  job$recipe <- recipe
  width <- nrow(recipe$design$columns) + length(recipe$basis$kept) + 1 + recipe$observation$width
  size <- chunk_rows(width, recipe$m)
  waiting <- list()
  count <- 0
  for (i in seq_along(job$pieces)) {
    rows <- visit_piece(job, job$pieces[[i]], function(piece) {
      built <- piece_rows(job, piece, recipe$design, recipe$observation)
      training_subset(recipe$basis, built, seq_len(nrow(built$x)), built$x)
    })
    release_value(job$store, job$pieces[[i]]$handle)
    job$pieces[i] <- list(NULL)
    for (range in chunk_ranges(nrow(rows$x), 2 * size)) {
      waiting[[length(waiting) + 1L]] <- if (length(range) < nrow(rows$x)) subset_of(rows, range) else rows
      count <- count + length(range)
      if (count >= size / 2) {
        keep_chunk(job, waiting)
        waiting <- list()
        count <- 0
      }
    }
  }
  if (count > 0) keep_chunk(job, waiting)
  job$pieces <- NULL
  close_spill_files(job$store, "raw")
  NULL
}

keep_chunk <- function(job, batches) {
  job$chunks[[length(job$chunks) + 1L]] <- store_value(job$store, "ready", list(rows = stack_rows(batches)))
}

# The total over the chunks, in their order, of one of the recipe's `passes`: an empty list if there are none.
add_over_chunks <- function(job, name, arguments) {
  on_chunk <- function(i) {
    stored <- fetch_value(job$chunks[[i]])
    held <- list2env(stored, parent = emptyenv())
    chunk <- new_chunk(held, job$recipe$observation$model, NULL, job$control, cache = 0)
    on.exit(close_chunk(chunk))
    share <- do.call(job$recipe$passes[[name]], c(list(chunk), arguments))
    if (!identical(held$rows, stored$rows) || !identical(held$wanted, stored$wanted)) {
      release_value(job$store, job$chunks[[i]])
      job$chunks[[i]] <- store_value(job$store, "ready", as.list(held))
    }
    share
  }
  total <- list()
  for (i in seq_along(job$chunks)) {
    share <- on_chunk(i)
    if (is.null(share)) return(NULL)
    total <- if (length(total)) add_shares(total, share) else share
  }
  total
}
