#' Tidy a fit with broom
#'
#' `tidy()` gives a row for each coefficient or parameter, `glance()` one row for the fit, and `augment()` the data with
#' predictions.
#'
#' @param x An `sgp_fit`.
#' @param conf.int Logical: whether to add `conf.low` and `conf.high`, from [confint()].
#' @param conf.level Number between 0 and 1: the coverage of intervals.
#' @param component String: `"coefficients"` for \eqn{\beta}, `"parameters"` for those of [sgp_parameters()], or
#'   `"all"`. Tests use normal quantiles, and kernel parameters have none.
#' @param data Data frame that the model was fitted to, or `NULL` for the columns and rows that the fit holds. Rows that
#'   the fit left out get `NA`.
#' @param newdata Data frame of other rows, or `NULL`.
#' @param se_fit Logical: whether to add `.se.fit`, the standard error of the function.
#' @param interval String: `"none"`, or `"confidence"` or `"prediction"` to add `.lower` and `.upper`.
#' @param weights Numeric vector, one-sided formula or `NULL`: the weights of `newdata`, as in [predict.sgp_fit()].
#' @param type.predict String: `"response"`, or `"link"` for the scale of a family's link, which has no `.resid`.
#'   Three or more classes give the most probable as `.fitted`, and a `.prob_` column for each.
#' @param type.residuals String or `NULL`: a `type` of [residuals()][accessors] for `.resid`, such as `"pearson"`.
#' @param exponentiate Logical: whether to give `exp()` of the coefficients and their limits, as odds or rate ratios.
#' @param effects Character vector or `NULL`: in place of `component`, any of `"fixed"`, `"ran_pars"` and `"ran_vals"`,
#'   for the tables that broom.mixed gives.
#' @param exclude,re.form Character vector of terms to leave out, and formula or `NA` for the group terms to keep; see
#'   [population].
#' @param ... Not used; any argument here brings a warning that names it.
#' @return A tibble. That of `glance()` has `method`, `sigma`, `df`, `logLik`, `AIC`, `BIC`, `deviance`,
#'   `df.residual`, `nobs`, and the numbers of `inducing` points and `neighbors`. `augment()` adds `.fitted` and, if the
#'   response is there, `.resid`; sf points stay sf.
#' @examplesIf requireNamespace("broom", quietly = TRUE)
#' fit <- sgp_fit(Volume ~ Girth, trees, basis = ~Height)
#' broom::tidy(fit, component = "all")
#' broom::glance(fit)
#' broom::augment(fit, interval = "prediction")
#' @name sgp_tidiers
NULL

# nolint start: object_name_linter.

#' @rdname sgp_tidiers
#' @exportS3Method generics::tidy
tidy.sgp_fit <- function(x, conf.int = FALSE, conf.level = 0.95, component = c("coefficients", "parameters", "all"),
                         ..., exponentiate = FALSE, effects = NULL) {
  warn_of_dots(..., .caller = "tidy()")
  x <- read_model(x, "x")
  level <- if (check_flag(conf.int, "conf.int")) check_level(conf.level)
  check_flag(exponentiate, "exponentiate")
  if (!is.null(effects)) {
    if (!missing(component)) sgp_abort("`effects` and `component` both choose the rows of the table. Drop one.")
    return(joined_tables(lapply(fit_components(x), tidy_effects, effects, level, exponentiate)))
  }
  component <- check_choice(component, "component", c("coefficients", "parameters", "all"))
  joined_tables(lapply(fit_components(x), function(own) {
    rbind(
      if (component != "parameters") tidy_coefficients(own, level, exponentiate),
      if (component != "coefficients") tidy_parameters(own, level)
    )
  }))
}

#' @rdname sgp_tidiers
#' @exportS3Method generics::glance
glance.sgp_fit <- function(x, ...) {
  x <- read_model(x, "x")
  warn_of_dots(..., .caller = "glance()")
  loglik <- logLik(x)
  from_rows <- function(statistic) if (is.null(x$data)) NA_real_ else statistic(x)
  each <- function(f) unlist(lapply(fit_components(x), f))
  tibble::tibble(
    method = toString(unique(each(function(own) own$method))), sigma = sigma(x), df = attr(loglik, "df"),
    logLik = as.double(loglik), AIC = stats::AIC(loglik), BIC = stats::BIC(loglik),
    deviance = from_rows(stats::deviance), df.residual = from_rows(stats::df.residual), nobs = nobs(x),
    inducing = max(each(function(own) inducing_count(own$model))),
    neighbors = max(each(function(own) own$neighbors), 0L)
  )
}

