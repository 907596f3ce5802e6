#' Families for presences, counts, amounts and outliers
#'
#' @description
#' With a `family`, the response of [sgp_fit()] depends on the process through a link, as in [glm()]:
#' \deqn{g(E[y]) = offset + h' \beta + f(x).}
#'
#' | `family` | Response | Variance at the mean \eqn{\mu} | `weights` are |
#' |---|---|---|---|
#' | `binomial()`, `binomial("probit")`, `binomial("cloglog")` | two classes | \eqn{\mu (1 - \mu)} | trials |
#' | `poisson()` | counts | \eqn{\mu} | copies of a row |
#' | `family_negbin()` | counts that vary more | \eqn{\mu + \mu^2 / size} | copies of a row |
#' | `Gamma("log")` | positive amounts | `dispersion` times \eqn{\mu^2} | precisions |
#' | `family_tweedie()` | amounts, with zeros | `dispersion` times \eqn{\mu} to the `power` | precisions |
#' | `family_student()` | any numbers, with outliers | \eqn{\sigma^2 df / (df - 2)} | precisions |
#'
#' A binomial response is 0 and 1, logical, a factor whose second level is the success, `cbind(successes, failures)`, or
#' a proportion with its trials as `weights`. Student's t has the identity link, and takes its scale from the `sigma`
#' argument of [sgp_fit()]. The other families have the log link.
#'
#' @details
#' The fit is by expectation propagation, which gives the link a normal posterior and uses no random numbers. It works
#' with every kernel, with every method but `"vfe"`, and from shards. \eqn{\beta} maximises the likelihood, as in
#' [glm()], unless `reml = TRUE` integrates it out. Avoid that for presences with many coefficients, where it inflates
#' the kernel's `sd`.
#'
#' Where a coefficient of `basis` would be infinite, as for a level with only zeros, a weak normal prior on the rows
#' concerned keeps it finite, and counts in [logLik()]. Other fits have no prior on \eqn{\beta}.
#'
#' [predict.sgp_fit()] gives the mean of the response, or the link with `type = "link"`. Coefficients, terms and the
#' kernel's `sd` are on the scale of the link.
#'
#' @param size Positive number, [sgp_estimate()], or `NULL` to estimate it. A large size is the Poisson.
#' @param power Number between 1 and 2, [sgp_estimate()], or `NULL` to estimate it.
#' @param dispersion Positive number, [sgp_estimate()], or `NULL` to estimate it.
#' @param df Positive number of degrees of freedom, [sgp_estimate()], or `NULL` to estimate it at 2 or more. A large
#'   one is Gaussian.
#' @return An object of class `family`, for the `family` argument of [sgp_fit()].
#' @examples
#' # A probability
#' fit <- sgp_fit(am ~ wt, mtcars, family = binomial())
#' predict(fit, data.frame(wt = 2:4), interval = "confidence")
#'
#' # Counts that vary more than the Poisson allows
#' years <- data.frame(year = 1860:1959, count = as.numeric(discoveries))
#' fit <- sgp_fit(count ~ year, years, family = family_negbin())
#' sgp_parameters(fit)
#' predict(fit, data.frame(year = c(1885, 1950)), interval = "prediction")
#' @name families
NULL

#' @rdname families
#' @export
family_negbin <- function(size = NULL) new_family("negbin", size = check_parameter(size, "size"))

#' @rdname families
#' @export
family_tweedie <- function(power = NULL, dispersion = NULL) {
  power <- check_parameter(power, "power")
  if (any(unlist(power) <= 1 | unlist(power) >= 2)) {
    sgp_abort(
      "`power` must be above 1 and below 2, not ", describe(unname(unlist(power))),
      ". Use poisson() for a power of 1, and Gamma(\"log\") for 2."
    )
  }
  new_family("tweedie", power = power, dispersion = check_parameter(dispersion, "dispersion"))
}

#' @rdname families
#' @export
family_student <- function(df = NULL) new_family("student", df = check_parameter(df, "df"))

new_family <- function(name, ...) {
  family_object(list(name = name, link = family_records[[name]]$links[1L], given = list(...)))
}

# Inside the package a family is plain data: its `name` in family_records, its `link`, and the parameters `given`.
gaussian_family <- list(name = "gaussian", link = "identity", given = list())

is_gaussian <- function(family) family$name == "gaussian"

family_record <- function(family) family_records[[family$name]]

# Whether equal responses are to be expected.
has_ties <- function(family) family_record(family)$is_discrete || family$name == "tweedie"

