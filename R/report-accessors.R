#' Extract parts of a fit
#'
#' These work as for [lm()].
#'
#' @details
#' `coef()` is \eqn{\beta}, with `NA` for an aliased column, and `vcov()` is its covariance. Under the
#' [weak prior][fit_estimation] they average over the plausible parameters. `logLik()` never includes the prior.
#' The degrees of freedom of `logLik()` count \eqn{\beta} and the estimated continuous kernel and noise parameters;
#' under `"vfe"` it is a lower bound. `fitted()` is `predict()` on the training rows, computed when asked for. Under
#' `"sd"`, `nobs()` and `logLik()` count the active rows only. Under one of the [families], `sigma()` is the scale of
#' Student's t or of censored values, the root of the dispersion (for shares, of 1 / (1 + precision)), or else 1.
#'
#' `deviance()` is the sum of the squared deviance residuals. As for mgcv's `gam()`, `df.residual()` is the number of
#' rows less the effective degrees of freedom, which are the sum of `hatvalues()`.
#'
#' @param object An `sgp_fit`.
#' @param complete Logical: whether to keep aliased coefficients, as `NA`.
#' @param type String: `"response"` or `"working"` for the response minus the fitted value; `"pearson"` or `"deviance"`
#'   for that times the root of the row's weight. Under a link they are as in [residuals.glm()]. `"quantile"` is each
#'   row's place in its leave-one-out distribution, as a normal quantile. Those are standard normal if the model holds,
#'   under any family; for a count they are randomised, by the `seed` of [sgp_control()].
#' @param REML Logical or `NULL`: whether to give the restricted likelihood, at the fit's own parameters. `NULL` follows
#'   `reml` of [sgp_fit()].
#' @param use.fallback Logical, as in [nobs()]. A fit never needs it.
#' @param ... Not used; any argument here brings a warning that names it.
#' @param exclude,re.form Character vector of terms to leave out, and formula or `NA` for the group terms to keep; see
#'   [population].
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
  warn_of_dots(..., .caller = "coef()")
  beta <- joined_values(lapply(read_components(object, "object"), `[[`, "coefficients"))
  beta[complete | !is.na(beta)]
}

#' @rdname accessors
#' @importFrom stats vcov
#' @export
vcov.sgp_fit <- function(object, complete = TRUE, ...) {
  warn_of_dots(..., .caller = "vcov()")
  beta <- coef.sgp_fit(object)
  blocks <- lapply(read_components(object, "object"), `[[`, "vcov")
  block <- rep(seq_along(blocks), vapply(blocks, nrow, 0L))
  covariance <- matrix(0, length(beta), length(beta), dimnames = list(names(beta), names(beta)))
  covariance[outer(block, block, `==`)] <- unlist(blocks)
  kept <- complete | !is.na(beta)
  covariance[kept, kept, drop = FALSE]
}

#' @rdname accessors
#' @importFrom stats sigma
#' @export
sigma.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "sigma()")
  read_model(object, "object")$sigma
}

#' @rdname accessors
#' @importFrom stats nobs
#' @export
nobs.sgp_fit <- function(object, use.fallback = FALSE, ...) { # nolint: object_name_linter.
  warn_of_dots(..., .caller = "nobs()")
  n <- read_model(object, "object")$nobs
  if (n <= .Machine$integer.max) as.integer(n) else n
}

#' @rdname accessors
#' @importFrom stats logLik
#' @export
logLik.sgp_fit <- function(object, REML = NULL, ...) { # nolint: object_name_linter.
  warn_of_dots(..., .caller = "logLik()")
  object <- read_model(object, "object")
  if (is_joint(object)) return(joint_loglik(object, lapply(fit_components(object), logLik.sgp_fit, REML)))
  reml <- if (is.null(REML)) object$reml else check_flag(REML, "REML")
  value <- -object$loglik - reml_shift(object$basis, object$reml)
  value <- convert_reml(list(value = value, sums = object$sums), object$model, object$reml, reml, object$control)$value
  rank <- length(object$basis$kept)
  structure(if (reml == object$reml) object$loglik else -(value + reml_shift(object$basis, reml)),
    nall = nobs(object), nobs = nobs(object) - reml * rank, df = rank + sum(!object$parameters$fixed),
    class = "logLik"
  )
}

# From that of `each` component. Where their probabilities are made to add up to 1, the coefficients of one follow from
# the others'.
joint_loglik <- function(fit, each) {
  redundant <- if (fit_record(fit)$is_product) 0L else length(fit$components[[1L]]$basis$kept)
  loglik <- replace(each[[1L]], 1L, sum(unlist(each)) + fit$nobs * fit$observation$row_gain)
  structure(loglik, df = sum(vapply(each, attr, 0, "df")) - redundant)
}

