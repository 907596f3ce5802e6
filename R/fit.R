#' Fit a Gaussian process regression
#'
#' @description
#' Fits a function of any shape to the inputs in `formula`, and says how sure it is at every point. Use it as you would
#' [lm()]. No column needs scaling, there is nothing to tune, and large data gets a fast method by itself.
#'
#' | To fit | Write |
#' |---|---|
#' | any function of `a` and `b`, interactions included | `sgp_fit(y ~ a + b, d)` |
#' | that, and ordinary coefficients to test | `sgp_fit(y ~ a + b, d, basis = ~ arm + log(dose))` |
#' | a sum of curves, as in mgcv | `sgp_fit(y ~ s(a) + s(b), d)` |
#' | subjects or sites, as in lme4 | `sgp_fit(y ~ s(time) + (1 \| id), d, basis = ~ arm)` |
#' | counts or classes, as in [glm()] | `sgp_fit(n ~ x + y + offset(log(area)), d, family = poisson())` |
#'
#' Then use [summary()][summary.sgp_fit], [plot()][plot.sgp_fit] and [predict()][predict.sgp_fit], and check the fit
#' with [sgp_score()].
#'
#' @param formula Formula, `response ~ inputs`, with `.`, transformations and `offset()` as in [lm()]. Inputs may be
#'   [numbers, categories, dates or places][fit_data]. [formula_terms] describes `s()` and `(1 | g)`.
#' @param data Data frame or list, or an [sgp_shards()] for rows that do not fit in memory.
#' @param basis One-sided formula: the linear part, which has coefficients and tests as in [lm()]. In it `.` stands for
#'   the inputs. Or a string: `"none"`, `"constant"`, `"linear"` or `"quadratic"`.
#' @param kernel One of the [kernels], which says what kind of function to expect, or `NULL` to
#'   [let the data choose][fit_estimation].
#' @param method String: `"auto"`, `"exact"` or one of the [approximations][fit_methods].
#' @param inducing,neighbors Whole numbers that size an [approximation][fit_methods], or `NULL` for its defaults.
#'   `inducing` may also be an [sgp_inducing()].
#' @param sigma The standard deviation of the noise: `NULL` to estimate it, a number, or an [sgp_estimate()]. `0`
#'   interpolates. A one-sided formula or `"varying"` lets it [differ between rows][fit_noise].
#' @param weights Numeric vector, looked up in `data`, as in [lm()] and [glm()].
#' @param subset Logical or integer vector, looked up in `data`: the rows to use.
#' @param na.action Function or its name, as in [lm()]. `na.pass` keeps rows whose inputs are missing.
#' @param reml Logical: whether the likelihood is the restricted one.
#' @param control A list from [sgp_control()].
#' @param ... Must be empty, so that a misspelt argument is an error.
#' @param family A family object, function or name: `gaussian()` or one of the other [families]. A
#'   `survival::Surv()` response is censored, and needs none.
#' @param prior String: `"weak"`, which [allows for the uncertainty of the parameters][fit_estimation], or `"none"` for
#'   maximum likelihood.
#' @param x,y In place of `formula` and `data`, by name or as the first two arguments: a matrix, vector or data frame of
#'   inputs, and a response vector.
#' @return A list of class `sgp_fit`, which can be saved with [saveRDS()]. Errors inherit from `sgp_error` and warnings
#'   from `sgp_warning`.
#' @seealso `vignette("sparsegp")` to get started. [accessors] lists `coef()`, `residuals()` and the like.
#' @examples
#' ozone <- sgp_fit(log(Ozone) ~ Wind + Temp, airquality, basis = ~ log(Solar.R))
#' summary(ozone)
#' predict(ozone, data.frame(Wind = 10, Temp = 80, Solar.R = 200), interval = "prediction")
#'
#' # A curve of growth, and an effect for each chick
#' growth <- sgp_fit(log(weight) ~ s(Time) + (1 | Chick), ChickWeight, basis = ~Diet)
#' anova(growth)
#' plot(growth, inputs = "Time")
#' @export
sgp_fit <- function(formula, data = NULL, basis = ~1, kernel = NULL, method = "auto", inducing = NULL,
                    neighbors = NULL, sigma = NULL, weights = NULL, subset = NULL,
                    na.action = NULL, # nolint: object_name_linter.
                    reml = FALSE, control = sgp_control(), ..., family = stats::gaussian(), prior = "weak",
                    x = NULL, y = NULL) {
  check_no_extras(...length(), ...names(), names(formals(sgp_fit)), "sgp_fit()")
  spec <- list(
    kernel = check_by_component(kernel, function(kernel) if (!is.null(kernel)) check_kernel(kernel)),
    method = check_by_component(method, check_method), inducing = check_by_component(inducing, as_inducing),
    neighbors = if (!is.null(neighbors)) check_count(neighbors, "neighbors", 0, most_neighbors),
    sigma = check_sigma(sigma), family = check_family(family), prior = check_choice(prior, "prior", c("weak", "none")),
    reml = check_flag(reml, "reml"), control = check_control(control)
  )
  check_observation(spec$family, spec$sigma)
  given <- formula_and_data(if (!missing(formula)) formula, data, x, y)
  recipe <- list(
    formula = given$formula, basis = basis, weights = substitute(weights), subset = substitute(subset),
    na_action = na.action, env = parent.frame()
  )
  call <- light_call(direct_call(match.call(), environment()))
  if (is_shards(given$data)) {
    fit_shards(given$data, recipe, spec, call)
  } else {
    fit_each_component(training_rows(recipe, given$data, spec), spec, call, fit_rows)
  }
}

formula_and_data <- function(formula, data, x, y) {
  if (inherits(formula, "formula") && is.null(x) && is.null(y)) return(list(formula = formula, data = data))
  given <- Filter(Negate(is.null), list(x, formula, data, y))
  if (length(given) != 2L || any(vapply(given, inherits, NA, "formula")) || is_string(given[[1L]])) {
    sgp_abort(
      "`formula` must be a formula, followed by `data` as in sgp_fit(y ~ x, data); or else give inputs `x` and a ",
      "response `y`. For a formula held as text, use as.formula()."
    )
  }
  design_xy(given[[1L]], given[[2L]])
}

# Through lapply() or a wrapper's dots the call reads FUN(X[[i]], ..1), which means nothing once they have returned.
# `frame` is that of sgp_fit().
direct_call <- function(call, frame) {
  is_mapped <- !is.language(call[[1L]]) || !"sgp_fit" %in% all.names(call[[1L]])
  if (is_mapped) call[[1L]] <- quote(sgp_fit)
  for (name in names(call)[-1L]) {
    written <- do.call(substitute, list(as.name(name), frame))
    is_element <- is_mapped && call_name(written) %in% c("[", "[[") && !name %in% c("weights", "subset")
    call[name] <- list(if (is_element) frame[[name]] else written)
  }
  call
}

# do.call() puts values in the call. Data is replaced by a name, and a formula loses its environment.
light_call <- function(call) {
  lighten <- function(value, name) {
    if (is.call(value)) return(as.call(lapply(as.list(unclass(value)), function(part) part)))
    is_small <- is.name(value) || is.null(value) || is.atomic(value) && length(value) <= 10L ||
      inherits(value, c("sgp_kernel", "sgp_control", "sgp_estimate", "family"))
    if (is_small) value else placeholder(name)
  }
  arguments <- as.list(call)[-1L]
  as.call(c(call[[1L]], Map(lighten, arguments, names(arguments))))
}
