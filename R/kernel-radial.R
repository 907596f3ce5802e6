# Kernels that are functions of the distance r. src/kernel/profiles.cpp has each one's formula.

#' @rdname kernels
#' @export
kernel_se <- function(lengthscale = NULL, sd = NULL, ard = TRUE, inputs = NULL, by = NULL, rotate = FALSE,
                      warp = FALSE) {
  new_radial_kernel("se", list(lengthscale = lengthscale, sd = sd), ard, inputs, by, rotate, warp)
}

se_record <- function() radial_record("squared exponential")

#' @rdname kernels
#' @export
kernel_matern <- function(nu = NULL, lengthscale = NULL, sd = NULL, ard = TRUE, inputs = NULL, by = NULL,
                          rotate = FALSE, warp = FALSE) {
  parameters <- list(lengthscale = lengthscale, sd = sd)
  if (inherits(nu, "sgp_estimate")) {
    return(new_radial_kernel("matern", c(list(nu = nu), parameters), ard, inputs, by, rotate, warp))
  }
  if (!is.null(nu) && !(is_number(nu) && nu >= 0.001)) {
    sgp_abort(
      "`nu` must be a number of at least 0.001, an sgp_estimate(), or NULL to choose among 1/2, 3/2, 5/2 and Inf, not ",
      describe(nu), "."
    )
  }
  new_radial_kernel("matern", parameters, ard, inputs, by, rotate, warp, nu = if (!is.null(nu)) as.double(nu))
}

smoothness_values <- c(0.5, 1.5, 2.5, Inf)

matern_record <- function() {
  radial_record("Matern",
    shape = list(kind = "nu", least = 0.05, most = 50, start = 1.5, prior_mean = log(1.5), prior_sd = 1),
    is_rough = function(leaf, model) c(model$theta[leaf$parameters$shape], leaf$nu)[1L] <= 1,
    fields = function(spec) {
      if (is.null(spec$parameters$nu)) list(nu = spec$nu %||% 2.5, chooses_smoothness = is.null(spec$nu))
    }
  )
}

#' @rdname kernels
#' @export
kernel_rq <- function(alpha = NULL, lengthscale = NULL, sd = NULL, ard = TRUE, inputs = NULL, by = NULL,
                      rotate = FALSE, warp = FALSE) {
  new_radial_kernel("rq", list(alpha = alpha, lengthscale = lengthscale, sd = sd), ard, inputs, by, rotate, warp)
}

rq_record <- function() radial_record("rational quadratic", shape = list(kind = "alpha", least = 1e-3, most = 1e4))

new_radial_kernel <- function(type, parameters, ard, inputs, by, rotate, warp, ...) {
  new_kernel(
    type, parameters, inputs, by, check_flag(ard, "ard"),
    rotate = check_flag(rotate, "rotate"), warp = check_warp(warp), ...
  )
}

# `shape` holds the arguments of new_parameters() for the one parameter that the type may have besides the usual two.
radial_record <- function(name, shape = NULL, fields = function(spec) NULL, ...) {
  bind <- function(spec, inputs, data, size) {
    scales <- lengthscale_columns(spec, inputs, data)
    rotation <- if (isTRUE(spec$rotate)) bind_rotation(spec, inputs, scales$index, data)
    warp <- if (is_warped(spec)) bind_warp(spec, inputs, data)
    list(
      tables = list(
        shape = if (any(names(spec$parameters) == shape$kind)) {
          do.call(new_parameters, c(list(spec$parameters[[shape$kind]]), shape))
        },
        lengthscale = radial_lengthscales(spec, scales, data), sd = amplitude_parameters(spec, data, size),
        rotate = rotation$table, warp = warp$table
      ),
      lengthscale_index = scales$index, settings = c(rotation$settings, warp$settings),
      fields = c(fields(spec), list(uniform_warp = warp$uniform))
    )
  }
  new_leaf_record(name, bind,
    lengthscale = function(leaf, theta, spread) theta[leaf$parameters$lengthscale], distances = "lengthscale",
    describe = function(...) list(rotation = describe_rotation(...), warps = describe_warps(...)), ...
  )
}

# Whether a leaf's length scales are distances along its inputs.
is_radial <- function(leaf) "lengthscale" %in% leaf_record(leaf$type)$distances

radial_lengthscales <- function(spec, scales, data) {
  unit <- shared_spread(scales$columns, data)
  spacing <- shared_spacing(scales$columns, data)
  new_parameters(
    in_input_units(spec, "lengthscale", scales, data), "lengthscale",
    least = pmin.int(1e-6 * unit, ifelse(spacing > 0, spacing / 10, Inf)), most = 1e4 * unit,
    name = scales$name, role = "lengthscale", unit = unit, start = unit * sqrt(spec$term_width), spacing = spacing,
    inert = vapply(scales$columns, function(columns) all(data$constant[columns]), NA), inputs = scales$input
  )
}

# For each length scale, its `name`, its `input` and the `columns` of x that it divides; and for each of `inputs`, the
# `index` of its length scale. The coordinates of a place are one input.
lengthscale_columns <- function(spec, inputs, data) {
  if (!isTRUE(spec$ard)) {
    return(list(name = "lengthscale", input = NA_character_, columns = list(inputs), index = rep(1L, length(inputs))))
  }
  input <- unique(data$columns$input[seq_along(data$spread) %in% inputs])
  index <- match(data$columns$input[inputs], input)
  list(
    name = if (length(input) > 1L) paste0("lengthscale.", input) else "lengthscale", input = input,
    columns = lapply(seq_along(input), function(i) inputs[index == i]), index = index
  )
}

amplitude_parameters <- function(spec, data, size, given = spec$parameters$sd, ...) {
  new_parameters(given, "sd", 1e-5 * size, data$most_sd * size,
    role = "amplitude", unit = size, start = size, power = as.double(spec$carries), prior_mean = 0.3, prior_sd = 1.2,
    ...
  )
}
