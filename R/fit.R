#' Fit a Gaussian process regression
#'
#' Fits \eqn{y = H \beta + f(x) + noise}, where \eqn{f} is a zero-mean Gaussian process over the formula's inputs and
#' \eqn{H} is the `basis`. The kernel's parameters and the noise are estimated, and predictions allow for what the data
#' leaves open of them. Starts, bounds and the prior scale with the data, so no column needs scaling.
#'
#' @section The prior:
#' Maximum likelihood with a length scale for each input overfits small tables. So `prior = "weak"` holds the length
#' scales, the amplitudes and the noise to sizes that suit the spread of the data, and takes the inputs to be alike
#' until the data says otherwise. Means, standard errors, intervals, draws, [coef()], [vcov()], [sigma()] and
#' leave-one-out results are then averages over the plausible parameters. Where the data sets the parameters so well
#' that this would not show, the most probable ones are used alone. [sgp_parameters()] gives those, and [logLik()] is
#' the likelihood there, without the prior. The averaging is reproducible, and does not use R's random numbers.
#'
#' `prior = "none"` is maximum likelihood with the result taken as known, as in MATLAB's `fitrgp`, GPML and nlme.
#'
#' @section The default kernel:
#' With `kernel` left out, the fit is a [kernel_matern()] that then tries extensions: rotating two or three numeric
#' inputs, warping each numeric input, and then either many scales, as a [kernel_rq()], or a second Matern at another
#' scale. It keeps each only on clear evidence, and [print()] shows what it kept. A warp or a second Matern slows a
#' large fit, so from 10,000 rows it must improve the log score by 0.05. For a smaller gain, ask for it in `kernel`. A
#' kernel that you give is never extended.
#'
#' @section Errors of unequal size:
#' Errors are often larger at some inputs, or at larger predictions. With `kernel` and `sigma` left out, a Gaussian fit
#' looks for that in its leave-one-out residuals. On clear evidence it keeps a *local scale*, and [print()] says so.
#' That is a smooth function which multiplies both the standard error and the noise in every result. It never moves a
#' prediction, and it fades to 1 far from the data. [sigma()], [vcov()] and [logLik()] are those of the fit without it.
#' `sigma = "varying"` asks for a local scale in any other fit: with your own kernel, groups or [family_student()].
#'
#' `sigma = ~ formula` is instead a linear model for the log of the noise's standard deviation, on any columns of
#' `data`: `sigma = ~ instrument` gives each instrument its own. It is estimated with the kernel, so noisy rows count
#' for less, and [sigma()] is its geometric mean over the rows. Either way, `predict(type = "sigma")` gives each row's
#' noise. Both work under every method, and with `weights`.
#'
#' @section Rows that repeat:
#' A bootstrap resample or a bad join has copies of rows, which say nothing about the noise. They are known by equal
#' responses at equal measured inputs, far more often than the neighbouring rows make likely. Under the weak prior each
#' counts once, under every family, and [print()] says so. Replicates at the levels of a design all count. If they are
#' rounded until they agree, `sigma` is at least the error of that rounding.
#'
#' For classes and counts, a weight is the number of rows that a row stands for, as in a frequency table. But where the
#' inputs tell the rows apart, weights are taken as survey or class weights: only their ratios matter, and the largest
#' counts as one row. `prior = "none"` takes rows and weights as they are.
#'
#' @section Methods:
#' With \eqn{Q = K_{fu} K_{uu}^{-1} K_{uf}} the covariance that `m` inducing points explain, \eqn{\omega} the diagonal
#' of \eqn{K_{ff} - Q}, and \eqn{s} the noise variances:
#'
#' | `method` | Covariance of \eqn{y} | Time |
#' |---|---|---|
#' | `"exact"` | \eqn{K_{ff} + diag(s)} | \eqn{n^3} |
#' | `"sd"`, subset of data | `"exact"` on `m` of the rows | \eqn{m^3} |
#' | `"sr"`, subset of regressors | \eqn{Q + diag(s)} | \eqn{n m^2} |
#' | `"pp"` or `"dtc"`, projected process | as `"sr"`, and predictions add \eqn{\omega} | \eqn{n m^2} |
#' | `"vfe"`, Titsias's bound | as `"pp"`, and the log likelihood loses \eqn{\sum \omega_i / 2 s_i} | \eqn{n m^2} |
#' | `"fic"` or `"fitc"`, fully independent conditional | \eqn{Q + diag(s + \omega)} | \eqn{n m^2} |
#' | `"vecchia"` | `"fic"` that also keeps \eqn{K_{ff} - Q} between `k` neighbours | \eqn{n (m^2 + m k^2 + k^3)} |
#'
#' The variance of `"sr"` falls to zero far from the inducing points. That is its definition, and the reason that `"pp"`
#' and `"fic"` exist. Under `"fic"`, \eqn{\omega} can stand in for noise: its intervals hold, but its `sigma` may be far
#' below the real noise.
#'
#' @section What "auto" chooses:
#' `"exact"` for up to 2,000 distinct rows of inputs, unless `inducing` or `neighbors` is given, and otherwise
#' `"vecchia"`. That conditions blocks of nearby rows on their neighbours, and takes as many inducing points as clearly
#' raise the likelihood: none on a dense map, and a few hundred in many dimensions. Rows with equal inputs are pooled,
#' which is exact, and so are rows that are too close to tell apart beside their noise. Where neighbours alone would
#' predict clearly worse than the exact model and the rows are not too many, the fit keeps the exact model's mean,
#' and under the weak prior its estimate of the overall scale too.
#'
#' The search for the parameters starts on a sample of the data, and always ends on all of it. The order of the rows and
#' of the terms does not matter.
#'
#' @section Data:
#' Rows with a missing value in any column that the model uses, and rows of weight 0, are dropped before `poly()`, knots
#' and levels are settled. Summaries inside a term, such as the mean in `I(u - mean(u))`, are frozen at the fit; a term
#' that cannot be frozen, such as `rank(u)`, is refused. Helpers and constants that a formula names are copied into the
#' fit.
#'
#' `na.action = na.pass` keeps the rows whose kernel inputs are missing, in the fit and in its predictions. A missing
#' category is then a level, `<NA>`. A missing number `u` is put at its median, and the kernel gets one more input,
#' `is.na(u)`, so the fit can learn what a missing value says. Terms of `basis` and `sigma` in those variables are
#' filled in likewise. Rows without a response, a weight, a group or an offset are still dropped.
#'
#' Factors, text and logicals are categories, matched by label. As an input, an ordered factor is its rank, unless its
#' labels are numbered out of that order, as the subjects of `ChickWeight` are. Text that looks like numbers or dates is
#' refused unless the formula says `factor(x)`; so are empty labels and labels that differ only by spaces. A level that
#' the fit has not seen is predicted as unlike all others: with a warning in an input, and silently in a group. In
#' `basis` it is an error.
#'
#' A `Date` counts in days, and a `POSIXct` or a lubridate period in seconds. Times without a zone keep the one in force
#' at the fit, and new values of a `units` column are converted to the fit's units. For longitude and latitude, and for
#' sf points, see [sgp_sphere()].
#'
#' @param formula Formula, `response ~ kernel inputs`. `.`, `-`, transformations and `offset()` work as in [lm()].
#'   Inputs may be numeric, logical, factor, character, `Date`, `POSIXct` or matrix columns. Interactions belong in
#'   `basis`. `s(x)` adds a curve and `(1 | g)` a group effect; see [formula_terms].
#' @param data Data frame or list, or an [sgp_shards()] for rows that do not fit in memory.
#' @param basis One-sided formula for \eqn{H}, on any columns of `data`, in which `.` stands for the kernel inputs. Or a
#'   string: `"none"`, `"constant"`, `"linear"` or `"quadratic"` (squares, and no cross terms).
#' @param kernel An `sgp_kernel` (see [kernels]), or `NULL` for the default kernel.
#' @param method String, in any letter case: `"auto"` or one of the methods below.
#' @param inducing Whole number of inducing points, an [sgp_inducing()], or `NULL` for the method's default.
#' @param neighbors Whole number of neighbours for `"vecchia"`, at most 1,000, or `NULL` for 30. With 0 it is `"fic"`.
#' @param sigma The noise standard deviation: `NULL` to estimate it, a number, or an [sgp_estimate()]. `0` interpolates,
#'   under `"exact"`, `"sd"` and `"vecchia"`, and counts a repeated row once. A one-sided formula or `"varying"` lets it
#'   differ between rows.
#' @param weights Numeric vector, looked up in `data`: row i has noise variance `sigma^2 / weights[i]`. For known
#'   standard errors use `sigma = 1, weights = 1 / se^2`. Under a family they are as in [glm()].
#' @param subset Logical or integer vector, looked up in `data`: the rows to use.
#' @param na.action Function or its name, as in [lm()]. `na.pass` keeps rows whose inputs are missing.
#' @param reml Logical: whether the likelihood is the restricted one, which allows for having estimated \eqn{\beta}.
#'   The weak prior always allows for that, so under it this changes only [logLik()].
#' @param control A list from [sgp_control()].
#' @param family A family object, function or name, as in [glm()]: `gaussian()` or one of the [families], for presences,
#'   counts, amounts, shares, classes and outliers. A `survival::Surv()` response is censored, and needs none.
#' @param prior String: `"weak"` or `"none"`.
#' @param x,y In place of `formula` and `data`, by name or as the first two arguments: a numeric matrix, vector or data
#'   frame of inputs, and a numeric response vector. `basis` then uses the columns of `x`.
#' @param ... Must be empty, so that a misspelt argument is an error.
#' @return A list of class `sgp_fit`. It is plain R data, and can be saved with [saveRDS()]. Its `convergence` element
#'   records how the optimiser ended. Errors inherit from `sgp_error` and warnings from `sgp_warning`.
#' @seealso [predict.sgp_fit()], [summary.sgp_fit()], [sgp_parameters()], [sgp_update()], [sgp_restart()]
#' @examples
#' fit <- sgp_fit(mag ~ lat + long + depth, quakes,
#'   basis = ~ log(stations), method = "fic", inducing = 50
#' )
#' summary(fit)
#' predict(fit, head(quakes), interval = "prediction")
#'
#' sgp_fit(as.matrix(trees[c("Girth", "Height")]), trees$Volume, basis = "linear")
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
