#' Leave-one-out predictions
#'
#' @description
#' With \eqn{C} the covariance of \eqn{y} under the method and \eqn{P = C^{-1} - C^{-1} H Cov(\beta) H' C^{-1}}, row
#' \eqn{i} predicted from all other rows has the residual and variance
#' \deqn{(P y)_i / P_{ii}, \qquad 1 / P_{ii}.}
#' \eqn{\beta} is estimated again without the row. Under the weak prior of [sgp_fit()], each set of plausible parameters
#' is weighted by how probable it is without the row, so the result does not flatter the fit. Where a fit has one set
#' of parameters they stay as fitted, and so do the inducing points.
#'
#' With `groups`, each group is left out whole. Use that when new data will come from new stations, subjects or days:
#' a row's own group predicts it far better than the others do.
#'
#' @details
#' Under `"pp"` and `"vfe"` the variance also has what the inducing points leave unexplained, as in [predict.sgp_fit()].
#' Under `"sd"` the rows outside the active set are already held out, and get their ordinary predictions. Where the
#' fit counts the copies of a row once, they are left out together. A row whose weight counts several, as in a
#' frequency table, leaves out one of them.
#'
#' Under `"vecchia"` a row is predicted as [predict.sgp_fit()] would predict a new point in its place, which is close
#' to a refit without the row. On large data with many `groups`, a few groups at a time are left out together.
#'
#' Under one of the [families], `fit` and `se` are the mean and standard deviation of the response given the other rows,
#' and `link` and `link_se` those of its link. The other rows keep their sites, so the result is very near a refit's.
#' Three or more classes have a `prob_` column for each.
#'
#' A row that alone determines a coefficient, such as the only row of a level in `basis`, cannot be predicted from the
#' others and gets `NA`.
#'
#' The hat value of a row is \eqn{1 - s_i P_{ii}}, the weight of its own response in its fitted value. \eqn{s_i} is its
#' noise variance, to which `"fic"` adds the unexplained variance. The hat values add up to the effective number of
#' parameters.
#'
#' @param fit,model An `sgp_fit`.
#' @param groups Vector with a value for each row of the fit's data, the name of one of the fit's variables, or `NULL`.
#' @param type String: `"sd.1"` for the leave-one-out residuals over their standard errors, which are standard normal if
#'   the model holds, or `"predictive"` for the residuals themselves. Under a family the first
#'   are the quantile residuals of [residuals.sgp_fit()].
#' @param ... Not used.
#' @return `sgp_loo()` gives a data frame with a row for each observation, padded with `NA` under [na.exclude()]: the
#'   prediction as `fit`, its standard error `se`, which includes the noise, and the `residual`. Its attribute `"edf"`
#'   is the effective number of parameters. `hatvalues()` and `rstandard()` give numeric vectors over the same rows.
#' @seealso [sgp_score()]
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars)
#' loo <- sgp_loo(fit)
#' head(loo)
#' attr(loo, "edf")
#' which(abs(rstandard(fit)) > 2)
#' @export
sgp_loo <- function(fit, groups = NULL) {
  fit <- read_model(fit)
  loo <- leave_one_out(fit, "sgp_loo()", training_groups(fit, substitute(groups), parent.frame()))
  columns <- cbind(fit = loo$fit, se = loo$se, residual = loo$residual)
  if (has_link(fit)) columns <- cbind(columns, link_columns(loo$predictive))
  if (!is.null(fit_record(fit)$classes)) columns <- cbind(columns, class_columns(loo$predictive))
  structure(as.data.frame(pad_training_rows(columns, fit)), edf = if (length(loo$hat)) sum(loo$hat))
}

#' @rdname sgp_loo
#' @importFrom stats hatvalues
#' @export
hatvalues.sgp_fit <- function(model, ...) {
  model <- read_model(model, "model")
  warn_of_dots(..., .caller = "hatvalues()")
  hat <- pad_training_rows(leave_one_out(model, "hatvalues()")$hat, model)
  # As in lm(), an excluded row has no influence.
  replace(hat, is.na(hat), 0)
}