#' @rdname accessors
#' @importFrom stats fitted
#' @export
fitted.sgp_fit <- function(object, ..., exclude = NULL, re.form = NULL) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  check_no_newdata(...names(), "fitted()")
  warn_of_dots(..., .caller = "fitted()")
  check_has_rows(object, "fitted()")
  predict.sgp_fit(object, exclude = exclude, re.form = re.form)
}

#' @rdname accessors
#' @importFrom stats residuals
#' @export
residuals.sgp_fit <- function(object, type = c("response", "working", "pearson", "deviance", "quantile"), ...,
                              exclude = NULL, re.form = NULL) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  type <- check_choice(type, "type", c("response", "working", "pearson", "deviance", "quantile"))
  check_no_newdata(...names(), "residuals()")
  warn_of_dots(..., .caller = "residuals()")
  check_has_rows(object, "residuals()")
  pad_training_rows(training_residuals(object, type, left_out_terms(object, exclude, re.form)), object)
}

#' @rdname accessors
#' @importFrom stats deviance
#' @export
deviance.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "deviance()")
  sum(residuals.sgp_fit(object, "deviance")^2, na.rm = TRUE)
}

#' @rdname accessors
#' @importFrom stats df.residual
#' @export
df.residual.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "df.residual()")
  nobs(object) - sum(stats::hatvalues(object))
}

#' @rdname accessors
#' @importFrom stats family
#' @export
family.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "family()")
  family_object(fit_family(read_model(object, "object")))
}

check_no_newdata <- function(given, caller) {
  if ("newdata" %in% given) {
    sgp_abort(caller, " describes the training rows, but was given `newdata`. Use predict() for other rows.")
  }
}

#' The formula, terms and data of a fit
#'
#' A fit has two formulas: the response with the kernel's inputs, and the basis. `formula()` and `terms()` give either,
#' with `.` written out. `model.frame()` has the terms of both, and `model.matrix()` is the basis matrix \eqn{H}, whose
#' columns match [coef()]. [weights()] gives the weights of the rows, or `NULL`.
#'
#' Rows of weight 0 are not part of a fit, and so are in none of these.
#'
#' @param x,formula,object An `sgp_fit`.
#' @param basis Logical: whether to give the basis in place of the response and the kernel's inputs.
#' @param data Data frame of other rows to use, or `NULL` for the training rows. Incomplete rows are left out.
#' @param ... Not used.
#' @return A formula, a `terms` object, a data frame and a numeric matrix, as the methods for [lm()].
#' @examples
#' fit <- sgp_fit(log(Volume) ~ Height, trees, basis = ~ log(Girth))
#' formula(fit)
#' formula(fit, basis = TRUE)
#' head(model.frame(fit))
#' head(model.matrix(fit))
#' @name model-parts
NULL

#' @rdname model-parts
#' @importFrom stats formula
#' @export
formula.sgp_fit <- function(x, basis = FALSE, ...) {
  warn_of_dots(..., .caller = "formula()")
  read_model(x, "x")$design[[if (check_flag(basis, "basis")) "basis" else "formula"]]
}

#' @rdname model-parts
#' @importFrom stats terms
#' @export
terms.sgp_fit <- function(x, basis = FALSE, ...) {
  warn_of_dots(..., .caller = "terms()")
  read_model(x, "x")$design[[if (check_flag(basis, "basis")) "basis_terms" else "terms"]]
}

#' @rdname model-parts
#' @importFrom stats model.frame
#' @export
model.frame.sgp_fit <- function(formula, data = NULL, ...) {
  warn_of_dots(..., .caller = "model.frame()")
  formula <- read_model(formula, "formula")
  design <- formula$design
  if (is.null(data)) check_has_rows(formula, "model.frame()")
  rows <- data %||% formula$data
  if (!is.data.frame(rows)) rows <- as_new_data(design, rows, names(design$sources), "data")
  columns <- new_columns(design, rows, names(design$sources), "data")

  # model.response() and model.offset() find their columns by position in the terms.
  labels <- vapply(design$parts, `[[`, "", "label")
  names <- union(vapply(all_variables(design$terms), expression_label, ""), labels)
  parts <- stats::setNames(design$parts[match(names, labels)], names)
  values <- lapply(parts, part_value, columns, nrow(rows), "data")
  if (is.null(data)) values[["(weights)"]] <- given_weights(formula)
  frame <- new_frame(values, row_labels(rows))
  frame <- take_rows(frame, which(stats::complete.cases(frame)))
  structure(frame, terms = design$terms, na.action = if (is.null(data)) formula$na.action)
}

#' @rdname model-parts
#' @importFrom stats model.matrix
#' @export
model.matrix.sgp_fit <- function(object, data = NULL, ...) {
  warn_of_dots(..., .caller = "model.matrix()")
  object <- read_model(object, "object")
  if (is.null(data)) check_has_rows(object, "model.matrix()")
  rows <- design_rows(object$design, data %||% object$data, what = "data", noise = FALSE)
  rownames(rows$h) <- rows$names[rows$complete]
  rows$h
}
