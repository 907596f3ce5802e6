# Copies of a row (see R/family-copies.R) may lie in different parts, so each row's hashes come to one process.

# For each part, the labels of its rows that are copies of others. `train` is the design of the sample.
find_copies <- function(pool, train, n, control) {
  check_memory(
    160 * n, control, paste("Finding the copies among", format_count(n), "rows"), "Remove the rows that repeat"
  )
  has_trials <- isTRUE(train$observation$counts_trials)
  keys <- do.call(rbind, ask_pool(pool, "hash", design = train$design, has_trials = has_trials))
  keys <- keys[order(keys[, "part"], keys[, "row"]), , drop = FALSE]
  kept <- uncopied_rows(row_groups(keys[, 1:2]), row_groups(keys[, 3:4]), keys[, "weight"])
  split(keys[-kept, "row"], factor(keys[-kept, "part"], seq_along(pool$parts)))
}

# Two columns of hashes for each row's setting and two for its outcome, and then its weight and where it is.
hash_rows <- function(job, design, has_trials) {
  do.call(rbind, lapply(job$pieces, function(place) {
    visit_piece(job, place, function(piece) {
      built <- piece_design(piece, design, job$na_policy)
      if (!nrow(built$x)) return(NULL)
      outcomes <- cbind(built$y, if (has_trials && !is.matrix(built$y)) built$weights)
      hashes <- cbind(row_hashes(row_settings(built)), row_hashes(outcomes))
      cbind(hashes, weight = built$weights %||% 1, part = place$id, row = attr(built, "labels"))
    })
  }))
}