family_label <- function(family) paste0(family_record(family)$label, " (", family$link, " link)")

family_object <- function(family) {
  if (family$name %in% c("gaussian", "binomial", "poisson", "Gamma")) {
    object <- do.call(getExportedValue("stats", family$name), list(link = family$link))
    return(if (length(family$given)) replace(object, "given", list(family$given)) else object)
  }
  link <- stats::make.link(family$link)[c("linkfun", "linkinv", "mu.eta")]
  structure(c(list(family = family$name, link = family$link, given = family$given), link), class = "family")
}

# From an object, a function or a name, as in glm().
check_family <- function(family) {
  if (is_string(family) && !is.na(family)) {
    name <- names(family_records)[match(tolower(sub("^family_", "", family)), tolower(names(family_records)))]
    if (is.na(name)) abort_unknown_family(family)
    family <- switch(name, negbin = family_negbin, tweedie = family_tweedie, student = family_student,
      getExportedValue("stats", name)
    )
  }
  if (is.function(family)) family <- tryCatch(family(), error = function(e) family)
  if (!inherits(family, "family") || !is_string(family$family)) {
    sgp_abort("`family` must be a family such as binomial(), or its name, not ", describe(family), ". See ?families.")
  }
  record <- family_records[[family$family]] %||% abort_unknown_family(family$family)
  if (!isTRUE(family$link %in% record$links)) {
    sgp_abort(
      "`family` has the ", family$link, " link, but ", family$family, " is fitted only with ",
      enumerate(record$links, "\""), ". Use ", family$family, "(\"", record$links[1L], "\")."
    )
  }
  list(name = family$family, link = family$link, given = family[["given"]] %||% list())
}

abort_unknown_family <- function(name) {
  advice <- if (grepl("quasipoisson|negative|^nb", name, ignore.case = TRUE)) {
    "For counts that vary more than the Poisson allows, use family_negbin()."
  } else {
    "Use gaussian(), binomial(), poisson(), Gamma(\"log\"), family_negbin(), family_tweedie() or family_student()."
  }
  sgp_abort("`family` is ", describe(name), ", which sgp_fit() does not fit. ", advice)
}

# The `y` and `weights` of a design's rows as the likelihood takes them: for the binomial, proportions and trials.
# `label` names the response in errors.
family_response <- function(family, y, weights, label, classes = NULL) {
  weights <- rep_len(as.double(weights %||% 1), NROW(y))
  refuse <- function(bad, cause, advice, values = y) {
    if (!any(bad, na.rm = TRUE)) return(invisible())
    sgp_abort(
      "`", label, "` has ", cause, " (", format(values[which(bad)[1L]], digits = 10), "), which the ",
      family_record(family)$label, " family cannot give. ", advice
    )
  }
  if (length(classes) > 2L) {
    sgp_abort(
      "`", label, "` has ", length(classes), " classes (", enumerate(classes, "\""), "), but the binomial family ",
      "takes two. Merge some, or fit each class against the rest."
    )
  }
  family_record(family)$response(y, weights, refuse)
}

# A response that never leaves one end of its range has an infinite link.
check_response_varies <- function(family, y, label, classes = NULL) {
  side <- boundary_side(family, y)
  if (any(side != side[1L]) || side[1L] == 0) return(invisible())
  if (family$name != "binomial") sgp_abort("`", label, "` is 0 in every row. A fit needs some positive values.")
  sgp_abort(
    "`", label, "` has only one class (", describe(classes[y[1L] + 1] %||% y[1L]), ") in the rows that are fitted. ",
    "A fit needs both."
  )
}

# -1 or 1 where y is the least or the greatest that the family can give, and otherwise 0.
boundary_side <- function(family, y) {
  support <- family_record(family)$support
  (y == support[2L]) - (y == support[1L])
}

# Under each row's normal `link` (a list of mean and variance): the `log_mass` of p(y | link), its `slope` in the
# normal's mean, the tilted `mean`, the `precision` that the row adds, and the `gradient` in the family's parameters.
tilted_moments <- function(family, values, y, weights, link, control) {
  record <- family_record(family)
  likelihood <- if (length(record$links) > 1L) family$link else tolower(family$name)
  size <- length(link$mean)
  core_tilted(
    likelihood, values[record$parameter_names], rep_len(as.double(y), size), rep_len(as.double(weights), size),
    link$mean, link$variance, thread_count(control)
  )
}