#' @rdname sgp_tidiers
#' @exportS3Method generics::augment
augment.sgp_fit <- function(x, data = NULL, newdata = NULL, se_fit = FALSE,
                            interval = c("none", "confidence", "prediction"), conf.level = 0.95, weights = NULL, ...,
                            type.predict = c("response", "link"), type.residuals = NULL, exclude = NULL,
                            re.form = NULL) {
  warn_of_dots(..., .caller = "augment()")
  x <- read_model(x, "x")
  if (is.null(newdata)) check_has_rows(x, "augment() without `newdata`")
  rows <- newdata %||% x$data
  type <- check_choice(type.predict, "type.predict", c("response", "link"))
  unpadded <- replace(x, "na.action", list(NULL))
  predicted <- predict.sgp_fit(
    unpadded, newdata,
    se.fit = check_flag(se_fit, "se_fit"), interval = interval, level = conf.level,
    type = type, weights = weights, exclude = exclude, re.form = re.form
  )
  if (!is.data.frame(rows)) rows <- as_new_data(x$design, rows, x$design$variables, "newdata")
  added <- added_columns(
    x, predicted, type, interval, if (is.null(newdata)) x$y else observed_response(x, rows, "newdata")
  )
  if (!is.null(type.residuals) && !(identical(type.residuals, "response") && !is.null(newdata))) {
    if (!is.null(newdata)) sgp_abort("`type.residuals` is for the training rows, but `newdata` is given. Drop one.")
    added$.resid <- unname(stats::residuals(unpadded, type.residuals, exclude = exclude, re.form = re.form))
  }
  if (!is.null(newdata)) return(with_columns(rows, added))
  if (is.null(data)) return(with_columns(with_geometry(rows, x$design), added))
  with_columns(data, lapply(added, `[`, training_slots(x, data)))
}

# nolint end

added_columns <- function(fit, predicted, type, interval, observed) {
  if (type == "response" && !is.null(fit_record(fit)$classes) && !identical(interval, "prediction")) {
    return(class_prediction_columns(predicted))
  }
  if (type == "link" && is_joint(fit)) return(labelled_columns(predicted, ".fitted_"))
  # A censored value has no plain residual.
  if (is.matrix(observed)) observed <- ifelse(observed[, 1L] == observed[, 2L], observed[, 1L], NA)
  prediction_columns(predicted, if (type == "response" || !has_link(fit)) observed)
}

tidy_coefficients <- function(fit, level, exponentiate) {
  estimate <- unname(coef(fit))
  se <- unname(sqrt(diag(vcov(fit))))
  table <- tibble::tibble(
    term = as.character(names(coef(fit))), estimate = estimate, std.error = se, statistic = estimate / se,
    p.value = 2 * stats::pnorm(-abs(estimate / se))
  )
  table <- with_bounds(table, fit, seq_along(estimate), level)
  # As for glm(), the standard error stays on the scale of the link.
  ratios <- if (exponentiate) intersect(c("estimate", "conf.low", "conf.high"), names(table))
  replace(table, ratios, lapply(table[ratios], exp))
}

# The tables that broom.mixed gives for lmer().
tidy_effects <- function(fit, effects, level, exponentiate) {
  effects <- vapply(effects, check_choice, "", "effects", c("fixed", "ran_pars", "ran_vals"), USE.NAMES = FALSE)
  tables <- lapply(effects, function(effect) {
    table <- switch(effect,
      fixed = tidy_coefficients(fit, level, exponentiate), ran_pars = tidy_variances(fit),
      ran_vals = tidy_group_effects(fit, level)
    )
    tibble::tibble(effect = rep(effect, nrow(table)), table)
  })
  columns <- intersect(
    c("effect", "group", "level", "term", "estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"),
    unlist(lapply(tables, names))
  )
  stack_tables(tables, columns)
}

tidy_variances <- function(fit) {
  table <- as.data.frame(VarCorr.sgp_fit(fit))
  first <- replace(table$var1, is.na(table$var1), "Observation")
  term <- ifelse(is.na(table$var2), paste0("sd__", first), paste0("cor__", first, ".", table$var2))
  tibble::tibble(group = table$grp, term = term, estimate = table$sdcor)
}

