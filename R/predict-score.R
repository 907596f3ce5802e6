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
#' response, so `log(y) ~ x` is scored in logs. Weights that are precisions only set a row's noise.
#' Weights that count rows, as in a frequency table or a survey of classes or counts, weigh the scores.
#'
#' Under one of the [families], `log_score` and `coverage` come from the family's own predictive distribution, and there
#' is no `crps`. The intervals of small counts cover more than `level`. Classes have no `coverage`. These are added:
#'
#' | Score | For | Definition |
#' |---|---|---|
#' | `bias` | counts, amounts, shares, two classes | the predicted total over the observed one, which should be near 1 |
#' | `brier` | classes | mean squared error of the probability; of three or more classes, summed over them |
#' | `auc` | two classes | the chance that a success is given a higher probability than a failure |
#' | `accuracy` | three or more classes | share of rows whose class is the most probable one |
#' | `rps` | ordered classes | ranked probability score: mean squared error of the cumulative probabilities |
#'
#' @param fit An `sgp_fit`.
#' @param newdata Data frame with the response and the other variables of the fit. Incomplete rows and rows of weight
#'   0 are left out. If missing, the predictions of [sgp_loo()] are scored.
#' @param level Number between 0 and 1: the nominal coverage of the intervals.
#' @param weights Numeric vector, looked up in `newdata`, or a one-sided formula: the noise precisions of the new rows.
#'   A weighted fit needs them.
#' @param y Vector or `NULL`: the response of `newdata`, if that holds only inputs, as for a fit to `x` and `y`.
#' @param groups Vector or `NULL`, as in [sgp_loo()]: without `newdata`, each group is left out whole.
#' @param exclude,re.form Character vector of terms to leave out, and formula or `NA` for the group terms to keep; see
#'   [population].
#' @return A data frame of one row: the number of rows scored, `n`, and the scores above.
#' @examples
#' fit <- sgp_fit(mag ~ depth + stations, quakes[1:200, ])
#' rbind(leave_one_out = sgp_score(fit), held_out = sgp_score(fit, quakes[-(1:200), ]))
#' @export
sgp_score <- function(fit, newdata, level = 0.95, weights = NULL, y = NULL, groups = NULL, exclude = NULL,
                      re.form = NULL) { # nolint: object_name_linter.
  fit <- read_model(fit)
  has_third <- !missing(newdata) && !missing(level) && is.null(y)
  if (has_third && has_response_next(fit$design, newdata, sys.call(), "level")) {
    y <- level
    level <- 0.95
  }
  check_level(level)
  weights <- substitute(weights)
  groups <- substitute(groups)
  exclude <- left_out_terms(fit, exclude, re.form)
  if (!missing(newdata) && !is.null(newdata)) {
    if (!is.null(groups)) sgp_abort("`groups` are left out of the training rows, but `newdata` is given too. Drop one.")
    newdata <- with_response(fit$design, newdata, y)
    return(score_errors(held_out_errors(fit, newdata, weights, parent.frame(), exclude), level))
  }
  if (length(exclude)) {
    sgp_abort("`exclude` and `re.form` need `newdata`. To score new groups, leave them out as `groups`.")
  }
  if (!is.null(weights)) {
    sgp_abort("`weights` describes the rows of `newdata`, but there is none. Drop it: the fit has its own weights.")
  }
  score_errors(leave_one_out(fit, "sgp_score() without `newdata`", training_groups(fit, groups, parent.frame())), level)
}

# As leave_one_out(), for the rows of `newdata`.
held_out_errors <- function(fit, newdata, weights, env, exclude = NULL) {
  points <- prediction_points(fit, newdata, exclude, noise = TRUE, response = TRUE)
  # Successes and failures bring their own trials.
  is_pair <- has_trials(fit) && is.matrix(points$y)
  are_trials <- has_trials(fit) && !is_pair && (fit$observation$counts_trials || any(is_fractional(points$y)))
  points$weights <- new_weights(fit, points, weights %||% if (is_pair) 1, env, are_trials)
  points <- with_family_response(fit_family(fit), points, fit$design)
  if (!is_gaussian(fit_family(fit))) {
    counts <- row_counts(replace(fit$observation, "counts_trials", are_trials), points)
    own_weights <- points$weights / pmax(counts %||% 1, 1e-300)
    predictive <- fit_predictive(fit, points, predicted_links(fit, points), own_weights)
    errors <- predictive_errors(predictive, points$y, counts)
    # A row without exposure has nothing to predict.
    errors$counts[points$offset == -Inf] <- 0
    return(errors)
  }
  link <- link_moments(fit, points)
  noise <- noise_variance(fit, points, link$scale) / points$weights
  list(residual = points$y - link$mean, se = sqrt(link$variance + noise))
}

score_errors <- function(errors, level) {
  is_gaussian <- is.null(errors$predictive)
  is_scored <- if (is_gaussian) is.finite(errors$se) else errors$counts > 0 & errors$predictive$weights > 0
  scored <- which(is_scored & !is.na(errors$residual))
  if (!length(scored)) {
    sgp_abort("Scores need a complete row with a positive weight, but there is none. Check for missing values.")
  }
  r <- errors$residual[scored]
  counts <- errors$counts[scored] %||% rep(1, length(r))
  others <- if (is_gaussian) gaussian_scores(r, errors$se[scored], level) else family_scores(errors, scored, level)
  sizes <- list(rmse = sqrt(stats::weighted.mean(r^2, counts)), mae = stats::weighted.mean(abs(r), counts))
  n <- if (any(is_fractional(counts)) || all(counts == 1)) length(r) else sum(counts)
  data.frame(c(n = n, if (!is_nominal(errors$predictive$record)) sizes, others))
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

family_scores <- function(errors, scored, level) {
  predictive <- subset_predictive(errors$predictive, scored)
  y <- slice(errors$y, scored)
  held_out <- list(
    y = y, weights = predictive$weights, counts = errors$counts[scored], mean = errors$fit[scored],
    observed = errors$observed[scored], position = function() predictive_position(predictive, y),
    probabilities = function() predictive_probabilities(predictive)
  )
  log_score <- -stats::weighted.mean(predictive_log_density(predictive, y), held_out$counts)
  c(list(log_score = log_score), predictive$record$scores(held_out, level))
}
