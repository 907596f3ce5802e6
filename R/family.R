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

#' @rdname families
#' @export
family_beta <- function(precision = NULL) new_family("beta", precision = check_parameter(precision, "precision"))

#' @rdname families
#' @export
family_ordinal <- function(link = c("logit", "probit")) {
  family_object(list(name = "ordinal", link = check_choice(link, "link", names(ordinal_noise)), given = list()))
}

#' Hurdles, and three or more classes
#'
#' @description
#' These families of [sgp_fit()] have several latent functions, called components. Each has its own kernel parameters
#' and coefficients, and chooses its own method and extensions.
#'
#' `family_hurdle()` is for amounts or counts with many zeros, and is the delta model of fisheries. Its component
#' `"presence"` is a binomial fit of `y > 0`, and `"positive"` is a fit of the rows above zero. The mean response is the
#' product of the two.
#'
#' `family_multinomial()` is for classes that have no order. Each class has a component, which is a binomial fit of it
#' against the rest. A row's log odds then all move by the amount that makes its probabilities add up to 1.
#'
#' @section Results:
#' Predictions of the response, draws, averages, scores, residuals and [logLik()] are those of the whole model. Results
#' on the scale of a link are given for each component:
#'
#' | Result | For each component |
#' |---|---|
#' | [coef()], [vcov()], [confint()], [sgp_parameters()], [drop1()] | names such as `"presence:(Intercept)"` |
#' | [predict()] with `type` `"link"`, `"terms"` or `"gradient"` | columns |
#' | [sgp_importance()], [sgp_average()] of the link or a slope, `broom::tidy()` | rows, with a column `component` |
#' | [simulate()] with `latent = TRUE`, [ranef()], [VarCorr()] | an element of a list |
#'
#' [sgp_component()] takes one out as an ordinary fit. To set them apart in [sgp_fit()], give `kernel`, `method` or
#' `inducing` as a list with an element for each, by name.
#'
#' @section The hurdle:
#' An `offset()` belongs to the positive part, so the mean of an amount is in proportion to the exposure. If more
#' exposure also makes a zero less likely, as it does for counts, use `link = "cloglog"`: both parts then take the
#' offset. Both parts take `weights`, each as its own family does.
#'
#' Counts above zero are truncated, and their link is the log of the mean before truncation. A level of `basis` that has
#' only zeros gets no coefficient in the positive part, and is predicted there as an average row.
#'
#' @section Classes:
#' [predict()] gives a column of probabilities for each class, or the likeliest with `type = "class"`. The order of the
#' classes does not matter. A coefficient is an effect on the log odds of its class against all others, not against a
#' baseline class. The components are fitted apart, so [vcov()] has no covariances between them. `weights` count copies
#' of a row. For classes in order, see [family_ordinal()].
#'
#' @param positive Family of the values above zero: `Gamma("log")`, `poisson()` or [family_negbin()].
#' @param link String: the link of the chance of a value above zero.
#' @return An object of class `family`, for the `family` argument of [sgp_fit()].
#' @seealso [families], and `vignette("species")` for a survey index.
#' @examples
#' years <- data.frame(year = 1860:1959, count = as.numeric(discoveries))
#' fit <- sgp_fit(count ~ year, years, family = family_hurdle(poisson()))
#' predict(fit, data.frame(year = c(1885, 1950)), interval = "confidence")
#' predict(fit, data.frame(year = c(1885, 1950)), type = "link")
#'
#' fit <- sgp_fit(Species ~ Sepal.Length, iris, family = family_multinomial())
#' predict(fit, data.frame(Sepal.Length = 5:7))
#' @importFrom stats Gamma
#' @export
family_hurdle <- function(positive = Gamma("log"), link = c("logit", "probit", "cloglog")) {
  positive <- check_family(positive)
  if (!positive$name %in% names(positive_families)) {
    sgp_abort(
      "`positive` is the ", family_record(positive)$label, " family, but the values above a hurdle must be amounts or ",
      "counts. Use Gamma(\"log\"), poisson() or family_negbin()."
    )
  }
  link <- check_choice(link, "link", c("logit", "probit", "cloglog"))
  family_object(list(name = "hurdle", link = link, given = list(positive = positive)))
}

