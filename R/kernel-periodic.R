#' @rdname kernels
#' @export
kernel_periodic <- function(period = NULL, lengthscale = NULL, sd = NULL, inputs = NULL, by = NULL) {
  new_kernel("periodic", list(period = period, lengthscale = lengthscale, sd = sd), inputs, by)
}

periodic_record <- function() {
  new_leaf_record("periodic", bind_periodic,
    reach = function(leaf, theta, spread) {
      pmin(theta[leaf$parameters$lengthscale], 1) * theta[leaf$parameters$period] / (2 * pi)
    },
    takes = "numeric", distances = "period"
  )
}

bind_periodic <- function(spec, inputs, data, size) {
  scales <- lengthscale_columns(spec, inputs, data)
  unit <- shared_spread(scales$columns, data)
  tables <- list(
    period = new_parameters(in_input_units(spec, "period", scales, data), "period", 1e-7 * unit, 1e3 * unit,
      role = "period", unit = unit, start = unit, prior_sd = 5, spacing = shared_spacing(scales$columns, data)
    ),
    lengthscale = new_parameters(spec$parameters$lengthscale, "lengthscale", 1e-2, 1e3),
    sd = amplitude_parameters(spec, data, size)
  )
  list(tables = tables, lengthscale_index = scales$index, fields = list(fixed_period = tables$period$fixed))
}