tidy_group_effects <- function(fit, level) {
  effects <- as.data.frame(ranef.sgp_fit(fit))
  table <- tibble::tibble(
    group = effects$grpvar, level = as.character(effects$grp), term = as.character(effects$term),
    estimate = effects$condval, std.error = effects$condsd
  )
  if (is.null(level)) return(table)
  half <- stats::qnorm((1 + level) / 2) * table$std.error
  tibble::tibble(table, conf.low = table$estimate - half, conf.high = table$estimate + half)
}

tidy_parameters <- function(fit, level) {
  parameters <- sgp_parameters(fit, se = TRUE)
  table <- tibble::tibble(
    term = parameters$parameter, estimate = parameters$estimate, std.error = parameters$std.error,
    statistic = NA_real_, p.value = NA_real_
  )
  with_bounds(table, fit, table$term, level)
}

with_bounds <- function(table, fit, parm, level) {
  if (is.null(level)) return(table)
  bounds <- if (length(parm)) unname(stats::confint(fit, parm, level)) else matrix(0, 0L, 2L)
  table$conf.low <- bounds[, 1L]
  table$conf.high <- bounds[, 2L]
  table
}

prediction_columns <- function(predicted, observed) {
  values <- as.matrix(if (is.list(predicted)) predicted$fit else predicted)
  columns <- list(.fitted = values[, 1L])
  if (ncol(values) == 3L) columns[c(".lower", ".upper")] <- list(values[, 2L], values[, 3L])
  if (is.list(predicted)) columns$.se.fit <- predicted$se.fit
  if (!is.null(observed)) columns$.resid <- observed - columns$.fitted
  lapply(columns, unname)
}

# The likeliest class as `.fitted`, and columns for each class.
class_prediction_columns <- function(predicted) {
  probabilities <- if (is.list(predicted)) predicted$fit else predicted
  classes <- colnames(probabilities)
  c(list(.fitted = factor(classes[max.col(probabilities, "first")], classes)), labelled_columns(predicted, ".prob_"))
}

# Columns for each class or component. `prefix` is that of the predictions themselves.
labelled_columns <- function(predicted, prefix) {
  if (!is.list(predicted)) predicted <- list(fit = predicted)
  prefixes <- c(fit = prefix, lwr = ".lower_", upr = ".upper_", se.fit = ".se_")
  columns <- list()
  for (name in intersect(names(prefixes), names(predicted))) {
    columns[paste0(prefixes[[name]], colnames(predicted$fit))] <- matrix_columns(unname(predicted[[name]]))
  }
  columns
}

# The response of each row as the fit holds its own, or NULL if `data` lacks it.
observed_response <- function(fit, data, what) {
  parts <- fit$design$parts[fit$design$roles == "response"]
  needs <- parts[[1L]]$needs
  if (!all(needs %in% names(data))) return(NULL)
  rows <- evaluate_parts(fit$design, parts, needs, data, what)
  observed <- plain_response(fit_family(fit), response_values(parts[[1L]], rows$numbers[[1L]]))
  slice(observed, replace(cumsum(rows$complete), !rows$complete, NA))
}

# For each row of `data`, its place among the fit's rows. `data` may be what was given, or only the rows that were used.
training_slots <- function(fit, data) {
  if (is.data.frame(data)) {
    observed <- observed_response(fit, data, "data")
    for (rows in list(fit$rows, if (nrow(data) == NROW(fit$y)) seq_len(nrow(data)))) {
      # A proportion that was rounded for print has been read as its count.
      rounding <- if (has_trials(fit) && fit$weighted) 0.05 else 1e-8
      is_same <- max(rows, 0) <= NROW(observed) && isTRUE(all.equal(slice(observed, rows), unname(fit$y), rounding, 1))
      if (is_same) return(match(seq_len(nrow(data)), rows))
    }
  }
  sgp_abort(
    "`data` must be the data frame that the model was fitted to, but it does not hold the same `", fit$design$response,
    "` in the same rows. For other rows, use `newdata`."
  )
}

# The fit holds sf points as a matrix of coordinates.
with_geometry <- function(data, design) {
  systems <- Filter(Negate(is.null), lapply(design$sources, `[[`, "crs"))
  for (name in names(systems)) {
    data[[name]] <- as_points(data[[name]], systems[[name]]$wkt)
  }
  if (length(systems)) sf::st_as_sf(data) else data
}

with_columns <- function(data, columns) {
  if (!inherits(data, "sf")) {
    labelled <- is.character(attr(data, "row.names")) && !".rownames" %in% names(data)
    data <- tibble::as_tibble(data, rownames = if (labelled) ".rownames", .name_repair = "minimal")
  }
  for (name in names(columns)) data[[name]] <- columns[[name]]
  data
}
