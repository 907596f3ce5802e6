# From the link's posterior to the response: new rows' noise and weights, and what a family makes of them.

# Whether the response is a proportion of trials.
has_trials <- function(fit) fit_record(fit)$weights_are == "trials"

has_link <- function(fit) !fit_record(fit)$in_units

# The weight of each complete row of `points`, as a new observation. Case weights say nothing about a new row.
new_weights <- function(fit, points, weights, env, are_trials = has_trials(fit)) {
  data <- if (is.data.frame(points$data)) points$data
  if (is.language(weights)) weights <- evaluate_weights(weights, data, env)
  if (inherits(weights, "formula")) weights <- evaluate_weights(weights[[length(weights)]], data, environment(weights))
  if (is.null(weights) && needs_weights(fit)) {
    if (!points$is_training) abort_needs_weights(fit)
    weights <- if (has_trials(fit)) ceiling(fit$weights / (training_counts(fit) %||% 1) - 1e-9) else fit$weights
  }
  count <- length(points$complete)
  weights <- weights %||% 1
  if (!is.numeric(weights) || !length(weights) %in% c(1L, count) || any(weights < 0, na.rm = TRUE)) {
    sgp_abort(
      "`weights` must be one number or one for each of the ", count, " rows, and none negative, not ",
      describe(weights), "."
    )
  }
  if (are_trials && any(is_fractional(weights), na.rm = TRUE)) {
    sgp_abort("`weights` are the trials of a new binomial row, and must be whole numbers, not ", describe(weights), ".")
  }
  rep_len(as.double(weights), count)[points$complete]
}

needs_weights <- function(fit) {
  isTRUE(fit$observation$counts_trials) || fit$weighted && fit_record(fit)$weights_are == "precisions"
}

evaluate_weights <- function(expression, data, env) {
  tryCatch(eval(expression, data, env), error = function(e) {
    sgp_abort("`weights` could not be evaluated in `newdata`: ", conditionMessage(e))
  })
}

# What predict_moments() takes for the fit's own method.
own_request <- function(fit, variance = TRUE) {
  list(method = fit$method, variance = variance, joint = FALSE, with_trend = TRUE)
}

# The link's mean and variance at the complete rows of `points`, by the fit's own method.
link_moments <- function(fit, points, variance = TRUE) predict_moments(fit, points, own_request(fit, variance))

# sigma^2 at the complete rows of `points`, averaged over the fit's draws, under their local `scale`.
noise_variance <- function(fit, points, scale = NULL) {
  noise <- fit$observation$noise
  if (is.null(noise)) return(rep_len((fit$sigma * (scale %||% local_scale(fit, points)))^2, nrow(points$x)))
  z <- noise_columns(noise, points)
  models <- drawn_models(fit)
  add <- function(total, model) total + model$sigma^2 * exp(2 * noise_log_ratio(noise, model$observed, z))
  Reduce(add, models, 0) / length(models)
}

# As that of predict.lm(), but for each row where the noise varies and `points` tell how.
residual_scale <- function(fit, points, scale = NULL) {
  noise <- fit$observation$noise
  varies <- !is.null(fit$scale) || !is.null(noise$waves) || !is.null(noise) && !is.null(points$z)
  if (varies) pad_rows(sqrt(noise_variance(fit, points, scale)), points) else fit$sigma
}

# The links that fit_predictive() takes, one for each draw of the parameters. The normal with their mean and variance
# would not do: the wider of them lie lower, so it would overstate a rare event.
# A joint fit has such a list for each component.
predicted_links <- function(fit, points, wanted = own_request(fit)) {
  if (!is_joint(fit)) return(drawn_moments(fit, points, wanted))
  over_components(fit, points, function(own, points) drawn_moments(own, points, for_component(wanted, own)))
}

# The distribution of new responses at the complete rows of `points`. Each of the `links` has a mean, a variance, any
# local `scale` and the `values` of the parameters, and `shares` are as in mix_predictives().
fit_predictive <- function(fit, points, links, weights = 1, shares = NULL) {
  if (is_joint(fit)) {
    # The weights of new rows are not trials of a component.
    predictives <- over_components(fit, points, function(own, points, links, shares) {
      fit_predictive(own, points, links, if (has_trials(own)) 1 else weights, shares)
    }, links, shares %||% list(NULL))
    return(joint_predictive(fit_family(fit), predictives, weights))
  }
  noise <- fit$observation$noise
  z <- if (!is.null(points$z) || !is.null(noise$waves)) noise_columns(noise, points)
  mix_predictives(shares = shares, lapply(links, function(link) {
    ratio <- if (is.null(z)) 0 else noise_log_ratio(noise, link$values, z)
    new_predictive(fit_family(fit), link$values, link, weights / (exp(ratio) * (link$scale %||% 1))^2, fit$control)
  }))
}

