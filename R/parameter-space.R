# The scale of each parameter, taken from the data so that units never change a result, and the coordinates in which the
# optimiser moves.

# Differing levels are one unit apart, as are two draws of a numeric input with this spread.
categorical_spread <- sqrt(0.5)

input_spread <- function(x, categorical) {
  vapply(seq_len(ncol(x)), function(j) {
    spread <- if (categorical[j]) categorical_spread else sqrt(mean((x[, j] - mean(x[, j]))^2))
    # A constant input has no scale of its own.
    if (spread > 0) spread else max(abs(x[1L, j]), 1)
  }, 0)
}

# The spread of the response about its least-squares trend, or the rounding error of the response if that is more.
response_spread <- function(residual, y) {
  spread <- max(sqrt(mean(residual^2)), 1e-12 * max(abs(y)))
  if (spread > 0) spread else 1
}

sigma_floor <- function(method) switch(method, exact = , sd = 1e-5, vecchia = 1e-4, 1e-3)

# Adds to the parameter table each parameter's `unit`, its default bounds, the `power` with which it multiplies the
# covariance as a whole, and whether it is `inert`: a length scale of constant inputs.
scale_parameters <- function(table, layout, rows, categorical, response, method) {
  spread <- input_spread(rows$x, categorical)
  constant <- vapply(seq_along(spread), function(j) all(rows$x[, j] == rows$x[1L, j]), NA)
  count <- length(table$kind)
  table[c("role", "unit", "power", "inert")] <- list(table$kind, rep(1, count), numeric(count), logical(count))
  for (i in seq_along(layout$leaves)) {
    leaf <- layout$leaves[[i]]
    amplitude <- if (leaf$carries) response / fixed_magnitude(i, layout, table, spread) else 1
    for (at in unique(leaf$lengthscales)) {
      columns <- leaf$inputs[leaf$lengthscales == at]
      table$inert[at] <- all(constant[columns])
      table$unit[at] <- sqrt(mean(spread[columns[!constant[columns] | table$inert[at]]]^2))
    }
    scales <- unique(leaf$lengthscales)
    if (leaf$type == "periodic") {
      table$unit[leaf$shape] <- table$unit[scales]
      table$unit[scales] <- 1
      table$role[scales] <- "roughness"
    } else if (leaf$type == "linear") {
      table$unit[scales] <- table$unit[scales] / amplitude
      table$role[scales] <- "inverse_slope"
      table$power[scales] <- -leaf$carries
    }
    table$unit[leaf$sd] <- amplitude
    table$power[leaf$sd] <- as.numeric(leaf$carries)
  }
  table$unit[count] <- response / sqrt(mean(1 / (rows$weights %||% 1)))
  table$power[count] <- 1
  with_default_bounds(table, method)
}

# The size of what multiplies a leaf by fixed parameters.
fixed_magnitude <- function(which, layout, table, spread) {
  others <- setdiff(Find(function(term) which %in% term, layout$terms), which)
  prod(vapply(layout$leaves[others], function(leaf) {
    amplitudes <- if (leaf$type == "linear") leaf$lengthscales else leaf$sd
    if (!all(table$fixed[amplitudes])) return(1)
    if (leaf$type == "linear") sqrt(sum((spread[leaf$inputs] / table$value[amplitudes])^2)) else table$value[amplitudes]
  }, 0))
}

with_default_bounds <- function(table, method) {
  least <- c(
    lengthscale = 1e-6, roughness = 1e-2, inverse_slope = 1e-4, sd = 1e-5, alpha = 1e-3, period = 1e-7,
    sigma = sigma_floor(method)
  )
  most <- c(lengthscale = 1e4, roughness = 1e3, inverse_slope = 1e5, sd = 1e3, alpha = 1e4, period = 1e3, sigma = 1e2)
  lower <- table$unit * unname(least[table$role])
  upper <- table$unit * unname(most[table$role])
  # What the user gives overrides the defaults, and 0 or Inf widens them.
  lower <- pmin(lower, table$value, table$upper / 10, na.rm = TRUE)
  upper <- pmax(upper, table$value, table$lower * 10, na.rm = TRUE)
  table$bounded <- !is.na(table$lower) | !is.na(table$upper)
  table$lower <- ifelse(is.na(table$lower), lower, ifelse(table$lower > 0, table$lower, lower / 1e3))
  table$upper <- ifelse(is.na(table$upper), upper, ifelse(is.finite(table$upper), table$upper, upper * 1e3))
  table
}

# Puts the fixed values back, and the others within their bounds.
admissible <- function(values, table) {
  ifelse(table$fixed, table$value, pmin(pmax(values, table$lower), table$upper))
}

# Length scales longer than this many spreads are near enough infinite for the likelihood to be linear in 1 / l^2.
saturation <- 30

# Coordinates are the logs of the estimated parameters, over their units, but a length scale's levels off as it grows:
# -log(1 / l^2 + 1 / saturation^2) / 2. In plain logs an irrelevant input would creep towards its bound for many
# iterations, and an input that a subset had found irrelevant would have no gradient to come back by.
search_coordinates <- function(table) {
  free <- which(!table$fixed)
  unit <- table$unit[free]
  offset <- ifelse(table$role[free] == "lengthscale" & table$lower[free] < saturation * unit, saturation^-2, 0)
  encode <- function(values) -log((unit / values[free])^2 + offset) / 2
  list(
    free = free, encode = encode, lower = encode(table$lower), upper = encode(table$upper),
    decode = function(point) {
      values <- table$value
      values[free] <- pmin(pmax(unit / sqrt(pmax(exp(-2 * point) - offset, 0)), table$lower[free]), table$upper[free])
      values
    },
    # From the gradient in the logs of all parameters.
    gradient = function(gradient, values) gradient[free] * (1 + offset * (values[free] / unit)^2)
  )
}
