#' The kernel's parameters and the noise
#'
#' @description
#' The most probable values of the parameters, or under `prior = "none"` their maximum likelihood estimates.
#'
#' With \eqn{J} the curvature of the negative log posterior in the logs of the parameters, the standard error of
#' \eqn{\theta_j} is
#' \deqn{\theta_j \sqrt{(J^{-1})_{jj}}.}
#' A parameter that can be negative, such as that of a rotation, is taken as it is and not by its log. Standard errors
#' take two evaluations of the likelihood's gradient for each estimated parameter.
#'
#' @details
#' A standard error is `NA` where the parameter is fixed or on a bound. Where the data says little, as for the length
#' scale of an input that does not matter, it is about that of the prior; under `prior = "none"` it is then `NA`.
#' Standard errors need a fit that converged, and take the smoothness and the inducing points as known. Length scales
#' and amplitudes have skewed errors, which [confint.sgp_fit()] follows.
#'
#' @param fit An `sgp_fit`.
#' @param se Logical: whether to compute standard errors.
#' @return A data frame with a row for each continuous kernel parameter, in the order of each constructor's arguments,
#'   and then `sigma`: its name as `parameter`, its `estimate` in the data's units, whether it was `fixed`, and with
#'   `se` its `std.error`.
#' @examples
#' sgp_parameters(sgp_fit(Volume ~ Girth + Height, trees), se = TRUE)
#' @export
sgp_parameters <- function(fit, se = FALSE) {
  fit <- read_model(fit)
  if (is_joint(fit)) {
    each <- lapply(fit_components(fit), sgp_parameters, se)
    return(replace(joined_tables(each), "parameter", list(component_labels(each, function(table) table$parameter))))
  }
  parameters <- fit$parameters
  table <- data.frame(parameter = parameters$name, estimate = stated_values(fit), fixed = parameters$fixed)
  if (check_flag(se, "se")) {
    table$std.error <- link_standard_errors(fit) * from_link_slope(table$estimate, parameters)
  }
  table
}

stated_values <- function(fit) model_values(stated_model(fit$observation$noise, fit$model))

# For every row of the parameter table, the standard error on its link scale, or NA.
link_standard_errors <- function(fit) {
  problem <- fit_problem(fit)
  table <- problem$parameters
  errors <- rep(NA_real_, length(table$name))
  open <- interior(table, free_point(problem, fit$model))
  if (!length(open)) return(errors)
  stage <- new_stage(smooth_likelihood(fit, "A standard error of a parameter", problem$reml), fit$nobs)
  on.exit(stage$likelihood$close())
  curvature <- measure_curvature(problem, stage, evaluate_candidate(problem, stage, fit$model), open, central = TRUE)
  known <- is.finite(diag(curvature))
  if (!any(known)) return(errors)
  measured <- which(!table$fixed)[open[known]]
  map <- to_formula_columns(fit$observation$noise, table$name) * outer(1 / table$unit, table$unit)
  variances <- identified_variances(curvature[known, known, drop = FALSE], map[, measured, drop = FALSE])
  ifelse(rowSums(map[, -measured, drop = FALSE] != 0) > 0, NA, sqrt(variances))
}

# Below this curvature, a factor of e^10 costs less than half a unit of log likelihood.
flat_curvature <- 0.01

# The variances of `map` times the parameters, with NA for each that comes mostly from flat directions.
identified_variances <- function(hessian, map = diag(nrow(hessian))) {
  spectrum <- eigen(hessian, symmetric = TRUE)
  shares <- (map %*% spectrum$vectors)^2 / rep(pmax(spectrum$values, flat_curvature), each = nrow(map))
  variances <- rowSums(shares)
  replace(variances, rowSums(shares[, spectrum$values < flat_curvature, drop = FALSE]) > variances / 2, NA)
}

