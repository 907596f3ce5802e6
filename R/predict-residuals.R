# Those of residuals(), over the rows of `fit$data`.
training_residuals <- function(fit, type, exclude = NULL) {
  if (type == "quantile" && length(exclude)) {
    sgp_abort("Quantile residuals are of the whole model, so `exclude` and `re.form` do not apply. Drop them.")
  }
  if (type == "quantile") return(quantile_residuals(fit))
  record <- fit_record(fit)
  points <- prediction_points(fit, NULL, exclude)
  if (is_joint(fit)) return(joint_residuals(fit, points, type))
  weights <- fit$weights %||% 1
  y <- fit$y
  mean <- response_means(fit, points)
  if (is.matrix(y)) y <- observed_values(fit_predictive(fit, points, predicted_links(fit, points), weights), y)
  residual <- y - mean
  if (type == "response") return(residual)
  # As in glm(), no residual is divided by the dispersion.
  values <- replace(fit$model$observed, "dispersion", 1)
  link <- record$link_at(mean, values)
  if (type == "working") return(residual / record$slope(link, values))
  if (length(c(fit$observation$noise, fit$scale))) weights <- weights * fit$sigma^2 / noise_variance(fit, points)
  if (record$in_units) return(residual * sqrt(weights))
  if (type == "pearson") return(residual * sqrt(weights / record$variance(link, values)))
  sign(residual) * sqrt(weights * pmax(unit_deviance(fit_family(fit), values, y, mean, fit$control), 0))
}

# Classes in no order have a column for each, of whether a row has it less its probability, but one deviance.
joint_residuals <- function(fit, points, type) {
  if (type == "working") {
    sgp_abort("Working residuals belong to one link, but this fit has several. Take one with sgp_component().")
  }
  predictive <- fit_predictive(fit, points, predicted_links(fit, points))
  weights <- fit$weights %||% 1
  by_class <- is_nominal(predictive$record)
  mean <- if (by_class) predictive_probabilities(predictive) else predictive_mean(predictive)$mean
  residual <- if (by_class) (col(mean) == fit$y) - mean else fit$y - mean
  switch(type,
    response = residual,
    pearson = residual * sqrt(weights) / predictive_sigma(predictive),
    deviance = (if (by_class) 1 else sign(residual)) * sqrt(weights * pmax(predictive$joined$deviance(fit$y), 0))
  )
}
