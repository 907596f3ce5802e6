#' Confidence intervals for coefficients and parameters
#'
#' @description
#' With \eqn{z} a normal quantile, a coefficient has the interval \eqn{\beta \pm z \, se}, given the other parameters.
#' A kernel parameter or `sigma` has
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
  check_fit(object, "object")
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  beta <- object$coefficients
  names <- make.unique(c(names(beta), object$parameters$name))
  chosen <- if (missing(parm)) seq_along(beta) else parameter_positions(parm, names)
  z <- stats::qnorm(tails)
  limits <- beta + outer(sqrt(diag(object$vcov)), z)
  if (any(chosen > length(beta))) {
    limits <- rbind(limits, model_values(object$model) * exp(outer(log_standard_errors(object), z)))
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
