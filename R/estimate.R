#' Estimate a parameter from a start, or within bounds
#'
#' One rule holds for every kernel parameter and for `sigma`: `NULL` is estimated, a number is used as given, and
#' `sgp_estimate()` is estimated from the start and within the bounds that it gives. All are in the data's own units.
#'
#' Without bounds, a length scale stays within \eqn{10^{-6}} to \eqn{10^4} standard deviations of its input (less, when
#' the values come in tight clusters). The rest go by the spread of the response about its least-squares trend, and
#' stop where rounding error would swamp the likelihood:
#'
#' | Method | Least `sigma` | Greatest `sd` |
#' |---|---|---|
#' | `"fic"`, `"sr"`, `"pp"`, `"vfe"` | \eqn{10^{-3}} | \eqn{10^2} |
#' | `"vecchia"` | \eqn{10^{-4}} | \eqn{10^3} |
#' | `"exact"`, `"sd"` | \eqn{10^{-5}} | \eqn{10^3} |
#'
#' When every estimated parameter has a start, the optimiser runs from there on all rows and tries no other start.
#'
#' @param start,lower,upper Positive numbers, or `NULL` to take them from the data. For length scales, one number or a
#'   numeric vector with one for each input.
#' @return A list of class `sgp_estimate`.
#' @examples
#' kernel <- kernel_se(lengthscale = sgp_estimate(10, upper = 20))
#' fit <- sgp_fit(dist ~ speed, cars, kernel = kernel, sigma = sgp_estimate(lower = 16))
#' sgp_parameters(fit)
#' @export
sgp_estimate <- function(start = NULL, lower = NULL, upper = NULL) {
  if (!is.null(start)) start <- check_positive(start, "start")
  if (!is.null(lower)) lower <- check_positive(lower, "lower", zero = TRUE)
  if (!is.null(upper)) upper <- check_positive(upper, "upper", infinite = TRUE)
  structure(list(start = start, lower = lower, upper = upper), class = "sgp_estimate")
}

check_positive <- function(x, name, zero = FALSE, infinite = FALSE) {
  if (!is.numeric(x) || !length(x) || !isTRUE(all((x > 0 | zero & x == 0) & (x < Inf | infinite)))) {
    sgp_abort(
      "`", name, "` must be ", if (zero) "zero or ", "positive", if (!infinite) " and finite",
      ", not ", describe(x), "."
    )
  }
  stats::setNames(as.double(x), names(x))
}

check_parameter <- function(x, name, scalar = TRUE, zero = FALSE) {
  if (is.null(x)) return(NULL)
  if (!inherits(x, "sgp_estimate")) x <- check_positive(x, name, zero)
  longest <- if (is.list(x)) max(lengths(x)) else length(x)
  if (scalar && longest > 1L) sgp_abort("`", name, "` takes one value, but ", longest, " were given.")
  x
}

is_estimated <- function(parameter) !is.numeric(parameter)

# One row of the parameter table for each of `inputs`, or a single row. `value` is NA until the data give a start.
parameter_rows <- function(parameter, kind, inputs = NA_character_, label = kind) {
  spread <- function(values) values_by_input(values, label, inputs)
  fixed <- !is_estimated(parameter)
  rows <- list(
    kind = rep(kind, length(inputs)), input = inputs, fixed = rep(fixed, length(inputs)),
    value = spread(if (fixed) parameter else parameter$start),
    lower = spread(if (!fixed) parameter$lower), upper = spread(if (!fixed) parameter$upper)
  )
  if (any(rows$lower > rows$upper | rows$value < rows$lower | rows$value > rows$upper, na.rm = TRUE)) {
    sgp_abort("`", label, "` needs lower <= start <= upper in sgp_estimate(). Change the start or the bounds.")
  }
  rows
}

values_by_input <- function(values, label, inputs) {
  if (is.null(values)) return(rep(NA_real_, length(inputs)))
  serves_all <- length(values) == 1L && (is.null(names(values)) || length(inputs) == 1L)
  if (serves_all) return(rep(unname(values), length(inputs)))
  if (length(values) != length(inputs)) {
    sgp_abort(
      "`", label, "` needs one unnamed value, or one for each of the kernel's ", length(inputs), " inputs (",
      enumerate(inputs), "), but it has ", length(values), "."
    )
  }
  if (is.null(names(values))) return(values)
  if (!setequal(names(values), inputs)) {
    sgp_abort(
      "The names of `", label, "` must be the kernel's inputs (", enumerate(inputs), "), not ",
      enumerate(names(values)), "."
    )
  }
  unname(values[inputs])
}
