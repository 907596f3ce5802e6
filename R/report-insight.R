# marginaleffects, ggeffects and the easystats packages ask insight about a model. Its defaults would miss the variables
# of `basis`, read the workspace, and take the coefficients for all that is uncertain.

# nolint start: object_name_linter.

#' @exportS3Method insight::get_data
get_data.sgp_fit <- function(x, ...) {
  if (is.null(x$data)) return(NULL)
  fit <- read_model(x, "x")
  # marginaleffects cannot hold a column of censored values.
  data <- fit$data[!vapply(fit$data, is_censored, NA)]
  weights <- find_weights.sgp_fit(fit)
  if (!is.null(weights)) data[[weights]] <- given_weights(fit)
  coded <- coded_variables(fit$design, data)
  for (name in coded) attr(data[[name]], "factor") <- TRUE
  structure(with_geometry(data, fit$design), factors = if (length(coded)) coded)
}

#' @exportS3Method insight::find_weights
find_weights.sgp_fit <- function(x, ...) {
  fit <- read_model(x, "x")
  if (is.null(fit$data) || is.null(given_weights(fit))) return(NULL)
  name <- deparse1(fit$call$weights)
  if (make.names(name) == name) name else "(weights)"
}

#' @exportS3Method insight::find_formula
find_formula.sgp_fit <- function(x, ...) {
  design <- read_fit(x, "x")$design
  parts <- without_excluded(design, design$parts, population_exclude(design, random_terms(design)))
  fixed <- Filter(function(part) !part$role %in% c("response", "noise") && length(part$needs), parts)
  conditional <- design$formula
  conditional[[3L]] <- if (length(fixed)) sum_of(unique(lapply(fixed, `[[`, "expr"))) else 1
  random <- lapply(random_terms(design), function(term) {
    intercept <- as.double(is.null(term$coding) || "(Intercept)" %in% colnames(term$coding))
    effects <- sum_of(c(intercept, lapply(setdiff(term$variables, term$grouping), as.name)))
    new_formula(NULL, call("|", effects, join(lapply(term$grouping, as.name), ":")), environment(conditional))
  })
  formulas <- list(conditional = conditional, random = if (length(random) == 1L) random[[1L]] else random)
  structure(Filter(length, formulas), class = c("insight_formula", "list"))
}

#' @exportS3Method insight::find_predictors
find_predictors.sgp_fit <- function(x, effects = "fixed", component = "all", flatten = FALSE, ...) {
  design <- read_fit(x, "x")$design
  effects <- check_choice(effects, "effects", c("fixed", "random", "all"))
  random <- random_terms(design)
  fixed <- remaining_variables(design, population_exclude(design, random))
  # A slope that varies between groups is something to take a slope in.
  slopes <- unlist(lapply(random, function(term) setdiff(term$variables, term$grouping)))
  variables <- Filter(length, list(
    conditional = if (effects != "random") union(fixed, slopes),
    random = if (effects != "fixed") unique(unlist(lapply(random, `[[`, "grouping")))
  ))
  if (length(variables)) if (isTRUE(flatten)) unique(unlist(variables, use.names = FALSE)) else variables
}

#' @exportS3Method insight::find_statistic
find_statistic.sgp_fit <- function(x, ...) "z-statistic"

#' @exportS3Method insight::find_transformation
find_transformation.sgp_fit <- function(x, ...) {
  response <- response_transformation(read_model(x, "x"))
  if (is.null(response)) "identity" else insight::find_transformation(expression_label(response))
}

#' @exportS3Method insight::get_predicted
get_predicted.sgp_fit <- function(x, data = NULL, predict = "expectation", ci = NULL, include_random = TRUE,
                                  verbose = TRUE, ..., exclude = NULL, re.form = NULL) {
  warn_of_dots(..., .caller = "get_predicted()")
  types <- c(
    expectation = "response", response = "response", link = "link", prediction = "mean", classification = "class"
  )
  scale <- check_choice(predict, "predict", names(types))
  if (!isTRUE(include_random)) re.form <- if (isFALSE(include_random)) NA else include_random
  has_interval <- !is.null(ci) && scale != "classification"
  predicted <- predict.sgp_fit(x, data,
    se.fit = has_interval, interval = if (!has_interval) "none" else if (scale == "prediction") scale else "confidence",
    level = ci %||% 0.95, type = types[[scale]], exclude = exclude, re.form = re.form
  )
  if (is.matrix(if (is.list(predicted)) predicted$lwr else predicted)) return(long_predictions(predicted))
  values <- unname(if (has_interval) predicted$fit[, "fit"] else predicted)
  limits <- if (has_interval) unname(cbind(predicted$se.fit, predicted$fit[, -1L, drop = FALSE]))
  structure(values,
    ci_data = if (has_interval) stats::setNames(as.data.frame(limits), c("SE", "CI_low", "CI_high")),
    data = data %||% get_data.sgp_fit(x), ci = ci, predict = scale, class = c("get_predicted", class(values))
  )
}

# The parts of a variance that insight defines leave out the process, so only that of normal noise is given.
#' @exportS3Method insight::get_variance
get_variance.sgp_fit <- function(x, ...) if (!has_link(read_model(x, "x"))) list(var.residual = sigma(x)^2)

#' @exportS3Method insight::link_inverse
link_inverse.sgp_fit <- function(x, ...) stats::family(x)$linkinv

#' @exportS3Method insight::link_function
link_function.sgp_fit <- function(x, ...) stats::family(x)$linkfun

# nolint end

# A row for each row and each class or component, as insight has them for polr().
long_predictions <- function(predicted) {
  if (!is.list(predicted)) predicted <- list(fit = predicted)
  keys <- data.frame(Row = as.vector(row(predicted$fit)), Response = colnames(predicted$fit)[col(predicted$fit)])
  limits <- if (!is.null(predicted$lwr)) {
    lapply(c(SE = "se.fit", CI_low = "lwr", CI_high = "upr"), function(name) c(predicted[[name]]))
  }
  structure(cbind(keys, Predicted = as.vector(predicted$fit)),
    ci_data = if (length(limits)) cbind(keys, limits), class = c("get_predicted", "data.frame")
  )
}

# The numeric variables whose every value is a category of its own, as in factor(cyl) or a numbered subject.
coded_variables <- function(design, rows) {
  is_coding <- function(part) {
    values <- if (part$categorical && part$role != "response" && length(part$needs) == 1L) rows[[part$needs]]
    is.numeric(values) && !is.matrix(values) && length(unique(values)) <= length(part$levels)
  }
  needed_variables(Filter(is_coding, design$parts))
}

# The call that transforms the response, or NULL. That of a censored response is within Surv().
response_transformation <- function(fit) {
  part <- fit$design$parts[[1L]]
  expr <- part$expr
  if (is.call(expr) && "Surv" %in% all.names(expr[[1L]])) expr <- expr[[2L]] else if (part$width > 1L) return(NULL)
  if (is.call(expr) && is.null(fit$design$classes) && part$type != "logical") expr
}