#' @rdname family_hurdle
#' @export
family_multinomial <- function() new_family("multinomial")

# Inside the package a family is plain data: its `name` here, its `link`, the parameters `given`, and whatever its
# record has settled on the training rows. These functions give its record (see R/family-record.R).
family_records <- list(
  gaussian = gaussian_record, binomial = binomial_record, poisson = poisson_record, negbin = negbin_record,
  Gamma = gamma_record, tweedie = tweedie_record, student = student_record, beta = beta_record,
  ordinal = ordinal_record, censored = censored_record, hurdle = hurdle_record, multinomial = multinomial_record,
  truncated_poisson = function(family) truncated_record(family, poisson_record(family)),
  truncated_negbin = function(family) truncated_record(family, negbin_record(family))
)

# The families that a user can name.
family_constructors <- list(
  gaussian = function() stats::gaussian(), binomial = function() stats::binomial(),
  poisson = function() stats::poisson(), Gamma = function() stats::Gamma(), negbin = family_negbin,
  tweedie = family_tweedie, student = family_student, beta = family_beta, ordinal = family_ordinal,
  hurdle = family_hurdle, multinomial = family_multinomial
)

gaussian_family <- list(name = "gaussian", link = "identity", given = list())

# The commonest record is made once.
plain_gaussian_record <- gaussian_record(gaussian_family)

family_record <- function(family) if (is_gaussian(family)) plain_gaussian_record else family_records[[family$name]](family)

new_family <- function(name, ...) {
  family_object(list(name = name, link = family_record(list(name = name))$link, given = list(...)))
}

# Whether the response is the function plus normal noise as it stands, and so needs no sites.
is_gaussian <- function(family) family$name == "gaussian"

# Whether equal responses are to be expected.
has_ties <- function(family) family_record(family)$has_ties

family_label <- function(family) paste0(family_record(family)$label, " (", family$link, " link)")

# As glm() has them.
family_object <- function(family) {
  name <- family_record(family)$stats_name
  if (!is.null(name)) {
    object <- do.call(getExportedValue("stats", name), list(link = family$link))
    return(if (length(family$given)) replace(object, "given", list(family$given)) else object)
  }
  link <- stats::make.link(family$link)[c("linkfun", "linkinv", "mu.eta")]
  structure(c(list(family = family$name, link = family$link, given = family$given), link), class = "family")
}

# From an object, a function or a name, as in glm().
check_family <- function(family) {
  if (is_string(family) && !is.na(family)) {
    known <- match(tolower(sub("^family_", "", family)), tolower(names(family_constructors)))
    family <- if (is.na(known)) abort_unknown_family(family) else family_constructors[[known]]
  }
  if (is.function(family)) family <- tryCatch(family(), error = function(e) family)
  if (!inherits(family, "family") || !is_string(family$family)) {
    sgp_abort("`family` must be a family such as binomial(), or its name, not ", describe(family), ". See ?families.")
  }
  if (!family$family %in% names(family_constructors)) abort_unknown_family(family$family)
  links <- family_record(list(name = family$family))$links
  if (!isTRUE(family$link %in% links)) {
    sgp_abort(
      "`family` has the ", family$link, " link, but ", family$family, " is fitted only with ",
      enumerate(links, "\""), ". Use ", family$family, "(\"", links[1L], "\")."
    )
  }
  list(name = family$family, link = family$link, given = family[["given"]] %||% list())
}

