# The pages that ?sgp_fit points to for its details.

#' How a fit reads its data
#'
#' @description
#' Inputs may be numbers, factors, text, logicals, dates, times, matrices or places. New data is matched to them by
#' name, and never looked up in the workspace. Starts, bounds and the prior scale with the data, so units do not matter.
#' Inputs interact by themselves, and a term such as `a:b` belongs in `basis`.
#'
#' @section Categories:
#' Factors, text and logicals are categories, matched by label. As an input, an ordered factor is its rank, unless its
#' labels are numbered out of that order, as the subjects of `ChickWeight` are. Text that looks like numbers or dates is
#' refused unless the formula says `factor(x)`; so are empty labels and labels that differ only by spaces. A level that
#' the fit has not seen is predicted as unlike all others: with a warning in an input, and silently in a group. In
#' `basis` it is an error.
#'
#' @section Dates, units and places:
#' A `Date` counts in days, and a `POSIXct` or a lubridate period in seconds. Times without a zone keep the one in force
#' at the fit, and new values of a `units` column are converted to the fit's units. For longitude and latitude, and for
#' sf points, see [sgp_sphere()].
#'
#' @section Missing values:
#' Rows with a missing value in any column that the model uses are dropped, as in [lm()], and so are rows of weight 0.
#'
#' `na.action = na.pass` keeps the rows whose kernel inputs are missing, in the fit and in its predictions. A missing
#' category is then a level, `<NA>`. A missing number `u` is put at its median, and the kernel gets one more input,
#' `is.na(u)`, so the fit can learn what a missing value says. Terms of `basis` and `sigma` in those variables are
#' filled in likewise. Rows without a response, a weight, a group or an offset are still dropped.
#'
#' @section Terms that learn from the data:
#' `poly()`, knots and levels are settled on the rows that are kept. Summaries inside a term, such as the mean in
#' `I(u - mean(u))`, are frozen at the fit. A term that cannot be frozen, such as `rank(u)`, is refused. Helpers and
#' constants that a formula names are copied into the fit.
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
#' @seealso [sgp_fit()], [formula_terms]
#' @name fit_data
NULL

#' Noise and weights
#'
#' @description
#' `sigma` is the standard deviation of the noise, as in [lm()], and a row of weight \eqn{w} has the variance
#' \eqn{\sigma^2 / w}. For known standard errors, give `sigma = 1, weights = 1 / se^2`. Under one of the [families],
#' weights are as in [glm()].
#'
#' `sigma = 0` passes through the data, under the methods `"exact"`, `"sd"` and `"vecchia"`. A repeated row then counts
#' once.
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
#' @seealso [sgp_fit()]
#' @examplesIf requireNamespace("MASS", quietly = TRUE)
#' fit <- sgp_fit(accel ~ times, MASS::mcycle, sigma = "varying")
#' predict(fit, data.frame(times = c(5, 30)), type = "sigma")
#' @name fit_noise
NULL

