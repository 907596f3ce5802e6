#' Families for presences, counts, amounts, shares, ranks and censored values
#'
#' @description
#' With a `family`, the response of [sgp_fit()] depends on the process through a link, as in [glm()]:
#' \deqn{g(E[y]) = offset + h' \beta + f(x).}
#' Coefficients, terms and the kernel's `sd` are on the scale of the link. Every family works with every kernel and
#' term, with every method but `"vfe"`, and from shards.
#'
#' | Response | `family` | Link | Variance at the mean \eqn{\mu} | `weights` are |
#' |---|---|---|---|---|
#' | Two classes, or successes in trials | `binomial()` | logit, probit, cloglog | \eqn{\mu (1 - \mu)} | trials |
#' | Counts | `poisson()` | log | \eqn{\mu} | frequencies |
#' | Counts that vary more | `family_negbin()` | log | \eqn{\mu + \mu^2 / size} | frequencies |
#' | Positive amounts | `Gamma("log")` | log | `dispersion` times \eqn{\mu^2} | precisions |
#' | Amounts with zeros | `family_tweedie()` | log | `dispersion` times \eqn{\mu^{power}} | precisions |
#' | Shares from 0 to 1 | `family_beta()` | logit | \eqn{\mu (1 - \mu) / (1 + precision)} | frequencies |
#' | Ordered classes | `family_ordinal()` | logit, probit | | frequencies |
#' | Numbers with outliers | `family_student()` | identity | \eqn{\sigma^2 df / (df - 2)} | precisions |
#' | Censored numbers, as `Surv()` | `gaussian()` | identity | \eqn{\sigma^2} | precisions |
#'
#' For zeros that have a cause of their own, see [family_hurdle()]. For classes without an order, see
#' [family_multinomial()].
#'
#' @section Predictions:
#' [predict.sgp_fit()] gives the mean of the response, averaged over what is uncertain in the link and in the
#' parameters. So fitted values add up to about the observed total, which the inverse link of `type = "link"` does not.
#' Under the log link, that average would grow without bound far from the data, so the link's variance counts only up to
#' a limit. [sgp_average()] gives totals and means with the intervals of the fit's own draws.
#'
#' For a rate, put `offset(log(exposure))` in the formula. A new row with no exposure is predicted as 0.
#'
#' @section Two classes:
#' The response is 0 and 1, logical, a factor whose second level is the success, `cbind(successes, failures)`, or a
#' proportion with its trials as `weights`. A proportion that was rounded for print is read as the nearest count.
#'
#' @section Shares:
#' `family_beta()` is for shares that are not counts of trials, such as plant cover. A beta distribution has no exact 0
#' or 1, so those are read as rounded: in shares recorded to 0.01, a 0 is below 0.005 and a 1 is above 0.995. In shares
#' that were not rounded, a 0 or 1 is under half as far from its end as the nearest other share.
#'
#' @section Ordered classes:
#' `family_ordinal()` takes a factor whose levels are in order, and fits the model of `MASS::polr()`:
#' \deqn{P(y \le k) = F(c_k - link),}
#' with \eqn{F} the logistic or the normal distribution. A positive coefficient moves rows toward the later classes.
#' The intercept takes the place of one cutpoint \eqn{c_k}: the one that splits the rows most evenly is 0. The
#' parameters are the `width` of each inner class, and [summary()] shows the cutpoints. Less the intercept, they are
#' the `zeta` of `polr()`. A level that no row has is left out.
#'
#' [predict.sgp_fit()] gives each class's probability, or with `type = "class"` the most probable. Where one number is
#' needed, as in residuals, prediction intervals and `type = "mean"`, the classes count as 1, 2, 3 and so on.
#'
#' @section Censored values:
#' A `survival::Surv()` response needs no `family`. It is a value with Gaussian noise that is known only to lie below a
#' limit (`type = "left"`, as under a limit of detection), above one (the default, as for a time not yet reached) or
#' between two (`type = "interval2"`). This is the model of `survreg(dist = "gaussian")`; for its `"lognormal"`, fit
#' `Surv(log(time), status)`. Predictions and draws are of the value before censoring. In residuals, and in `rmse` and
#' `mae`, a censored row counts as its expected value within its limits, so compare such fits by `log_score`.
#'
#' Student's t and censored values take their scale from the `sigma` argument of [sgp_fit()], which may be a formula.
#'
#' @section How a family is fitted:
#' Expectation propagation gives the link a normal posterior; see `vignette("mathematics")`. \eqn{\beta} maximises the
#' likelihood, as in [glm()]. It is integrated out under `reml = TRUE`, and under the weak prior where it rests on few
#' groups. Avoid `reml` for classes with many coefficients, where it inflates the kernel's `sd`.
#'
#' Where a coefficient of `basis` would be infinite, as for a level with only zeros, a weak normal prior on the rows
#' concerned keeps it finite, and counts in [logLik()]. Other fits have no prior on \eqn{\beta}.
#'
#' @param size Positive number, [sgp_estimate()], or `NULL` to estimate it. A large size is the Poisson.
#' @param power Number between 1 and 2, [sgp_estimate()], or `NULL` to estimate it.
#' @param dispersion,precision Positive number, [sgp_estimate()], or `NULL` to estimate it.
#' @param df Positive number of degrees of freedom, [sgp_estimate()], or `NULL` to estimate it at 2 or more. A large
#'   one is Gaussian.
#' @param link String: `"logit"` or `"probit"`.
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
#'
#' # Ordered classes
#' fit <- sgp_fit(ordered(cyl) ~ mpg, mtcars, family = family_ordinal())
#' predict(fit, data.frame(mpg = c(15, 20, 25)))
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#'
#' # Readings under 15 are known only to be under it
#' fit <- sgp_fit(survival::Surv(log(pmax(Ozone, 15)), Ozone > 15, type = "left") ~ Temp, airquality)
#' exp(predict(fit, data.frame(Temp = c(60, 90)), interval = "confidence"))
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
#' of a row. For classes in order, see [family_ordinal()]. `family = "classes"` is
#' `binomial()` if there are two, and otherwise multinomial.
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
  classes = any_classes_record,
  truncated_poisson = function(family) truncated_record(family, poisson_record(family)),
  truncated_negbin = function(family) truncated_record(family, negbin_record(family))
)

# The families that a user can name.
family_constructors <- list(
  gaussian = function() stats::gaussian(), binomial = function() stats::binomial(),
  poisson = function() stats::poisson(), Gamma = function() stats::Gamma(), negbin = family_negbin,
  tweedie = family_tweedie, student = family_student, beta = family_beta, ordinal = family_ordinal,
  hurdle = family_hurdle, multinomial = family_multinomial, classes = function() new_family("classes")
)

gaussian_family <- list(name = "gaussian", link = "identity", given = list())

# A fit asks for its record thousands of times, so the last one of each name is kept.
latest_records <- new.env(parent = emptyenv())

family_record <- function(family) {
  latest <- latest_records[[family$name]]
  if (!identical(latest$family, family)) {
    latest <- list(family = family, record = family_records[[family$name]](family))
    latest_records[[family$name]] <- latest
  }
  latest$record
}

new_family <- function(name, ...) {
  family_object(list(name = name, link = family_record(list(name = name))$link, given = list(...)))
}

# Whether the response is the function plus normal noise as it stands, and so needs no sites.
is_gaussian <- function(family) family$name == "gaussian"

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
  precision <- weights * slope^2 / record$variance(link, values)
  list(residual = (y - record$mean(link, values)) / slope, precision = precision)
}