#' Confidence intervals for coefficients and parameters
#'
#' @description
#' With \eqn{z} a normal quantile, a coefficient has the interval \eqn{\beta \pm z \, se}.
#' A positive kernel parameter or `sigma` has
#' \deqn{\theta \exp(\pm z \, se / \theta),}
#' which is normal in its log and so stays positive. It is `NA` where [sgp_parameters()] gives no standard error.
#'
#' @param object An `sgp_fit`.
#' @param parm Character vector of names from [coef()] and [sgp_parameters()], or positions among the coefficients
#'   followed by the parameters. If missing, all coefficients. A parameter that has the name of a coefficient goes by
#'   that name with `.1` added.
#' @param level Number between 0 and 1: the coverage.
#' @param ... Not used.
#' @return A matrix with a row for each of `parm`, and the lower and upper limits as columns.
#' @examples
#' fit <- sgp_fit(mag ~ depth, quakes[1:200, ], basis = ~ log(stations))
#' confint(fit)
#' confint(fit, c("sd", "sigma"))
#' @importFrom stats confint
#' @export
confint.sgp_fit <- function(object, parm, level = 0.95, ...) {
  warn_of_dots(..., .caller = "confint()")
  components <- read_components(object, "object")
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  beta <- coef(object)
  names <- make.unique(c(names(beta), component_labels(components, function(own) own$parameters$name)))
  chosen <- if (missing(parm)) seq_along(beta) else parameter_positions(parm, names)
  z <- stats::qnorm(tails)
  limits <- beta + outer(sqrt(diag(vcov(object))), z)
  for (own in components) {
    table <- own$parameters
    is_wanted <- any(chosen %in% (nrow(limits) + seq_along(table$name)))
    errors <- if (is_wanted) link_standard_errors(own) else rep(NA_real_, length(table$name))
    points <- to_link(stated_values(own), table) + outer(errors, z)
    limits <- rbind(limits, cbind(from_link(points[, 1L], table), from_link(points[, 2L], table)))
  }
  labels <- paste(format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3), "%")
  structure(limits[chosen, , drop = FALSE], dimnames = list(names[chosen], labels))
}

parameter_positions <- function(parm, names) {
  positions <- if (is.character(parm)) match(parm, names) else if (is.numeric(parm)) match(parm, seq_along(names))
  if (is.null(positions) || anyNA(positions)) {
    sgp_abort(
      "`parm` must hold names or positions of coefficients and parameters, not ",
      describe(if (is.null(positions)) parm else parm[is.na(positions)]), ". Choose from ",
      enumerate(names, "\"", 20L), "."
    )
  }
  positions
}

#' The fit's objective as a function
#'
#' The negative log likelihood with \eqn{\beta} profiled out (restricted, for a REML fit), for profiling, for sampling
#' or for another optimiser. It never includes the prior. The rows, the smoothness, the inducing points and the
#' neighbours stay as in the fit. For a hurdle or multinomial fit it is the sum over the components; the latter adds a
#' constant, so that at the fit's parameters it agrees with [logLik()].
#'
#' @param fit An `sgp_fit`.
#' @return A function of a numeric vector: the logs of the estimated parameters, in the order of [sgp_parameters()], by
#'   default the fit's own. A parameter that can be negative is given as it is. The function returns a number with its
#'   analytic `"gradient"` as an attribute, computed afresh at each call, or `Inf` where the covariance does not
#'   factorise.
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars, kernel = kernel_se())
#' objective <- sgp_objective(fit)
#' objective()
#' objective(log(c(10, 30, 15)))
#' @export
sgp_objective <- function(fit) {
  fit <- read_model(fit)
  each <- lapply(fit_components(fit), component_objective)
  own <- joined_values(lapply(each, `[[`, "own"))
  owner <- factor(rep(seq_along(each), lengths(lapply(each, `[[`, "own"))), seq_along(each))
  constant <- -fit$nobs * (fit$observation$row_gain %||% 0)
  function(log_parameters = own) {
    if (!is.numeric(log_parameters) || length(log_parameters) != length(own) || anyNA(log_parameters)) {
      sgp_abort(
        "The objective takes the logs of the ", length(own), " estimated parameters (", enumerate(names(own)),
        "), not ", describe(log_parameters), "."
      )
    }
    results <- Map(function(one, point) one$at(point), each, split(unname(log_parameters), owner))
    gradient <- stats::setNames(unlist(lapply(results, `[[`, "gradient"), use.names = FALSE), names(own))
    structure(sum(vapply(results, `[[`, 0, "value")) + constant, gradient = gradient)
  }
}

# A component's `own` point, and its `value` and `gradient` `at` any.
component_objective <- function(fit) {
  likelihood <- smooth_likelihood(fit, "sgp_objective()", fit$reml)
  free <- !fit$parameters$fixed
  table <- subset_parameters(fit$parameters, free)
  in_data_units <- replace(table, "unit", 1)
  own <- stated_values(fit)
  from_stated <- to_formula_columns(fit$observation$noise, table$name)
  if (any(free)) from_stated <- solve(from_stated, tol = 0)
  at <- function(point) {
    model <- with_values(fit$model, replace(own, free, from_link(drop(from_stated %*% point), in_data_units)))
    evaluation <- likelihood$evaluate(model)
    gradient <- if (!is.null(evaluation)) likelihood$gradient(model, evaluation)$values[free]
    list(
      value = (evaluation$value %||% Inf) + reml_shift(fit$basis, fit$reml),
      gradient = drop(((gradient %||% NaN) / ifelse(table$link == "log", 1, table$unit)) %*% from_stated)
    )
  }
  list(own = stats::setNames(to_link(own[free], in_data_units), table$name), at = at)
}
