#' Predict from a Gaussian process fit
#'
#' @description
#' At a new point with basis row \eqn{h} and kernel vector \eqn{k}, and with \eqn{C} the covariance of \eqn{y} under the
#' method, the mean and the latent variance are
#' \deqn{h' \beta + k' C^{-1} (y - H \beta), \qquad k_{**} - k' C^{-1} k + g' Cov(\beta) g, \qquad g = h - H' C^{-1} k.}
#' A new observation adds its noise variance. Under the weak prior of [sgp_fit()], the mean and the variance are those
#' of the average over the plausible parameters. A row's prediction never depends on what else is in `newdata`.
#'
#' @details
#' The last term is the uncertainty of \eqn{\beta}. Without it an extrapolated trend looks far more certain than it is.
#' MATLAB's `fitrgp` and GPML leave it out, and `trend_uncertainty = FALSE` gives their numbers.
#'
#' Under `"sr"` the variance falls to zero far from the inducing points; predict by `"pp"` or `"fic"` to avoid that.
#'
#' `method = "exact"` factorises the covariance of all rows if its \eqn{8 n^2} bytes fit `max_memory`. Beyond that, the
#' mean comes from preconditioned conjugate gradients in little memory, and standard errors are refused.
#'
#' @section Families:
#' Under one of the [families], `type = "link"` gives the mean and standard error of the link. `type = "response"` is
#' the mean of \eqn{y}, averaged over what is uncertain in the link, so it is not the inverse link of the link's mean.
#' Its confidence interval is the link's, transformed, and widened if need be to hold the prediction. Its prediction
#' interval has the family's quantiles, so both stay in range. A binomial prediction is a proportion, of `weights`
#' trials. Terms, slopes and `cov.fit` are on the scale of the link.
#'
#' @section Terms:
#' `type = "terms"` splits the prediction into columns that add up to it: `trend`, which is \eqn{h' \beta} plus any
#' offset, and one for each summand of the kernel. The columns are not centred. Their errors are correlated, so each can
#' be far less certain than their sum.
#'
#' @section Slopes:
#' `type = "gradient"` gives the slope of the prediction in each numeric variable of the data, wherever it appears: in
#' the kernel, the basis or an offset. For `y ~ log(u)` it is the slope in `u`. A `Date` counts in days, a `POSIXct` in
#' seconds, and [sgp_sphere()] in degrees. A matrix variable has a column for each of its own. Categories stay as they
#' are, even those such as `u > 0` that come from a number. A slope is `NA` at the edge of a term's domain, as for
#' `sqrt(u)` at 0.
#'
#' Under a Matern kernel with `nu` of 1 or less the mean has a slope but the function has none, so the standard errors
#' for its inputs are `NA`. Fit with `kernel_matern(1.5)` or a smoother kernel to get them.
#'
#' @param object An `sgp_fit`.
#' @param newdata Data frame with the variables of the formula and the basis, or a matrix for a fit to `x` and `y`. If
#'   missing, the training rows. An [sgp_shards()] is predicted part by part, and gives a list. A terra or stars grid,
#'   whose layers and coordinates are the variables, gives a grid with a layer for each column of the result. Rows
#'   that all lie far outside the data in some input, as in other units, bring a warning of class `sgp_far_warning`.
#' @param se.fit Logical: whether to return the standard error of the latent function, without noise.
#' @param interval String: `"none"`, `"confidence"` for the function, or `"prediction"` for a new observation. Intervals
#'   use normal quantiles, or those of the family.
#' @param level Number between 0 and 1: the coverage of the interval.
#' @param type String: `"response"`; `"terms"` for a column for the trend and for each summand of the kernel;
#'   `"gradient"` for a column of slopes for each numeric variable. Also `"link"` for the scale of a family's link, and
#'   `"sigma"` for the standard deviation of the noise at each row, at a weight of 1. For classes, `"class"` gives the
#'   most probable. `"mean"` is `"response"`, but for ordered classes it is the mean of their numbers.
#' @param cov.fit Logical: whether to return the joint covariance of the latent function.
#' @param method String or `NULL`: another method to predict by, at the fitted parameters and inducing points, with
#'   \eqn{\beta} profiled under that method.
#' @param trend_uncertainty Logical: whether variances include the uncertainty of \eqn{\beta}.
#' @param weights Numeric vector, looked up in `newdata`, or a one-sided formula: the noise precisions of the new rows.
#'   A prediction interval for new rows from a weighted fit needs them.
#' @param neighbors Whole number of neighbours for `"vecchia"`, or `NULL` for the fit's choice.
#' @param ... Not used; any argument here brings a warning that names it.
#' @param exclude,re.form Character vector of terms to leave out, and formula or `NA` for the group terms to keep; see
#'   [population].
#' @param each Function or `NULL`, for `newdata` from [sgp_shards()]: `each(prediction, data, part)` is called where the
#'   part is read, and its value is returned in place of the prediction.
#' @return As [predict.lm()]: a numeric vector with a value for each row of `newdata`, `NA` for an incomplete row. With
#'   `interval`, a matrix of `fit`, `lwr` and `upr`. With `se.fit` or `cov.fit`, a list of `fit`, `se.fit`,
#'   `residual.scale` and, if asked for, `cov.fit`. `residual.scale` is the noise's standard deviation: one number, or
#'   one for each row where it varies.
#'
#'   For `"terms"` and `"gradient"`, a matrix with a row for each row of `newdata`. With `se.fit` or `interval`, a list
#'   of such matrices `fit`, `se.fit` and, for an interval, `lwr` and `upr`; and `residual.scale`. The probabilities of
#'   three or more classes take these shapes too, with a column for each class. `"class"` gives a factor.
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars)
#' new <- data.frame(speed = c(10, 20, 30))
#' predict(fit, new, interval = "prediction")
#' predict(fit, new, cov.fit = TRUE)
#' predict(fit, new, type = "terms")
#' predict(fit, new, type = "gradient", se.fit = TRUE)
#' @importFrom stats predict
#' @export
predict.sgp_fit <- function(object, newdata,
                            se.fit = FALSE, # nolint: object_name_linter.
                            interval = c("none", "confidence", "prediction"), level = 0.95,
                            type = c("response", "terms", "gradient", "link", "sigma", "class", "mean"),
                            cov.fit = FALSE, # nolint: object_name_linter.
                            method = NULL, trend_uncertainty = TRUE, weights = NULL, neighbors = NULL, ...,
                            exclude = NULL, re.form = NULL, each = NULL) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  warn_of_dots(..., .caller = "predict()")
  wanted <- list(
    se = check_flag(se.fit, "se.fit"), joint = check_flag(cov.fit, "cov.fit"), level = check_level(level),
    interval = check_choice(interval, "interval", c("none", "confidence", "prediction")),
    type = check_choice(type, "type", c("response", "terms", "gradient", "link", "sigma", "class", "mean")),
    method = if (is.null(method)) object$method else check_method(method, auto = FALSE),
    with_trend = check_flag(trend_uncertainty, "trend_uncertainty"),
    neighbors = if (!is.null(neighbors)) check_count(neighbors, "neighbors", 0, most_neighbors)
  )
  wanted$variance <- wanted$se || wanted$joint || wanted$interval != "none"
  wanted$given_method <- if (!is.null(method)) wanted$method
  methods <- vapply(fit_components(object), function(component) for_component(wanted, component)$method, "")
  check_neighbors_method(neighbors, Find(uses_neighbors, methods) %||% wanted$method)
  if (has_columns(wanted)) check_column_request(wanted) else check_response_request(object, wanted)
  if (missing(newdata)) newdata <- NULL
  weights <- substitute(weights)
  env <- parent.frame()
  if (is_shards(newdata)) {
    arguments <- mget(setdiff(names(formals(predict.sgp_fit)), c("object", "newdata", "weights", "...", "each")))
    return(predict_shards(object, newdata, each, arguments, weights, env))
  }
  check_no_each(each)
  exclude <- left_out_terms(object, exclude, re.form)
  on_rows <- function(rows) predict_rows(object, rows, wanted, exclude, weights, env)
  if (is_grid(newdata)) predict_grid(object$design, newdata, on_rows) else on_rows(newdata)
}