#' How the parameters and the default kernel are chosen
#'
#' @description
#' The model is \eqn{y = H \beta + f(x) + noise}, where \eqn{H} is the `basis` and \eqn{f} is a Gaussian process with
#' mean zero. The kernel's parameters say how far \eqn{f} strays and how quickly it changes. They are estimated with the
#' noise, by the likelihood. The result does not depend on the order of the rows or of the terms, and does not use R's
#' random numbers. A fit's `convergence` element records how the search ended.
#'
#' @section The prior:
#' Maximum likelihood with a length scale for each input overfits small tables. So `prior = "weak"` holds the length
#' scales, the amplitudes and the noise to sizes that suit the spread of the data, and takes the inputs to be alike
#' until the data says otherwise. Predictions, intervals, draws, [coef()] and [vcov()] are then averages over the
#' plausible parameters, unless the data sets those so well that this would not show. [sgp_parameters()] and [sigma()]
#' give the most probable ones, and [logLik()] is the likelihood there, without the prior.
#'
#' `prior = "none"` is maximum likelihood with the result taken as known, as in MATLAB's `fitrgp`, GPML and nlme. With
#' `reml = TRUE` it allows for having estimated \eqn{\beta}. The weak prior always does, so under it `reml` changes only
#' [logLik()].
#'
#' @section The default kernel:
#' With `kernel` left out, the fit starts from a [kernel_matern()] and tries the extensions below. It keeps one that
#' makes the data more probable, judged on other rows where there are enough, and [print()] says what it kept. On large
#' data, one that slows the fit must gain more. A kernel that you give is never extended.
#'
#' | Extension | Where it is tried |
#' |---|---|
#' | One or two cycles, whose shape may drift | Along a date or time, the only number, or an input in even steps |
#' | What lasts over time, such as each station's level | Beside a cycle, in the other inputs |
#' | A trend | In a series, where it stays unless the data speaks against it |
#' | A curve for each input, in place of the Matern or beside it | Where a sum of curves comes near the response |
#' | A linear part, which carries on far from the data | With three or more inputs |
#' | A rotation | With two or three numeric inputs |
#' | Warped inputs | Always. Values such as 0.1, 0.3, 1, 3, 10 are warped unless the data speaks against it. |
#' | Many scales, as a [kernel_rq()], or a second Matern | With up to a dozen numeric inputs |
#'
#' A cycle's period is shown as fixed if it is a whole number of steps, or if a long series has set it beforehand.
#'
#' Among hundreds of inputs, only those that stand out get a length scale of their own; the rest share a `pooled` term,
#' or are left out. Where there is no noise, the smoothness goes no higher than 7/2, because the intervals of a smoother
#' kernel are then too narrow.
#'
#' @seealso [sgp_fit()], [kernels], [sgp_estimate()], [sgp_restart()], `vignette("mathematics")`
#' @name fit_estimation
NULL

#' Exact and approximate methods
#'
#' @description
#' The exact model takes time in proportion to the cube of the number of rows. `method = "auto"` uses it on small data,
#' and otherwise the most accurate approximation; [print()] says which. Name a method to reproduce another program's
#' results, or to trade accuracy for a smaller fit.
#'
#' @section What "auto" chooses:
#' A formula of only groups and areas is `"additive"`; see the next section. Any other is `"exact"` for up to a few
#' thousand distinct rows of inputs, unless `inducing` or `neighbors` is given.
#' Beyond that it is `"vecchia"`. That conditions blocks of nearby rows on their neighbours, and takes as many inducing
#' points as clearly raise the likelihood or change \eqn{\beta}: few on a dense map, and hundreds in many dimensions.
#' Rows with equal
#' inputs are pooled, which is exact, and so are rows that are too close to tell apart beside their noise. Where
#' neighbours alone would predict clearly worse than the exact model and the rows are not too many, the fit keeps the
#' exact model's mean, and under the weak prior its estimate of the overall scale too.
#'
#' The search for the parameters starts on a sample of the data, and always ends on all of it. For rows that do not fit
#' in memory, see [sgp_shards()].
#'
#' @section Sums of terms:
#' One set of neighbours cannot serve terms that see different inputs. So under `"auto"` and `"vecchia"`, each term of a
#' sum gets coefficients of its own where it can, whether it was written in the formula or in `kernel`:
#'
#' | Term | Coefficients |
#' |---|---|
#' | groups, areas, [kernel_linear()] | the effects and slopes themselves, which is exact |
#' | a curve in one number, or a cycle of a given period | those of a spline, with knots as close as the data needs |
#' | one that sees few distinct points, such as stations | its values there, which is exact |
#'
#' Neighbours serve the terms that are left. If those are all `by` a factor with small levels, each level is one block,
#' which is exact. If none is left, the method is called `"additive"`. Its time is in proportion to the rows, it takes
#' any number of levels, and it gives the same fit from shards. Beside neighbours, a few thousand levels are exact, and
#' a group with more brings a warning unless each level is at one place.
#'
#' The other sparse methods give `kernel` to their inducing points, and treat the formula's groups and `s()` terms as
#' above.
#'
#' @section The methods:
#' Names may be in any letter case. `inducing` is the number `m` of inducing points, or an [sgp_inducing()]. `neighbors`
#' is `k`: by default 30, and at most 1,000. With none, `"vecchia"` is `"fic"`.
#'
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
#' @seealso [sgp_fit()], `vignette("methods")`
#' @examples
#' sgp_fit(mag ~ lat + long + depth, quakes, method = "fic", inducing = 50)
#' @name fit_methods
NULL
