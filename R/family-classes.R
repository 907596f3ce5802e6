# What families of several classes share. `probabilities` have a row for each row and a named column for each class.

# The terms whose means over the posterior class_uncertainty() takes, at one value `at` of the probabilities.
class_terms <- function(at, probabilities) {
  log_odds <- stats::qlogis(pmin(pmax(at, 1e-15), 1 - 1e-15))
  list((at - probabilities)^2, log_odds, log_odds^2)
}

# The standard errors `se` of the probabilities, and their confidence limits `lwr` and `upr`, which are normal in the
# log odds of each class against the rest and always hold the probability.
class_uncertainty <- function(probabilities, moments, level) {
  half <- stats::qnorm((1 + level) / 2) * sqrt(pmax(moments[[3L]] - moments[[2L]]^2, 0))
  shaped <- function(values) replace(probabilities, TRUE, values)
  list(
    se = shaped(sqrt(moments[[1L]])),
    lwr = shaped(pmin(stats::plogis(moments[[2L]] - half), probabilities)),
    upr = shaped(pmax(stats::plogis(moments[[2L]] + half), probabilities))
  )
}

# `y` is the number of each row's class, and `counts` how many rows each stands for.
class_scores <- function(y, probabilities, counts, is_ordered = FALSE) {
  errors <- probabilities - (col(probabilities) == y)
  scores <- list(
    brier = stats::weighted.mean(rowSums(errors^2), counts),
    accuracy = stats::weighted.mean(max.col(probabilities, "first") == y, counts)
  )
  if (!is_ordered) return(scores)
  cumulative <- errors %*% upper.tri(diag(ncol(errors)), diag = TRUE)
  c(scores, rps = stats::weighted.mean(rowSums(cumulative^2), counts) / (ncol(errors) - 1))
}
