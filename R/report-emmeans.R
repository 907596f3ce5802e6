#' Marginal means with emmeans and ggeffects
#'
#' @description
#' `emmeans::emmeans()`, `emmeans::emtrends()` and `ggeffects::predict_response()` work on a fit by any method. They use
#' the joint covariance of the predictions on their reference grid, so standard errors, contrasts and intervals hold the
#' uncertainty of the Gaussian process as well as that of \eqn{\beta}.
#'
#' @details
#' Both packages hold a numeric variable at its mean unless told otherwise. The function need not be linear, so that is
#' not the average over the variable's values: give several with `at`, or use [sgp_average()].
#'
#' The grid of emmeans includes the variables of `basis`, of offsets and of group terms, and its means are on the scale
#' of the link until `type = "response"` is asked for. For a fit that holds no rows, give typical ones as `data`.
#'
#' ggeffects does not undo a transformed response for a model class that it does not know, so a fit to `log(y)` gives
#' predictions of `log(y)`, with a warning. For the same reason its `margin = "empirical"` fails: use
#' `marginaleffects::avg_predictions()`.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- sgp_fit(len ~ dose + supp, ToothGrowth)
#' means <- emmeans::emmeans(fit, ~ supp | dose, at = list(dose = c(0.75, 1.5)))
#' means
#' pairs(means)
#' @name sgp_emmeans
NULL

# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.sgp_fit <- function(object, data = NULL, ...) {
  fit <- read_component(object, "object")
  if (is.null(data)) check_has_rows(fit, "emmeans without `data`")
  variables <- stats::terms(new_formula(NULL, sum_of(lapply(fit$design$variables, as.name)), baseenv()))
  # emmeans reads a transformed response from the call.
  emmeans::recover_data(call("sgp_fit", formula = fit$design$formula), variables, NULL, data = data %||% fit$data, ...)
}

# The coefficients are the function's values on the grid.
#' @exportS3Method emmeans::emm_basis
emm_basis.sgp_fit <- function(object, trms, xlev, grid, ...) {
  fit <- read_component(object, "object")
  points <- design_rows(fit$design, grid, noise = FALSE)
  moments <- joint_link_moments(fit, points)
  rows <- diag(nrow(grid))[, points$complete, drop = FALSE]
  rows[!points$complete, ] <- NA
  family <- fit_family(fit)
  list(
    X = rows, bhat = moments$mean, V = moments$covariance, nbasis = matrix(NA),
    dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = if (!has_link(fit)) list() else emmeans::.std.link.labels(family_object(family), list())
  )
}

#' @exportS3Method ggeffects::get_predictions
get_predictions.sgp_fit <- function(model, data_grid = NULL, ci_level = 0.95, interval = "confidence", vcov = NULL,
                                    ...) {
  if (!is.null(vcov)) {
    sgp_abort("`vcov` would vary the coefficients alone, and leave out the uncertainty of the process. Drop it.")
  }
  model <- read_component(model, "model")
  design <- model$design
  if (is.call(design$parts[[1L]]$expr) && !has_trials(model)) {
    sgp_warn("`", design$response, "` is what these predictions are of: ggeffects does not undo the transformation.")
  }
  has_interval <- is_number(ci_level)
  kind <- if (identical(interval, "prediction")) "prediction" else "confidence"
  level <- if (has_interval) ci_level else 0.95
  bounds <- predict.sgp_fit(model, data_grid, interval = kind, level = level, type = "mean", weights = 1)
  if (!has_interval) bounds[, 2:3] <- NA
  data_grid[c("predicted", "conf.low", "conf.high")] <- matrix_columns(bounds)
  link <- predict.sgp_fit(model, data_grid, se.fit = TRUE, type = "link")
  structure(data_grid, std.error = unname(link$se.fit), prediction.interval = kind == "prediction")
}

# nolint end
