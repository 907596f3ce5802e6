#' Plot a fit
#'
#' `plot()` draws with base graphics. `ggplot2::autoplot()` returns the same picture as a ggplot.
#'
#' @section Types:
#' | `type` | Shows | Panels, for `which` |
#' |---|---|---|
#' | `"curve"` | the mean along one variable, its bands, the data, and the inducing points as ticks | |
#' | `"effects"` | such a curve for each variable, by default the nine most important | the variables |
#' | `"smooths"` | each `s()` term of the formula, centred: a curve, a surface or a map of areas | the terms |
#' | `"terms"` | the trend and each summand of the kernel along one variable | the terms |
#' | `"map"` | the mean over two variables, and its standard error | `"mean"`, `"se"` |
#' | `"importance"` | the shares of [sgp_importance()] | |
#' | `"warp"` | how the kernel has stretched each warped input | the inputs |
#' | `"loo"` | diagnostics from [sgp_loo()] | `"observed"`, `"qq"`, `"calibration"` |
#' | `"residuals"` | leave-one-out residuals against each variable | the variables |
#' | `"residual_map"` | the same residuals over two variables | |
#' | `"variogram"` | how the data, and those residuals, differ with distance | `"data"`, `"residuals"` |
#'
#' `"auto"` is the smooths if the formula has `s()` terms. Otherwise it is a curve for one input, a map for two
#' continuous ones, and effects for the rest. A place (see [sgp_sphere()]) gives a map whatever else the model holds,
#' and so do two inputs that are named as coordinates, such as `x` and `y`, `east` and `north`, or `lon` and `lat`.
#'
#' @section Groups and links:
#' Curves and maps are of the [population], without group terms, unless `inputs` or `at` names the group. A lone curve
#' has a thin line for each subject, and is the default for a model of one variable and its groups.
#'
#' Under a link, curves and maps are on its scale, with tick marks in the response's units. Points are then means over
#' bins, and a bin whose responses are all 0 is at the edge. The returned data frames, and whatever you add to the plot,
#' are on the link's scale too. `scale = "response"` draws the mean response instead.
#'
#' Curves and maps of a hurdle fit are of its mean, on a log scale, and those of a multinomial fit are of each class's
#' probability. Their other plots have panels for each component. For one component alone, plot its [sgp_component()].
#'
#' @section Smooths:
#' Each term is drawn on the scale of the link, less its average over the rows, and against its variables as written:
#' `s(log(x))` against `log(x)`. The kernel on the bare inputs has a panel too, if it has at most two. A cycle is drawn
#' for one period. A term `by` a factor has a panel for each level, or one with the curves of many levels, not centred.
#' A term `by` a number is that number's coefficient, and is centred only if `basis` holds its average.
#'
#' Areas are a map if the fit's data were sf polygons. To draw areas that have no row, or after a fit to a plain data
#' frame, give the polygons with their labels as `data`.
#'
#' @section Curves:
#' A curve is the mean prediction when every row is given that value of the variable, so it averages over the other
#' variables as they occur in the data. Hold some of them with `at`: where inputs interact, the curve then has another
#' shape. With several variables the points are partial residuals, which are the curve plus each row's residual.
#'
#' The dark band is the confidence interval of the curve. Where nothing is averaged, a light band is the prediction
#' interval of a new observation, of median weight if the fit is weighted.
#'
#' An input that is collinear with others cannot change alone. Its curve takes their values from the rows that are near
#' each step, so that it shows only what could occur.
#'
#' Plots are over the variables of the data, so a model in `log(x)` is drawn against `x`; add `log = "x"` to stretch
#' the axis. A page of several curves shares one vertical scale, and cuts a thin tail that would take up most of an
#' axis. Name that variable alone in `inputs` to see all of it.
#'
#' @section Maps:
#' Give a grid of cells as `data`, and the map has those cells only, each with its own covariates. New places that are
#' not on a grid are drawn as dots, if the fit has covariates. Otherwise the map is a rectangle, with any other variable
#' at its median or commonest value, or as `at` says. On the map of the standard error, dots are rows and crosses are
#' inducing points.
#'
#' @section Residuals:
#' Residuals are those of `rstandard()`, which are standard normal if the model holds. Against a variable, their local
#' mean and band should follow the dashed lines. A band that widens is noise that varies: see [fit_noise].
#'
#' The variogram of the data less its trend should follow the model's, which is computed for the same pairs of rows.
#' Pairs at one place have a point of their own, at distance 0. If that is well below the points next to it, rows at
#' one place share something that the model may lack, such as `(1 | station)`. The variogram of the residuals should be
#' near 1, or somewhat above at the shortest distances. Distance is over `inputs`, in their own units or in km.
#'
#' For two classes, `"calibration"` is the share of successes against the predicted probability.
#'
#' @details
#' A plot of one panel leaves [par()] alone, so it takes its place in `mfrow` and can be added to. A plot of several
#' fills the page and then restores [par()]. A fit that holds no rows takes its ranges from `data`, or else from its
#' inducing points.
#'
#' @param x,object An `sgp_fit`.
#' @param type String: `"auto"` or one of the types below.
#' @param inputs Character vector: the variables to plot along. Those of the `basis` count too.
#' @param at Named list: a value at which to hold each of some other variables.
#' @param data Data frame of rows to draw, and to take ranges from, in place of the training rows; or a map's grid.
#' @param which Character or integer vector: the panels to draw.
#' @param level Number between 0 and 1: the coverage of the bands.
#' @param resolution Whole number of steps along an axis. `NULL` takes enough for the plot.
#' @param max_points Whole number: the most rows to draw, as a fixed sample that leaves R's random numbers untouched.
#' @param xlim,ylim Two numbers, dates or times. The fit is computed over these limits, so wide ones extrapolate.
#' @param ... For `plot()`, graphical arguments such as `main`, `xlab`, `log` and `las`. `col`, `lwd` and `lty` style
#'   the curve, and `pch` and `cex` the points; on a map `col` is the palette. For `autoplot()`, must be empty.
#' @param scale String or `NULL`: under a link, `"link"`, which is the default, or `"response"`.
#' @param exclude,re.form Character vector of terms to leave out, and formula, `NA` or `NULL` for the group terms to
#'   keep; see [population].
#' @return `plot()` invisibly returns a list with the data frames behind each panel. `autoplot()` returns a ggplot.
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars)
#' plot(fit, xlim = c(0, 35), main = "Stopping distance")
#' plot(fit, type = "loo")
#'
#' ozone <- sgp_fit(log(Ozone) ~ Solar.R + Wind + Temp, airquality)
#' plot(ozone)
#' plot(ozone, type = "importance")
#' plot(ozone, type = "residuals")
#' plot(ozone, inputs = c("Wind", "Temp"), at = list(Solar.R = 250), resolution = 40)
#' @examplesIf requireNamespace("ggplot2", quietly = TRUE)
#' ggplot2::autoplot(fit) + ggplot2::theme_minimal()
#' @order 1
#' @export
plot.sgp_fit <- function(x, type = "auto", inputs = NULL, at = NULL, data = NULL, which = NULL, level = 0.95,
                         resolution = NULL, max_points = 2000, xlim = NULL, ylim = NULL, ..., scale = NULL,
                         exclude = NULL, re.form = NA) { # nolint: object_name_linter.
  x <- read_model(x, "x")
  view <- c(list(), scale = scale, mget(c("exclude", "re.form")[c(!missing(exclude), !missing(re.form))]))
  # A log axis is for the response itself.
  if (has_link(x) && is.null(scale) && any(grepl("y", list(...)[["log"]])) && type %in% c("auto", "curve", "effects")) {
    view$scale <- "response"
  }
  figure <- plot_figure(x, type, inputs, at, data, which, level, resolution, max_points, xlim, ylim, view)
  draw_figure(figure, list(...))
  invisible(figure$panels)
}