has_columns <- function(wanted) wanted$type %in% c("terms", "gradient")

# Whether a prediction reads the variables of a noise formula. For `residual.scale` it does so only if they are there.
reads_noise <- function(fit, newdata, wanted) {
  wanted$interval == "prediction" || wanted$type == "sigma" ||
    wanted$se && all(fit$design$noise$variables %in% names(newdata %||% fit$data))
}

# `weights` is an expression for `env`.
predict_rows <- function(fit, newdata, wanted, exclude, weights, env) {
  points <- prediction_points(fit, newdata, exclude, reads_noise(fit, newdata, wanted))
  warn_if_far(fit$design, points$x, exclude)
  if (is_joint(fit) && (has_columns(wanted) || wanted$type == "link")) return(predict_components(fit, points, wanted))
  if (has_columns(wanted)) return(predict_columns(fit, points, wanted))
  if (wanted$type == "sigma") return(pad_rows(predict_sigma(fit, points, wanted), points))
  if (wanted$type == "class") return(pad_rows(likeliest_classes(fit, points, wanted), points))
  if (wanted$interval == "prediction") {
    wanted$weights <- new_weights(fit, points, weights, env)
  } else if (wanted$type == "response" && !is.null(fit_record(fit)$classes)) {
    return(format_classes(fit, class_prediction(fit, points, wanted), points, wanted))
  }
  predicted <- if (wanted$type == "link") normal_prediction else response_prediction
  format_prediction(fit, predicted(fit, points, wanted), points, wanted)
}

