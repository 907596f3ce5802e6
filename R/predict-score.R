#' Score held-out predictions
#'
#' @description
#' For rows with residuals \eqn{r}, standard errors \eqn{s} that include the noise, and \eqn{z = r / s}:
#'
#' | Score | Definition |
#' |---|---|
#' | `rmse` | root of the mean of \eqn{r^2} |
#' | `mae` | mean of \eqn{abs(r)} |
#' | `log_score` | mean negative log density, \eqn{(z^2 + \log(2 \pi s^2)) / 2} |
#' | `crps` | mean continuous ranked probability score, \eqn{s (z (2 \Phi(z) - 1) + 2 \phi(z) - 1 / \sqrt{\pi})} |
#' | `coverage` | share of rows inside their prediction interval |
#'
#' Lower is better for the first four, and `coverage` should be near `level`. Scores are on the scale of the formula's
#' response, so `log(y) ~ x` is scored in logs. Every row counts equally: weights only set its noise.
#'
#' Under one of the [families], `log_score` and `coverage` come from the family's own predictive distribution, and there
#' is no `crps`. The intervals of small counts cover more than `level`. A binomial fit has, in place of `coverage`, the
#' Brier score `brier`, which is the mean squared error over the trials, and `auc`, the chance that a success is given a
#' higher probability than a failure.
#'
#' @param fit An `sgp_fit`.
#' @param newdata Data frame with the response and the other variables of the fit. Incomplete rows and rows of weight
#'   0 are left out. If missing, the predictions of [sgp_loo()] are scored.
#' @param level Number between 0 and 1: the nominal coverage of the intervals.
#' @param weights Numeric vector, looked up in `newdata`, or a one-sided formula: the noise precisions of the new rows.
#'   A weighted fit needs them.
#' @param y Vector or `NULL`: the response of `newdata`, if that holds only inputs, as for a fit to `x` and `y`.
#' @param groups Vector or `NULL`, as in [sgp_loo()]: without `newdata`, each group is left out whole.
#' @return A data frame of one row: the number of rows scored, `n`, and the scores above.
#' @examples
#' fit <- sgp_fit(mag ~ depth + stations, quakes[1:200, ])
#' rbind(leave_one_out = sgp_score(fit), held_out = sgp_score(fit, quakes[-(1:200), ]))
#' @export
sgp_score <- function(fit, newdata, level = 0.95, weights = NULL, y = NULL, groups = NULL) {
  fit <- read_component(fit)
  has_third <- !missing(newdata) && !missing(level) && is.null(y)
  if (has_third && has_response_next(fit$design, newdata, sys.call(), "level")) {
    y <- level
    level <- 0.95
  }
  check_level(level)
  weights <- substitute(weights)
  groups <- substitute(groups)
  if (!missing(newdata) && !is.null(newdata)) {
    if (!is.null(groups)) sgp_abort("`groups` are left out of the training rows, but `newdata` is given too. Drop one.")
    newdata <- with_response(fit$design, newdata, y)
    return(score_errors(held_out_errors(fit, newdata, weights, parent.frame()), level))
  }
  if (!is.null(weights)) {
    sgp_abort("`weights` describes the rows of `newdata`, but there is none. Drop it: the fit has its own weights.")
  }
  score_errors(leave_one_out(fit, "sgp_score() without `newdata`", training_groups(fit, groups, parent.frame())), level)
}

# As leave_one_out(), for the rows of `newdata`.
held_out_errors <- function(fit, newdata, weights, env) {
  points <- c(design_rows(fit$design, newdata, response = TRUE), list(data = newdata, is_training = FALSE))
  # Successes and failures bring their own trials.
  points$weights <- new_weights(fit, points, weights %||% if (is.matrix(points$y)) 1, env)
  points <- with_family_response(fit_family(fit), points, fit$design)
  link <- link_moments(fit, points)
  if (!has_sites(fit$observation)) {
    noise <- noise_variance(fit, points) / points$weights
    return(list(residual = points$y - link$mean, se = sqrt(link$variance + noise)))
  }
  predictive <- fit_predictive(fit, points, link, points$weights)
  residual <- points$y - mean_response(fit_family(fit), link, fit$control)$mean
  list(y = points$y, residual = replace(residual, points$weights == 0, NA), predictive = predictive)
}

score_errors <- function(errors, level) {
  is_gaussian <- is.null(errors$predictive)
  scored <- which(if (is_gaussian) is.finite(errors$se) else !is.na(errors$residual) & errors$predictive$weights > 0)
  if (!length(scored)) {
    sgp_abort("Scores need a complete row with a positive weight, but there is none. Check for missing values.")
  }
  r <- errors$residual[scored]
  others <- if (is_gaussian) {
    gaussian_scores(r, errors$se[scored], level)
  } else {
    family_scores(errors$y[scored], r, subset_predictive(errors$predictive, scored), level)
  }
  data.frame(n = length(r), rmse = sqrt(mean(r^2)), mae = mean(abs(r)), others)
}

gaussian_scores <- function(r, se, level) {
  # Without noise, a training point has se = 0.
  z <- ifelse(r == 0, 0, r / se)
  list(
    log_score = -mean(stats::dnorm(r, 0, se, log = TRUE)),
    crps = mean(r * (2 * stats::pnorm(z) - 1) + se * (2 * stats::dnorm(z) - 1 / sqrt(pi))),
    coverage = mean(abs(z) <= stats::qnorm((1 + level) / 2))
  )
}

family_scores <- function(y, residual, predictive, level) {
  scores <- list(log_score = -mean(predictive_log_density(predictive, y)))
  if (predictive$family$name == "binomial") {
    trials <- predictive$weights
    brier <- sum(trials * (residual^2 + y * (1 - y))) / sum(trials)
    return(c(scores, brier = brier, auc = area_under_roc(y - residual, trials * y, trials * (1 - y))))
  }
  position <- predictive_position(predictive, y)
  c(scores, coverage = mean(position$up_to >= (1 - level) / 2 & position$below < (1 + level) / 2))
}

# The chance that a success is given a higher probability than a failure, with ties counting half.
area_under_roc <- function(probability, successes, failures) {
  counts <- rowsum(cbind(successes, failures), rank(signif(probability, 12L), ties.method = "min"))
  pairs <- prod(colSums(counts))
  if (pairs > 0) sum(counts[, 1L] * (cumsum(counts[, 2L]) - counts[, 2L] / 2)) / pairs else NA_real_
}
