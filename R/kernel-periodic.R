#' @rdname kernels
#' @export
kernel_periodic <- function(period = NULL, lengthscale = NULL, sd = NULL, inputs = NULL, by = NULL) {
  new_kernel("periodic", list(period = period, lengthscale = lengthscale, sd = sd), inputs, by)
}

periodic_record <- function() {
  new_leaf_record("periodic", bind_periodic,
    lengthscale = function(leaf, theta, spread) {
      pmin(theta[leaf$parameters$lengthscale], 1) * theta[leaf$parameters$period] / (2 * pi)
    },
    takes = "numeric", distances = "period"
  )
}

bind_periodic <- function(spec, inputs, data, size) {
  scales <- lengthscale_columns(spec, inputs, data)
  unit <- shared_spread(scales$columns, data)
  check_period_in_steps(spec, scales, data)
  tables <- list(
    period = new_parameters(in_input_units(spec, "period", scales, data), "period", 1e-7 * unit, 1e3 * unit,
      role = "period", unit = unit, start = unit, prior_sd = 5, spacing = shared_spacing(scales$columns, data)
    ),
    lengthscale = new_parameters(spec$parameters$lengthscale, "lengthscale", 1e-2, 1e3),
    sd = amplitude_parameters(spec, data, size)
  )
  list(tables = tables, lengthscale_index = scales$index, fields = list(fixed_period = tables$period$fixed))
}

# A plain period counts in days or seconds, but is easily meant in rows: 12 for monthly dates, or 24 for hourly times.
# That is refused where so many steps make a day, a week or a year, or where even steps could not show the period.
# A `part` of the default kernel has measured its period, which is therefore in the right unit.
check_period_in_steps <- function(spec, scales, data) {
  period <- spec$parameters$period
  column <- unlist(scales$columns)
  is_plain <- is_number(period) && is.null(spec$measures$period) && is.null(spec$part)
  if (!is_plain || length(column) != 1L) return(invisible())
  unit <- column_units(data$design)[column]
  gaps <- if (unit %in% c("days", "seconds")) diff(sort(unique(data$x[, column])))
  if (length(gaps) < 3L) return(invisible())
  step <- stats::median(gaps)
  is_even <- mean(abs(gaps / step - round(gaps / step)) < 0.11 & gaps > step / 2) > 0.9
  in_days <- period * step * seconds_in[[unit]] / seconds_in[["days"]]
  is_calendar <- step > 1.5 && any(abs(in_days / c(1, 7, 365.25) - 1) < 0.025)
  if (is_even && (is_calendar || step > 1.5 && period <= step)) {
    sgp_abort(
      "`period` is ", period, ", which means ", period, " ", unit, ", but `", data$columns$name[column], "` moves in ",
      "steps of ", format(step, digits = 3L), " ", unit, ". Give it with its unit: ", period, " such steps are ",
      "as.difftime(", if (abs(in_days / 365.25 - 1) < 0.025) 365.25 else format(in_days, digits = 4L),
      ", units = \"days\")."
    )
  }
}