#' @rdname sgp_loo
#' @importFrom stats rstandard
#' @export
rstandard.sgp_fit <- function(model, type = c("sd.1", "predictive"), ...) {
  model <- read_model(model, "model")
  warn_of_dots(..., .caller = "rstandard()")
  type <- check_choice(type, "type", c("sd.1", "predictive"))
  loo <- leave_one_out(model, "rstandard()")
  pad_training_rows(if (type == "sd.1") quantile_residuals(model, loo) else loo$residual, model)
}

# For each of the fit's rows, the number of its group; or NULL.
training_groups <- function(fit, expr, env) {
  if (is.null(expr)) return(NULL)
  check_has_rows(fit, "Leaving out groups")
  groups <- evaluate_argument(expr, "groups", fit$data, env, env)
  if (inherits(groups, "formula")) {
    groups <- evaluate_argument(groups[[2L]], "groups", fit$data, environment(groups), env)
  }
  if (is_string(groups) && groups %in% names(fit$data)) groups <- fit$data[[groups]]
  if (is.null(groups)) return(NULL)
  if (length(groups) == fit$n_data) groups <- groups[fit$rows]
  if (!is.atomic(groups) || length(groups) != NROW(fit$y) || anyNA(groups)) {
    sgp_abort(
      "`groups` must have a value, not NA, for each of the ", format_count(fit$n_data), " rows of the fit's data, but ",
      "it is ", describe(groups), ". A fit holds only the columns that it uses, so give any other as data$column."
    )
  }
  match(groups, groups)
}

# For each row of `fit$data`: its prediction `fit` and the `se` of that, the `observed` response as one number, the
# `residual` and, without `groups`, the `hat` value. Under a family, also what predictive_errors() gives.
leave_one_out <- function(fit, purpose, groups = NULL) {
  check_has_rows(fit, purpose)
  if (is_joint(fit)) return(leave_one_out_jointly(fit, purpose, groups))
  if (length(fit$order) < NROW(fit$y) && !is.null(groups) && uses_subset(fit$method)) {
    sgp_abort("`groups` cannot be left out under method \"sd\", which fits only some rows. Use another method.")
  }
  rows <- likelihood_rows(fit, purpose)
  check_fit_memory(fit$method, rows$x, inducing_count(fit$model), fit$neighbors, ncol(rows$r) - 1L, TRUE, fit$control)
  has_family <- !is_gaussian(fit_family(fit))
  left_out <- with_posterior(fit, fit$method, rows = rows, function(posterior) {
    if (has_family) left_out_links(fit, posterior, groups[fit$order]) else posterior$leave_one_out(groups[fit$order])
  })
  # A row that alone sets a coefficient has a least-squares leverage of 1, and the others cannot predict it.
  alone <- if (ncol(rows$r) > 1L) which(stats::hat(basis_of(rows), intercept = FALSE) > 1 - 1e-10)
  slots <- left_out_slots(fit)
  held <- which(is.na(slots))
  points <- if (length(held)) prediction_points(fit, take_rows(fit$data, held), noise = TRUE)
  # From the rows of the likelihood, and any that are `held` out of it, to all rows.
  by_row <- function(values, held_values) {
    replace(replace(values, alone, NA)[slots], held, if (length(held)) held_values)
  }
  hat <- if (is.null(groups)) replace(numeric(length(slots)), fit$order, replace(left_out$hat, alone, 1))
  errors <- if (has_family) left_out_responses else left_out_errors
  c(errors(fit, left_out, by_row, points, held), list(hat = hat))
}

# For each of the fit's rows, its place among those of the likelihood. A copy of a row that it uses is left out with
# that row. Any other is outside the active set of "sd", and held out already: NA.
left_out_slots <- function(fit) {
  slots <- match(seq_len(NROW(fit$y)), fit$order)
  if (!anyNA(slots)) return(slots)
  train <- training_design(fit, "sgp_loo()")
  group <- row_groups(cbind(row_settings(train), if (uses_subset(fit$method)) fit$y))
  ifelse(is.na(slots), match(group, group[fit$order]), slots)
}

