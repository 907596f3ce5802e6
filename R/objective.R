#' The fit's objective as a function
#'
#' The negative log likelihood with \eqn{\beta} profiled out (restricted, for a REML fit), for profiling, for sampling
#' or for another optimiser. The rows, the smoothness, the inducing points and the neighbour sets stay as in the fit.
#'
#' @param fit An `sgp_fit`.
#' @return A function of a numeric vector: the logs of the estimated parameters, in the order of [sgp_parameters()], by
#'   default the fit's own. It returns a number with its analytic `"gradient"` as an attribute, computed afresh at each
#'   call, or `Inf` where the covariance does not factorise.
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars, kernel = kernel_se())
#' objective <- sgp_objective(fit)
#' objective()
#' objective(log(c(10, 30, 15)))
#' @export
sgp_objective <- function(fit) {
  check_fit(fit)
  source <- fit_source(fit, "sgp_objective()")
  free <- !fit$parameters$fixed
  names <- fit$parameters$name[free]
  own <- model_values(fit$model)
  function(log_parameters = log(own[free])) {
    if (!is.numeric(log_parameters) || length(log_parameters) != length(names) || anyNA(log_parameters)) {
      sgp_abort(
        "The objective takes the logs of the ", length(names), " estimated parameters (", enumerate(names), "), not ",
        describe(log_parameters), "."
      )
    }
    threads <- thread_count(fit$control)
    model <- with_values(fit$model, replace(own, free, exp(log_parameters)))
    evaluation <- evaluate_model(source, model, fit$reml, threads)
    gradient <- if (!is.null(evaluation)) evaluate_gradient(source, model, evaluation, fit$reml, threads)
    structure(
      (evaluation$value %||% Inf) + reml_shift(fit$basis, fit$reml),
      gradient = stats::setNames(gradient$values[free] %||% rep(NaN, length(names)), names)
    )
  }
}

# A source on the rows of the fit's likelihood.
fit_source <- function(fit, purpose) {
  rows <- likelihood_rows(fit, purpose)
  m <- inducing_count(fit$model)
  k <- NROW(rows$neighbors)
  check_method_memory(fit$method, fit$nobs, m, k, ncol(rows$r) - 1L, TRUE, fit$control)
  needed <- method_bytes(fit$method, fit$nobs, m, k, m + ncol(rows$r), TRUE)
  local_source(rows, fit$model, fit$control, spare_cache(fit$control, needed))
}
