# The parameter table: a list of vectors with an element for each parameter, the kernel's first.
#
#   name, block      a unique name, and "kernel", "noise" or "family"
#   kind             the argument that sets it, for the `leaf` of the kernel and the `input` that it belongs to, if any
#   role             how the search treats it: "lengthscale" (a distance in its input's units), "amplitude", "period",
#                    "sigma" or "shape"
#   link             "log", "logit" or "identity". Gradients, priors and the optimiser work on link(value / unit).
#   fixed, value     whether it is given; and the given value or start, or NA
#   unit, start      its natural size in this data, and where it starts unless `value` says otherwise
#   lower, upper     its bounds, and whether the user `bounded` it
#   power            multiplying each value by c^power multiplies the covariance by c^2
#   prior_mean, prior_sd   its normal prior on the link scale. A `penalized` parameter keeps it under prior = "none".
#   spacing, inert   for a length scale: the typical gap between its input's values, and whether that input is constant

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
  if (inherits(x, c("units", "difftime", "Period", "Duration"))) {
    sgp_abort("`", name, "` is of class ", class(x)[1L], ", but must be a plain number here, in the data's own units.")
  }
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

parameter_defaults <- list(
  name = NA_character_, block = "kernel", kind = NA_character_, leaf = NA_integer_, input = NA_character_,
  role = "shape", link = "log", fixed = FALSE, value = NA_real_, unit = 1, start = 1, lower = NA_real_,
  upper = NA_real_, bounded = FALSE, power = 0, prior_mean = 0, prior_sd = 1.5, penalized = FALSE, spacing = 0,
  inert = FALSE
)

# Rows of the table for what the user `given` as one argument: one for each of `inputs`, or a single one. `...` sets
# other columns. `least` and `most` are the default bounds, in the data's units.
new_parameters <- function(given, kind, least, most, ..., inputs = NA_character_) {
  by_input <- function(values) values_by_input(values, kind, inputs)
  fixed <- !is_estimated(given)
  table <- utils::modifyList(parameter_defaults, list(name = kind, kind = kind, input = inputs, fixed = fixed))
  table <- lapply(utils::modifyList(table, list(...)), rep_len, length(inputs))
  table$value <- by_input(if (fixed) given else given$start)
  lower <- by_input(if (!fixed) given$lower)
  upper <- by_input(if (!fixed) given$upper)
  if (any(lower > upper | table$value < lower | table$value > upper, na.rm = TRUE)) {
    sgp_abort("`", kind, "` needs lower <= start <= upper in sgp_estimate(). Change the start or the bounds.")
  }
  # What the user gives overrides the defaults, and 0 or Inf widens them.
  least <- pmin(least, table$value, upper / 10, na.rm = TRUE)
  most <- pmax(most, table$value, lower * 10, na.rm = TRUE)
  table$bounded <- !is.na(lower) | !is.na(upper)
  table$lower <- ifelse(is.na(lower), least, ifelse(lower > 0, lower, least / 1e3))
  table$upper <- ifelse(is.na(upper), most, ifelse(is.finite(upper), upper, most * 1e3))
  table
}

bind_parameters <- function(...) {
  tables <- Filter(length, list(...))
  if (length(tables)) do.call(Map, c(list(c), tables)) else lapply(parameter_defaults, `[`, 0L)
}

subset_parameters <- function(table, which) lapply(table, `[`, which)

# Puts the fixed values back, and the others within their bounds.
admissible <- function(values, table) {
  values <- pmin.int(pmax.int(values, table$lower), table$upper)
  values[table$fixed] <- table$value[table$fixed]
  values
}

to_link <- function(values, table) {
  point <- values / table$unit
  logged <- table$link == "log"
  point[logged] <- log(point[logged])
  shares <- table$link == "logit"
  point[shares] <- stats::qlogis(point[shares])
  point
}

from_link <- function(point, table) {
  logged <- table$link == "log"
  point[logged] <- exp(point[logged])
  shares <- table$link == "logit"
  point[shares] <- stats::plogis(point[shares])
  point * table$unit
}

# The derivative of from_link() where it gives `values`.
from_link_slope <- function(values, table) {
  ifelse(table$link == "log", values, ifelse(table$link == "logit", values * (1 - values), table$unit))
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
