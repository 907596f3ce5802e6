# How many rows each of a fit's rows stands for (see R/family-copies.R).

# The weights that were given beside successes and failures, if any. The fit's own are those times the trials.
pair_counts <- function(fit) {
  if (!fit$weighted || fit$design$parts[[1L]]$width == 1L || is.matrix(fit$y)) return(NULL)
  fit$weights / pmax(rowSums(design_rows(fit$design, fit$data, response = TRUE, what = "data")$y), 1)
}

training_counts <- function(fit) row_counts(fit$observation, list(counts = pair_counts(fit), weights = fit$weights))
