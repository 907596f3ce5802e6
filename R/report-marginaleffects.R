#' Predictions, slopes and comparisons with marginaleffects
#'
#' @description
#' `predictions()`, `slopes()`, `comparisons()` and their `avg_` forms work on a fit by any method, and so do
#' `hypotheses()` and `inferences()`. Standard errors hold the uncertainty of both the Gaussian process and \eqn{\beta},
#' near the data and far from it. They agree with `predict(se.fit = TRUE)`, `predict(type = "gradient", se.fit = TRUE)`
#' and [sgp_average()]. Under a family, `type` is `"response"` or `"link"`. Ordinal and multinomial fits have a
#' `group` for each class, and an ordinal fit also takes `type = "mean"`. For the links of a hurdle or multinomial fit,
#' pass one [sgp_component()].
#'
#' @details
#' Standard errors come from the joint covariance of all the points that a call predicts at, of which a comparison has
#' two for each row and variable. Past 1,000 points they come from a fixed set of posterior draws. Those of single
#' predictions, single slopes and plain averages are then still exact, and others, as with `by` or `wts`, are off by a
#' few percent. [sgp_average()] is quicker for averages over many rows.
#'
#' Under a Matern 1/2 kernel the function has no derivative, so slopes in its inputs have `NA` for a standard error. Use
#' `comparisons()` over a finite step, or fit with `kernel_matern(nu = 1.5)` or smoother.
#'
#' `vcov` must be `TRUE`, `FALSE` or a method of `inferences()`, since a sandwich estimator would vary \eqn{\beta}
#' alone. For a parsnip model or a workflow, pass the fit inside it, from `hardhat::extract_fit_engine()`.
#'
#' As for a mixed model, predictions include each row's group effects, and `re.form = NA` gives the [population].
#' marginaleffects warns that it does not know `re.form` or `exclude` for this class, but both are used.
#'
#' @section Data:
#' The default `newdata` is the rows and variables that the fit used, those of `basis` included. Give `newdata` to group
#' `by` another column. For a fit that holds no rows, give it typical ones with `marginaleffects::set_modeldata()`.
#'
#' Loading both packages adds `"sgp_fit"` to the option `marginaleffects_model_classes`. Before R 4.4, marginaleffects
#' 1.0.0 stops for every model with "could not find function", unless the first line of the example is run.
#'
#' @examplesIf requireNamespace("marginaleffects", quietly = TRUE)
#' if (getRversion() < "4.4") library(rlang, include.only = "%||%")
#' fit <- sgp_fit(mpg ~ wt + hp, mtcars, kernel = kernel_matern(2.5))
#' marginaleffects::avg_slopes(fit)
#' marginaleffects::comparisons(fit, variables = list(wt = c(2, 4)), newdata = "mean")
#' @name sgp_marginaleffects
NULL

# marginaleffects moves a model's coefficients and sees how the predictions follow. At the points of one call the link
# is mean + root z, with z standard normal, so z is what it is given to move. It asks for those points one set at a
# time, so the model of each call carries an environment that collects them (see R/report-covariance-root.R). A model
# without one, as in hypotheses(fit), has beta for its coefficients.

# marginaleffects takes steps in proportion to a coefficient, and one at 0 would be lost in rounding.
normal_center <- 2^20

# The generic that prepares a model for a call has a help page, but is not exported.
register_marginaleffects_model <- function() {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "sgp_fit"))
  namespace <- asNamespace("marginaleffects")
  if (exists("sanitize_model_specific", namespace, inherits = FALSE)) {
    registerS3method("sanitize_model_specific", "sgp_fit", prepare_for_call, namespace)
  }
}

prepare_for_call <- function(model, calling_function = NULL, ...) {
  if (!is.null(attr(model, "sgp_normals"))) return(model)
  structure(read_fit(model, "model"), sgp_points = if (!identical(calling_function, "hypotheses")) new_point_sets())
}

# nolint start: object_name_linter.

#' @exportS3Method marginaleffects::get_coef
get_coef.sgp_fit <- function(model, ...) {
  sets <- attr(model, "sgp_points")
  if (is.null(sets)) return(coef(model, complete = FALSE))
  count <- normal_count(sets, read_model(model, "model"))
  stats::setNames(rep(normal_center, count), paste0("z", seq_len(count)))
}

#' @exportS3Method marginaleffects::set_coef
set_coef.sgp_fit <- function(model, coefs, ...) {
  if (!is.null(attr(model, "sgp_points"))) return(structure(model, sgp_normals = unname(coefs) - normal_center))
  # Varying beta alone leaves out the process, so whatever tries it gets no predictions.
  model <- read_fit(model, "model")
  betas <- lapply(model$components, `[[`, "coefficients")
  values <- unlist(betas, use.names = FALSE)
  values[!is.na(values)] <- coefs
  owner <- rep(seq_along(betas), lengths(betas))
  for (k in seq_along(betas)) model$components[[k]]$coefficients[] <- values[owner == k]
  structure(model, sgp_normals = NA)
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.sgp_fit <- function(model, vcov = NULL, type = NULL, ...) {
  if (isFALSE(vcov)) return(NULL)
  if (!is.null(vcov) && !isTRUE(vcov)) {
    sgp_abort(
      "`vcov` must be TRUE or FALSE for a Gaussian process, not ", describe(vcov), ". ",
      "A covariance of the coefficients alone would leave out the uncertainty of the process."
    )
  }
  sets <- attr(model, "sgp_points")
  if (is.null(sets)) {
    if (!is.null(type)) {
      warn_no_errors("marginaleffects did not pass the fit itself, or is a version that sparsegp does not know")
    }
    return(vcov.sgp_fit(model, complete = FALSE))
  }
  names <- names(get_coef.sgp_fit(model))
  sets$declared <- root_width(sets, read_model(model, "model"))
  structure(diag(length(names)), dimnames = list(names, names))
}

#' @exportS3Method marginaleffects::get_predict
get_predict.sgp_fit <- function(model, newdata = NULL, type = "response", ..., exclude = NULL, re.form = NULL) {
  fit <- read_model(model, "model")
  type <- type %||% "response"
  is_ordinal <- !is.null(fit_record(fit)$classes) && !is_nominal(fit_record(fit))
  types <- c("response", if (!is_joint(fit)) "link", if (is_ordinal) "mean")
  if (!isTRUE(type %in% types)) {
    sgp_abort(
      "`type` must be ", paste0("\"", types, "\"", collapse = " or "), " in marginaleffects, not ", describe(type),
      if (is_joint(fit)) ". For one link, use sgp_component()." else ". For gradients, use slopes()."
    )
  }
  normals <- attr(model, "sgp_normals")
  sets <- attr(model, "sgp_points") %||% new_point_sets()
  if (is.null(newdata)) check_has_rows(fit, "Predicting without `newdata`")
  newdata <- newdata %||% fit$data
  classes <- if (type == "response") fit_record(fit)$classes
  estimates <- matrix(NA_real_, nrow(newdata), max(length(classes), 1L))
  if (!anyNA(normals)) {
    at <- point_set(sets, fit, newdata, left_out_terms(fit, exclude, re.form))
    estimates[sets$all[[at]]$points$complete, ] <- moved_predictions(sets, at, fit, type, normals)
  }
  list2DF(c(
    list(rowid = rep(newdata[["rowid"]] %||% seq_len(nrow(newdata)), ncol(estimates))),
    if (length(classes)) list(group = factor(classes, classes)[col(estimates)]), list(estimate = as.vector(estimates))
  ))
}

# nolint end
