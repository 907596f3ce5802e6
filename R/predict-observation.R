# From the link's posterior to the response: new rows' noise and weights, and what a family makes of them.

fit_family <- function(fit) fit$observation$family

is_binomial <- function(fit) fit_family(fit)$name == "binomial"

has_link <- function(fit) fit_family(fit)$link != "identity"

# The weight of each complete row of `points`, as a new observation. Case weights say nothing about a new row.
new_weights <- function(fit, points, weights, env) {
  data <- if (is.data.frame(points$data)) points$data
  if (is.language(weights)) weights <- evaluate_weights(weights, data, env)
  if (inherits(weights, "formula")) weights <- evaluate_weights(weights[[length(weights)]], data, environment(weights))
  if (is.null(weights) && needs_weights(fit)) {
    if (!points$is_training) abort_needs_weights(fit)
    weights <- if (is_binomial(fit)) ceiling(fit$weights) else fit$weights
  }
  count <- length(points$complete)
  weights <- weights %||% 1
  if (!is.numeric(weights) || !length(weights) %in% c(1L, count) || any(weights < 0, na.rm = TRUE)) {
    sgp_abort(
      "`weights` must be one number or one for each of the ", count, " rows, and none negative, not ",
      describe(weights), "."
    )
  }
  if (is_binomial(fit) && any(is_fractional(weights), na.rm = TRUE)) {
    sgp_abort("`weights` are the trials of a new binomial row, and must be whole numbers, not ", describe(weights), ".")
  }
  rep_len(as.double(weights), count)[points$complete]
}

needs_weights <- function(fit) {
  isTRUE(fit$observation$counts_trials) || fit$weighted && family_record(fit_family(fit))$weights_are == "precisions"
}

evaluate_weights <- function(expression, data, env) {
  tryCatch(eval(expression, data, env), error = function(e) {
    sgp_abort("`weights` could not be evaluated in `newdata`: ", conditionMessage(e))
  })
}

# The link's mean and variance at the complete rows of `points`, by the fit's own method.
link_moments <- function(fit, points, variance = TRUE) {
  predict_moments(fit, points, list(method = fit$method, variance = variance, joint = FALSE, with_trend = TRUE))
}

# sigma^2 at the complete rows of `points`, averaged over the fit's draws.
noise_variance <- function(fit, points) {
  noise <- fit$observation$noise
  if (is.null(noise)) return(rep(fit$sigma^2, nrow(points$x)))
  z <- noise_columns(noise, points)
  models <- drawn_models(fit)
  add <- function(total, model) total + model$sigma^2 * exp(2 * noise_log_ratio(noise, model$observed, z))
  Reduce(add, models, 0) / length(models)
}

# new_predictive() for the complete rows of `points`, given their `link` (mean and variance) and `weights`.
fit_predictive <- function(fit, points, link, weights) {
  values <- fit$model$observed
  if (has_sigma(fit_family(fit))) {
    values[["sigma"]] <- 1
    weights <- weights / noise_variance(fit, points)
  }
  weights <- rep_len(weights, length(link$mean))
  new_predictive(fit_family(fit), values, link[c("mean", "variance")], weights, fit$control)
}

# The `fit`, its `se` and its interval's `limits`, from the link's `moments`.
response_prediction <- function(fit, points, moments, wanted) {
  family <- if (wanted$type == "link") gaussian_family else fit_family(fit)
  response <- mean_response(family, moments, fit$control, wanted$se || wanted$joint)
  tails <- (1 + c(-1, 1) * wanted$level) / 2
  normal_limits <- function(variance) moments$mean + outer(sqrt(variance), stats::qnorm(tails))
  limits <- if (wanted$interval == "confidence") {
    inverse_link(family, normal_limits(moments$variance))
  } else if (wanted$interval == "prediction" && is_gaussian(family)) {
    normal_limits(moments$variance + noise_variance(fit, points) / wanted$weights)
  } else if (wanted$interval == "prediction") {
    predictive <- fit_predictive(fit, points, moments, wanted$weights)
    cbind(predictive_quantile(predictive, tails[1L]), predictive_quantile(predictive, tails[2L]))
  }
  list(fit = response$mean, se = response$sd, limits = limits)
}

# The noise's sd at a weight of 1. Under a link it is the family's, at the predicted mean.
predict_sigma <- function(fit, points, wanted) {
  if (wanted$variance) {
    sgp_abort(
      "`type` is \"sigma\", which has no standard errors or intervals. ",
      "Drop them, or use confint() on the noise's parameters."
    )
  }
  if (!has_link(fit)) return(pad_rows(sqrt(noise_variance(fit, points)), points))
  link <- predict_moments(fit, points, replace(wanted, "variance", TRUE))
  mean <- mean_response(fit_family(fit), link, fit$control)$mean
  pad_rows(sqrt(family_record(fit_family(fit))$variance(mean, fit$model$observed)), points)
}

check_response_request <- function(fit, wanted) {
  if (wanted$type == "link" && wanted$interval == "prediction" && has_sites(fit$observation)) {
    sgp_abort(
      "`interval` is \"prediction\", which adds an observation's noise, but type = \"link\" has none. ",
      "Use interval = \"confidence\"."
    )
  }
  if (wanted$type == "response" && wanted$joint && has_link(fit)) {
    family <- family_label(fit_family(fit))
    sgp_abort("`cov.fit` belongs to type = \"link\" under the ", family, " family. Use that, or simulate().")
  }
}