# What to use for the families of other packages, by a pattern of their names.
family_advice <- c(
  "delta|^zi|zero|truncated" = "For zeros and the values above them, use family_hurdle().",
  "multinom|categorical" = "For three or more classes, use family_multinomial().",
  "quasipoisson|negative|^nb" = "For counts that vary more than the Poisson allows, use family_negbin().",
  "quasibinomial|beta" = "For shares between 0 and 1, use family_beta().",
  "ordered|cumulative|ocat" = "For ordered classes, use family_ordinal().",
  "cnorm|censor|tobit|cox" = "For censored values, give a survival::Surv() response and drop `family`.",
  "^" = "Use gaussian(), binomial(), poisson(), Gamma(\"log\"), or one of those in ?families."
)

abort_unknown_family <- function(name) {
  advice <- family_advice[vapply(names(family_advice), grepl, NA, name, ignore.case = TRUE)]
  sgp_abort("`family` is ", describe(name), ", which sgp_fit() does not fit. ", advice[[1L]])
}

# The family with what it takes from a design's training rows, such as its classes.
settled_family <- function(family, train) family_record(family)$settle(train$y, train$weights %||% 1, train$design)

# The `y` and `weights` of a design's rows as the likelihood takes them: for the binomial, proportions and trials.
# `label` names the response in errors.
family_response <- function(family, y, weights, label) {
  record <- family_record(family)
  refuse <- function(bad, cause, advice, values = y) {
    if (!any(bad, na.rm = TRUE)) return(invisible())
    sgp_abort(
      "`", label, "` has ", cause, " (", format(values[which(bad)[1L]], digits = 10), "), which the ", record$label,
      " family cannot give. ", advice
    )
  }
  record$response(y, rep_len(as.double(weights %||% 1), NROW(y)), refuse)
}

# A design's response in the family's terms, for showing and not for fitting: nothing is refused, and a row without
# trials is NA.
plain_response <- function(family, y) {
  response <- family_record(family)$response(y, rep(1, NROW(y)), function(...) NULL)
  replace(response$y, response$weights == 0, NA)
}

# A response that never leaves one end of its range has an infinite link.
check_response_varies <- function(family, y, label, classes = NULL) {
  record <- family_record(family)
  side <- record$side(y)
  if (all(side == side[1L]) && side[1L] != 0) sgp_abort("`", label, "` ", record$if_one_sided(y, classes))
}

# Under each row's normal `link` (a list of mean and variance): the `log_mass` of p(y | link), its `slope` in the
# normal's mean, the tilted `mean`, the `precision` that the row adds, and the `gradient` in the family's parameters.
tilted_moments <- function(family, values, y, weights, link, control, for_sites = FALSE) {
  record <- family_record(family)
  likelihood <- c(if (for_sites) record$site_likelihood, record$likelihood)[1L]
  size <- length(link$mean)
  core_tilted(
    likelihood, c(values[record$parameter_names], record$constants),
    if (is.matrix(y)) y else rep_len(as.double(y), size), rep_len(as.double(weights), size), link$mean, link$variance,
    thread_count(control)
  )
}

# Twice the log likelihood that each y loses at this `mean`, against a mean of y itself.
unit_deviance <- function(family, values, y, mean, control) {
  record <- family_record(family)
  if (!is.null(record$deviance)) return(record$deviance(y, mean, values))
  at <- function(mean) {
    tilted_moments(family, values, y, 1, list(mean = record$link_at(mean, values), variance = 0 * y), control)$log_mass
  }
  # At either end of the range, the likelihood can come as near to 1 as is wished.
  is_inside <- record$side(y) == 0
  2 * (is_inside * at(ifelse(is_inside, y, mean)) - at(mean))
}

# The `residual` and `precision` that glm() would work with at this link.
working_response <- function(family, values, y, weights, link) {
  record <- family_record(family)
  slope <- record$slope(link, values)
  list(residual = (y - record$mean(link, values)) / slope, precision = weights * slope^2 / record$variance(link, values))
}
