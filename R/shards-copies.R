# Copies of a row (see R/family-copies.R) may lie in different parts, so each row's hashes come to one process.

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