left_out_errors <- function(fit, left_out, by_row, points, held) {
  link <- if (length(held)) link_moments(replace(fit, "scale", NULL), points)
  residual <- by_row(left_out$residual, fit$y[held] - link$mean)
  variance <- by_row(left_out$variance, link$variance + noise_variance(fit, points, 1) / (fit$weights[held] %||% 1))
  mean <- fit$y - residual
  list(fit = mean, se = sqrt(variance) * left_out_scale(fit, mean), observed = fit$y, residual = residual)
}

# The local scale of the training rows, at their left-out `mean`. Those that it was learnt from do without their own
# residual too.
left_out_scale <- function(fit, mean) {
  if (is.null(fit$scale)) return(1)
  scale <- local_scale(fit, prediction_points(fit, NULL), replace(mean, is.na(mean), 0))
  learnt <- match(left_out_slots(fit), fit$scale$rows)
  ifelse(is.na(learnt), scale, exp(fit$scale$left_out[learnt] / 2))
}

# Each row's link given the others, over the rows that `posterior` was built on: the `links` and `shares` that
# fit_predictive() takes, and the `hat` values.
left_out_links <- function(fit, posterior, groups) {
  results <- lapply(posterior$by_draw %||% list(posterior), function(drawn) {
    rows <- drawn$rows
    left_out <- drawn$leave_one_out(groups)
    rows$cavity_mean <- rows$site - left_out$residual
    rows$cavity_variance <- pmax(left_out$variance - drawn$model$sigma^2 / rows$weights, 0)
    if (is.null(groups)) rows <- with_other_copies(fit$observation, rows, rows$weights / drawn$model$sigma^2)
    known <- which(is.finite(left_out$residual + left_out$variance))
    surprise <- -tilted_rows(fit$observation, subset_of(rows, known), drawn$model$observed, fit$control)$log_mass
    # average_left_out() calls the mean `residual`.
    list(
      residual = rows$cavity_mean, variance = rows$cavity_variance, hat = left_out$hat,
      surprise = replace(left_out$residual + NA, known, surprise), values = drawn$model$observed
    )
  })
  average <- if (length(results) > 1L) average_left_out(results, groups) else results[[1L]]
  links <- lapply(results, function(one) list(mean = one$residual, variance = one$variance, values = one$values))
  list(links = links, shares = if (length(links) > 1L) average$shares, hat = average$hat)
}

left_out_responses <- function(fit, left_out, by_row, points, held) {
  held_links <- if (length(held)) predicted_links(replace(fit, "scale", NULL), points) else list(NULL)
  links <- Map(function(own, held) {
    list(mean = by_row(own$mean, held$mean), variance = by_row(own$variance, held$variance), values = own$values)
  }, left_out$links, held_links)
  if (!is.null(fit$scale)) links <- scaled_links(links, left_out_scale(fit, mean_of_links(links)))
  shares <- if (length(links) > 1L) apply(left_out$shares, 2L, by_row, 1 / length(links))
  points <- prediction_points(fit, NULL)
  predictive <- fit_predictive(fit, points, links, new_weights(fit, points, NULL, emptyenv()), shares)
  c(predictive_errors(predictive, fit$y, scored_counts(fit), se = TRUE), list(links = links, shares = shares))
}

# A row is left out of every component, and its hat value is the sum of theirs.
leave_one_out_jointly <- function(fit, purpose, groups) {
  points <- prediction_points(fit, NULL)
  weights <- new_weights(fit, points, NULL, emptyenv())
  each <- over_components(fit, points, function(component, points) {
    is_own <- design_rows(component$design, fit$data, response = TRUE, what = "data")$complete
    loo <- leave_one_out(component, purpose, groups[is_own])
    if (all(is_own)) loo else with_other_rows(loo, component, points, is_own, groups)
  })
  predictive <- fit_predictive(fit, points, lapply(each, `[[`, "links"), weights, lapply(each, `[[`, "shares"))
  hat <- if (is.null(groups)) Reduce(`+`, lapply(each, `[[`, "hat"))
  c(predictive_errors(predictive, fit$y, scored_counts(fit), se = TRUE), list(hat = hat))
}