# The mean of the response at the complete rows of `points`.
response_means <- function(fit, points) {
  if (!has_link(fit)) return(link_moments(fit, points, variance = FALSE)$mean)
  predictive_mean(fit_predictive(fit, points, predicted_links(fit, points)))$mean
}

# The `fit`, its `se`, its interval's `limits` and any `covariance`, for the link or for normal noise about it.
normal_prediction <- function(fit, points, wanted) {
  moments <- predict_moments(fit, points, wanted)
  noise <- if (wanted$interval == "prediction") noise_variance(fit, points, moments$scale) / wanted$weights else 0
  z <- stats::qnorm((1 + c(-1, 1) * wanted$level) / 2)
  list(
    fit = moments$mean, se = if (wanted$variance) sqrt(moments$variance), covariance = moments$covariance,
    limits = if (wanted$interval != "none") moments$mean + outer(sqrt(moments$variance + noise), z),
    scale = moments$scale
  )
}

# The same for the mean response of any family.
response_prediction <- function(fit, points, wanted) {
  is_new_row <- wanted$interval == "prediction"
  record <- fit_record(fit)
  if (record$has_normal_noise || record$in_units && !is_new_row) return(normal_prediction(fit, points, wanted))
  links <- predicted_links(fit, points, replace(wanted, c("variance", "joint"), list(TRUE, FALSE)))
  predictive <- fit_predictive(fit, points, links, wanted$weights %||% 1)
  response <- predictive_mean(predictive, wanted$se || wanted$joint)
  limits <- if (is_new_row) {
    do.call(cbind, lapply((1 + c(-1, 1) * wanted$level) / 2, predictive_quantile, predictive = predictive))
  } else if (wanted$interval == "confidence") {
    predictive_limits(predictive, response$mean, wanted$level)
  }
  covariance <- if (wanted$joint) predict_moments(fit, points, wanted)$covariance
  list(fit = response$mean, se = response$sd, limits = limits, covariance = covariance)
}

# The probabilities of the classes as `fit`, and if their variance is wanted what class_uncertainty() gives.
class_prediction <- function(fit, points, wanted) {
  predictive <- fit_predictive(fit, points, predicted_links(fit, points, replace(wanted, "variance", TRUE)))
  probabilities <- predictive_probabilities(predictive)
  uncertainty <- if (wanted$variance) predictive_class_uncertainty(predictive, probabilities, wanted$level)
  c(list(fit = probabilities), uncertainty)
}

# The most probable class of each row, as a factor.
likeliest_classes <- function(fit, points, wanted) {
  if (has_trials(fit)) {
    chosen <- 1L + (response_prediction(fit, points, wanted)$fit > 0.5)
    return(structure(chosen, levels = fit$design$classes %||% c("0", "1"), class = "factor"))
  }
  probabilities <- class_prediction(fit, points, wanted)$fit
  is_ordered <- !is_nominal(fit_record(fit))
  factor(max.col(probabilities, "first"), seq_len(ncol(probabilities)), colnames(probabilities), ordered = is_ordered)
}

# The noise's sd at a weight of 1. Under a link it is the family's, at the predicted mean.
predict_sigma <- function(fit, points, wanted) {
  if (!has_link(fit)) return(sqrt(noise_variance(fit, points)))
  predictive_sigma(fit_predictive(fit, points, predicted_links(fit, points, replace(wanted, "variance", TRUE))))
}

check_has_mean <- function(fit, what) {
  if (is_nominal(fit_record(fit))) {
    sgp_abort(what, " needs a number for a response, but these classes have no order. Use their probabilities.")
  }
}

check_response_request <- function(fit, wanted) {
  if (wanted$type == "mean") check_has_mean(fit, "type = \"mean\"")
  if (wanted$interval == "prediction") check_has_mean(fit, "A prediction interval")
  if (wanted$variance && wanted$type %in% c("sigma", "class")) {
    sgp_abort(
      "`type` is \"", wanted$type, "\", which has no standard errors or intervals. Drop them, or use ",
      if (wanted$type == "sigma") "confint() on the noise's parameters." else "type = \"response\"."
    )
  }
  if (wanted$type == "class" && !has_trials(fit) && is.null(fit_record(fit)$classes)) {
    sgp_abort("`type` is \"class\", but the ", fit_record(fit)$label, " family has no classes. Drop it.")
  }
  check_scale_request(fit, wanted)
}

# Noise belongs to the response, and a joint covariance to the link.
check_scale_request <- function(fit, wanted) {
  if (wanted$type == "link" && wanted$interval == "prediction" && !is_gaussian(fit_family(fit))) {
    sgp_abort(
      "`interval` is \"prediction\", which adds an observation's noise, but type = \"link\" has none. ",
      "Use interval = \"confidence\"."
    )
  }
  if (wanted$type != "link" && wanted$joint && has_link(fit)) {
    family <- family_label(fit_family(fit))
    sgp_abort("`cov.fit` belongs to type = \"link\" under the ", family, " family. Use that, or simulate().")
  }
}