format_prediction <- function(fit, predicted, points, wanted) {
  values <- predicted$fit
  if (wanted$interval != "none") {
    values <- cbind(fit = values, lwr = predicted$limits[, 1L], upr = predicted$limits[, 2L])
  }
  if (!wanted$se && !wanted$joint) return(pad_rows(values, points))
  result <- list(
    fit = pad_rows(values, points), se.fit = pad_rows(predicted$se, points),
    residual.scale = residual_scale(fit, points, predicted$scale)
  )
  if (wanted$joint) result$cov.fit <- pad_rows(t(pad_rows(predicted$covariance, points)), points)
  result
}

# The probabilities of classes take the shapes of type = "terms". `predicted` is as from class_prediction().
format_classes <- function(fit, predicted, points, wanted) {
  if (!wanted$variance) return(pad_rows(predicted$fit, points))
  limits <- if (wanted$interval != "none") predicted[c("lwr", "upr")]
  matrices <- c(list(fit = predicted$fit, se.fit = predicted$se), limits)
  c(lapply(matrices, pad_rows, points), list(residual.scale = fit$sigma))
}

# Each component's link, terms or slopes, side by side in the shapes of type = "terms".
predict_components <- function(fit, points, wanted) {
  each <- over_components(fit, points, function(component, points) {
    wanted <- for_component(wanted, component)
    predicted <- if (has_columns(wanted)) {
      predict_columns(component, points, wanted)
    } else {
      format_prediction(component, normal_prediction(component, points, wanted), points, wanted)
    }
    if (!is.list(predicted)) predicted <- list(fit = predicted)
    has_limits <- !has_columns(wanted) && wanted$interval != "none"
    if (has_limits) predicted[c("fit", "lwr", "upr")] <- lapply(1:3, function(j) predicted$fit[, j, drop = FALSE])
    predicted
  })
  bound <- lapply(stats::setNames(nm = intersect(c("fit", "se.fit", "lwr", "upr"), names(each[[1L]]))), function(name) {
    columns <- lapply(each, `[[`, name)
    `colnames<-`(do.call(cbind, columns), if (has_columns(wanted)) component_labels(columns, colnames) else names(each))
  })
  if (!wanted$variance) return(bound$fit)
  c(bound, list(residual.scale = fit$sigma), if (wanted$joint) list(cov.fit = lapply(each, `[[`, "cov.fit")))
}
