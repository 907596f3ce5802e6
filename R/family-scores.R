# The scores that a family adds to those that all have. `held_out` describes the rows:
#   y, weights, counts   the response and weights as the family takes them, and how many rows each stands for
#   observed, mean       y as one number, and its prediction
#   position()           P(Y < y) and P(Y <= y), as `below` and `up_to`
#   probabilities()      those of any classes

interval_scores <- function(held_out, level) {
  position <- held_out$position()
  is_covered <- position$up_to >= (1 - level) / 2 & position$below < (1 + level) / 2
  list(coverage = stats::weighted.mean(is_covered, held_out$counts))
}

# For a response that cannot be negative.
total_scores <- function(held_out, level) c(interval_scores(held_out, level), bias = total_ratio(held_out))

total_ratio <- function(held_out, counts = held_out$counts) {
  sum(counts * held_out$mean) / sum(counts * held_out$observed)
}

# A censored value counts by its chance of being covered.
censored_scores <- function(held_out, level) {
  position <- held_out$position()
  tails <- (1 + c(-1, 1) * level) / 2
  inside <- pmin(position$up_to, tails[2L]) - pmax(position$below, tails[1L])
  width <- position$up_to - position$below
  list(coverage = stats::weighted.mean(ifelse(width > 0, pmax(inside, 0) / width, inside >= 0), held_out$counts))
}

binomial_scores <- function(held_out, level) {
  y <- held_out$y
  trials <- held_out$weights * held_out$counts
  list(
    brier = stats::weighted.mean((y - held_out$mean)^2 + y * (1 - y), trials),
    auc = area_under_roc(held_out$mean, trials * y, trials * (1 - y)), bias = total_ratio(held_out, trials)
  )
}

# The chance that a success is given a higher probability than a failure, with ties counting half.
area_under_roc <- function(probability, successes, failures) {
  counts <- rowsum(cbind(successes, failures), rank(signif(probability, 12L), ties.method = "min"))
  pairs <- prod(colSums(counts))
  if (pairs > 0) sum(counts[, 1L] * (cumsum(counts[, 2L]) - counts[, 2L] / 2)) / pairs else NA_real_
}
