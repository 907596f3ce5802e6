#' Extract parts of a fit
#'
#' These work as for [lm()].
#'
#' @details
#' `coef()` is \eqn{\beta}, with `NA` for an aliased column, and `vcov()` is its covariance given the other parameters.
#' The degrees of freedom of `logLik()` count \eqn{\beta} and the estimated continuous kernel and noise parameters;
#' under `"vfe"` it is a lower bound. `fitted()` is `predict()` on the training rows, computed when asked for. Under
#' `"sd"`, `nobs()` and `logLik()` count the active rows only.
#'
#' @param object An `sgp_fit`.
#' @param complete Logical: whether to keep aliased coefficients, as `NA`.
#' @param type String: `"response"` or `"working"` for the response minus the fitted value; `"pearson"` or `"deviance"`
#'   for that times the root of the row's weight.
#' @param ... Not used.
#' @return As the methods for [lm()].
#' @seealso [confint.sgp_fit()], [anova.sgp_fit()], [update.sgp_fit()], [model-parts], [sgp_loo()]
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars, basis = ~speed)
#' coef(fit)
#' sigma(fit)
#' logLik(fit)
#' head(residuals(fit))
#' @name accessors
NULL

#' @rdname accessors
#' @importFrom stats coef
#' @export
coef.sgp_fit <- function(object, complete = TRUE, ...) {
  object$coefficients[complete | !is.na(object$coefficients)]
}

#' @rdname accessors
#' @importFrom stats vcov
#' @export
vcov.sgp_fit <- function(object, complete = TRUE, ...) {
  kept <- complete | !is.na(object$coefficients)
  object$vcov[kept, kept, drop = FALSE]
}

#' @rdname accessors
#' @importFrom stats sigma
#' @export
sigma.sgp_fit <- function(object, ...) object$model$sigma

#' @rdname accessors
#' @importFrom stats nobs
#' @export
nobs.sgp_fit <- function(object, ...) {
  if (object$nobs <= .Machine$integer.max) as.integer(object$nobs) else object$nobs
}

#' @rdname accessors
#' @importFrom stats logLik
#' @export
logLik.sgp_fit <- function(object, ...) {
  rank <- length(object$basis$kept)
  structure(object$loglik,
    nall = nobs(object), nobs = nobs(object) - object$reml * rank, df = rank + sum(!object$parameters$fixed),
    class = "logLik"
  )
}

#' @rdname accessors
#' @importFrom stats fitted
#' @export
fitted.sgp_fit <- function(object, ...) {
  check_no_newdata(...names(), "fitted()")
  check_has_rows(object, "fitted()")
  predict.sgp_fit(object)
}

#' @rdname accessors
#' @importFrom stats residuals
#' @export
residuals.sgp_fit <- function(object, type = c("response", "working", "pearson", "deviance"), ...) {
  type <- check_choice(type, "type", c("response", "working", "pearson", "deviance"))
  check_no_newdata(...names(), "residuals()")
  check_has_rows(object, "residuals()")
  padded <- function(values) unname(stats::naresid(object$na.action, values))
  residuals <- -fitted(object) + padded(object$y)
  if (type %in% c("response", "working") || !object$weighted) residuals else residuals * sqrt(padded(object$weights))
}

check_no_newdata <- function(given, caller) {
  if ("newdata" %in% given) {
    sgp_abort(caller, " describes the training rows, but was given `newdata`. Use predict() for other rows.")
  }
}
