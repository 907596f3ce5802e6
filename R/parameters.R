#' The kernel's parameters and the noise
#'
#' @description
#' With \eqn{J} the Hessian of [sgp_objective()] in the logs of the parameters, the standard error of \eqn{\theta_j} is
#' \deqn{\theta_j \sqrt{(J^{-1})_{jj}}.}
#' It takes two evaluations of the likelihood's gradient for each estimated parameter.
#'
#' @details
#' A standard error is `NA` where the parameter is fixed, is on a bound, or is not identified: the likelihood is flat
#' along it, alone or together with others, as for the length scale of an input that does not matter. The others keep
#' theirs. They describe a maximum of the likelihood, so they need a fit that converged, and they take the smoothness
#' and the inducing points as known. Length scales and amplitudes have skewed errors, which [confint.sgp_fit()] follows.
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
  check_fit(fit)
  table <- data.frame(parameter = fit$parameters$name, estimate = model_values(fit$model), fixed = fit$parameters$fixed)
  if (check_flag(se, "se")) table$std.error <- table$estimate * log_standard_errors(fit)
  table
}

# For every row of the parameter table, the standard error of its log, or NA.
log_standard_errors <- function(fit) {
  table <- fit$parameters
  values <- model_values(fit$model)
  inside <- which(!table$fixed & values > 1.001 * table$lower & values < table$upper / 1.001)
  errors <- rep(NA_real_, length(values))
  if (!length(inside)) return(errors)
  hessian <- log_hessian(fit, inside)
  known <- is.finite(diag(hessian))
  if (any(known)) errors[inside[known]] <- sqrt(identified_variances(hessian[known, known, drop = FALSE]))
  errors
}

# Central differences of the analytic gradient, over the parameters at `which`. NaN where a step does not factorise.
log_hessian <- function(fit, which) {
  source <- fit_source(fit, "A standard error of a kernel parameter or of sigma")
  on.exit(source$close())
  threads <- thread_count(fit$control)
  values <- model_values(fit$model)
  gradient <- function(j, step) {
    model <- with_values(fit$model, replace(values, j, values[j] * exp(step)))
    evaluation <- evaluate_model(source, model, fit$reml, threads)
    found <- if (!is.null(evaluation)) evaluate_gradient(source, model, evaluation, fit$reml, threads)
    found$values[which] %||% rep(NaN, length(which))
  }
  # A change of period shifts the phase once for each cycle in the data.
  steps <- 1e-3 * ifelse(fit$parameters$kind == "period", pmin(values / fit$parameters$unit, 1) / 10, 1)
  columns <- lapply(which, function(j) (gradient(j, steps[j]) - gradient(j, -steps[j])) / (2 * steps[j]))
  hessian <- do.call(cbind, columns)
  (hessian + t(hessian)) / 2
}

# Below this curvature, a factor of e^10 costs less than half a unit of log likelihood.
flat_curvature <- 0.01

# The diagonal of the inverse, with NA for each parameter whose variance comes mostly from flat directions.
identified_variances <- function(hessian) {
  spectrum <- eigen(hessian, symmetric = TRUE)
  shares <- spectrum$vectors^2 / rep(pmax(spectrum$values, flat_curvature), each = nrow(hessian))
  variances <- rowSums(shares)
  replace(variances, rowSums(shares[, spectrum$values < flat_curvature, drop = FALSE]) > variances / 2, NA)
}
