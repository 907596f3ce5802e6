#' @rdname kernels
#' @export
kernel_linear <- function(lengthscale = NULL, ard = TRUE, inputs = NULL, by = NULL) {
  new_kernel("linear", list(lengthscale = lengthscale), inputs, by, check_flag(ard, "ard"))
}

linear_record <- function() {
  new_leaf_record("linear", bind_linear,
    lengthscale = function(leaf, theta, spread) 10 * spread[leaf$inputs], takes = "numeric", amplitude = "lengthscale",
    variance = function(leaf, model, spread) sum((spread[leaf$inputs] / model$theta[leaf$parameters$lengthscale])^2),
    given_size = function(spec, inputs, data) {
      if (is_estimated(spec$parameters$lengthscale)) return(NULL)
      scales <- lengthscale_columns(spec, inputs, data)
      given <- values_by_input(spec$parameters$lengthscale, "lengthscale", scales$input)
      sqrt(sum((data$spread[inputs] / given[scales$index])^2))
    }
  )
}

# Its length scales are the reciprocals of the slopes' standard deviations, and so count as amplitudes.
bind_linear <- function(spec, inputs, data, size) {
  scales <- lengthscale_columns(spec, inputs, data)
  unit <- shared_spread(scales$columns, data) * sqrt(length(inputs)) / size
  table <- new_parameters(spec$parameters$lengthscale, "lengthscale", 1e-4 * unit, 1e5 * unit,
    name = scales$name, role = "amplitude", unit = unit, start = unit, power = -as.double(spec$carries),
    prior_mean = -0.3, prior_sd = 1.2, inputs = scales$input,
    inert = vapply(scales$columns, function(columns) all(data$constant[columns]), NA)
  )
  list(tables = list(lengthscale = table), lengthscale_index = scales$index)
}
