#' Test the terms of the basis
#'
#' @description
#' `anova()` of one fit and `drop1()` give a Wald test for each term of `basis`. With \eqn{b} the term's coefficients
#' and \eqn{V} their block of [vcov()], the statistic \eqn{b' V^{-1} b} is referred to a chi-squared distribution. It
#' allows for the correlation that the process puts between rows, and nothing is refitted.
#'
#' @details
#' The order of the terms does not matter. `anova()` tests each term after all others except the interactions that
#' contain it, which are type II tests. `drop1()` gives the same tests for the terms that no interaction contains.
#'
#' To test a kernel input, or for a likelihood ratio test, compare two fits with [anova.sgp_fit()].
#'
#' @param object An `sgp_fit`.
#' @param scope One-sided formula or character vector: the terms of `basis` to test.
#' @param test String: `"Chisq"`, the only test.
#' @param ... Not used.
#' @return A data frame of class `anova` with a row for each term: `Df`, `Chisq` and `Pr(>Chisq)`.
#' @examples
#' fit <- sgp_fit(Ozone ~ Temp, airquality, basis = ~ poly(Wind, 2) + factor(Month))
#' drop1(fit)
#' @importFrom stats drop1
#' @export
drop1.sgp_fit <- function(object, scope, test = "Chisq", ...) {
  warn_of_dots(..., .caller = "drop1()")
  fit <- read_model(object, "object")
  check_choice(test, "test", "chisq")
  terms <- fit$design$basis_terms
  if (missing(scope)) scope <- stats::drop.scope(terms)
  if (inherits(scope, "formula")) scope <- labels(stats::terms(stats::update(fit$design$basis, scope)))
  unknown <- setdiff(scope, labels(terms))
  if (length(unknown)) {
    sgp_abort(
      enumerate(unknown), " is in `scope`, but is not a term of `basis`. Choose from ", enumerate(labels(terms)),
      ", or compare two fits with anova()."
    )
  }
  basis_tests(fit, scope)
}

# The tests of the terms in `scope`, in each component.
basis_tests <- function(fit, scope = labels(fit$design$basis_terms)) {
  each <- lapply(fit_components(fit), function(component) wald_tests(component)[scope, ])
  heading <- c("Wald tests of the basis's terms (type II)\n", paste("Response:", fit$design$response))
  structure(do.call(rbind, unname(each)),
    row.names = component_labels(each, row.names), heading = heading, class = c("anova", "data.frame")
  )
}

wald_tests <- function(fit) {
  terms <- fit$design$basis_terms
  estimable <- !is.na(fit$coefficients)
  term_of <- column_terms(fit$design)[estimable]
  beta <- fit$coefficients[estimable]
  covariance <- fit$vcov[estimable, estimable, drop = FALSE]
  # As correlations, so that the columns' units do not affect the solve.
  wald <- function(chosen) {
    at <- term_of %in% chosen
    if (!any(at)) return(0)
    z <- beta[at] / sqrt(diag(covariance)[at])
    sum(z * solve(stats::cov2cor(covariance[at, at, drop = FALSE]), z, tol = 0))
  }
  has_variable <- attr(terms, "factors") > 0
  statistic <- vapply(seq_along(labels(terms)), function(term) {
    containing <- which(colSums(has_variable >= has_variable[, term]) == nrow(has_variable))
    max(wald(containing) - wald(setdiff(containing, term)), 0)
  }, 0)
  df <- tabulate(term_of, length(statistic))
  statistic[df == 0L] <- NA
  data.frame(
    Df = df, Chisq = statistic, `Pr(>Chisq)` = stats::pchisq(statistic, df, lower.tail = FALSE),
    row.names = labels(terms), check.names = FALSE
  )
}

# For each column of the basis, the position of its term; 0 for the intercept.
column_terms <- function(design) {
  parts <- design$parts[design$roles == "basis"]
  attr(model_matrix(design$layout, parts, rep(list(integer()), length(parts)), 0L), "assign")
}