# A component's `links`, `shares` and `hat` values over all the `points`. It has not seen those that are not its own.
with_other_rows <- function(loo, component, points, is_own, groups) {
  others <- subset_points(points, which(!is_own))
  predicted <- predicted_links(component, others)
  if (!is.null(groups)) predicted <- without_groups(predicted, component, others, groups[!is_own], groups[is_own])
  merged <- function(own, other) replace(replace(numeric(length(is_own)), is_own, own), !is_own, other)
  links <- Map(function(own, other) {
    list(mean = merged(own$mean, other$mean), variance = merged(own$variance, other$variance), values = own$values)
  }, loo$links, predicted)
  shares <- if (!is.null(loo$shares)) apply(loo$shares, 2L, merged, 1 / length(links))
  list(links = links, shares = shares, hat = if (is.null(groups)) merged(loo$hat, 0))
}

# The `links` at `points`, but without the component's rows of each point's group, which get next to no weight. That
# takes a posterior each time, so many groups are left out a tenth at a time.
without_groups <- function(links, component, points, groups, own_groups) {
  shared <- intersect(groups, own_groups)
  fold_of <- function(groups) match(groups, shared) %% 10L
  rows <- pseudo_rows(component$observation, likelihood_rows(component, "Leaving out groups"), component$model)
  for (fold in unique(fold_of(shared))) {
    is_left_out <- fold_of(own_groups[component$order]) %in% fold
    rest <- replace(rows, "weights", list(rows$weights * ifelse(is_left_out, 1e-8, 1)))
    posterior <- jittered_posterior(component, component$model, rest, component$arrangement)
    at <- which(fold_of(groups) == fold)
    moments <- moments_at(posterior, component$basis, subset_points(points, at), own_request(component))
    posterior$close()
    links <- lapply(links, function(link) {
      list(mean = replace(link$mean, at, moments$mean), variance = replace(link$variance, at, moments$variance))
    })
  }
  links
}

# The responses `y` beside their `predictive`: its mean as `fit`, if asked for the `se` of a new one, each as one
# `observed` number, the `residual`, and the `counts` of rows that each stands for. Where classes have no order, the
# number is that the row has its own class.
predictive_errors <- function(predictive, y, counts, se = FALSE) {
  if (is_nominal(predictive$record)) {
    chance <- own_class(predictive_probabilities(predictive), y)
    moments <- list(mean = chance, sd = sqrt(chance * (1 - chance)))
    observed <- rep(1, length(y))
  } else {
    moments <- if (se) predictive_moments(predictive) else predictive_mean(predictive)
    observed <- observed_values(predictive, y)
  }
  counts <- rep_len(counts %||% 1, NROW(y))
  list(
    y = y, predictive = predictive, fit = moments$mean, se = moments$sd, observed = observed,
    residual = observed - moments$mean, counts = counts
  )
}

scored_counts <- function(fit) (training_counts(fit) %||% 1) / weight_unit(fit$observation)

link_columns <- function(predictive) {
  links <- component_links(predictive)
  columns <- do.call(cbind, lapply(links, function(link) cbind(link$mean, sqrt(link$variance))))
  suffixes <- if (length(links) > 1L) paste0("_", rep(names(links), each = 2L))
  `colnames<-`(columns, paste0(c("link", "link_se"), suffixes))
}

class_columns <- function(predictive) {
  probabilities <- predictive_probabilities(predictive)
  colnames(probabilities) <- paste0("prob_", colnames(probabilities))
  probabilities
}

# Standard normal if the model holds: each row's place in its distribution given the other rows, at a seeded point
# within the step of a count.
quantile_residuals <- function(fit, loo = leave_one_out(fit, "A quantile residual")) {
  if (is_gaussian(fit_family(fit))) return(loo$residual / loo$se)
  position <- predictive_position(loo$predictive, fit$y)
  place <- position$below + (position$up_to - position$below) * seeded_uniforms(NROW(fit$y), fit$control$seed, 0L)
  stats::qnorm(pmin(pmax(place, 1e-12), 1 - 1e-12))
}
