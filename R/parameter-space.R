# The scale and bounds of each parameter, taken from the data so that units never change a result.

# Differing levels are one unit apart, as are two draws of a numeric input with this spread.
categorical_spread <- sqrt(0.5)

input_spread <- function(x, categorical) {
  vapply(seq_len(ncol(x)), function(j) {
    spread <- if (categorical[j]) categorical_spread else root_mean_square(x[, j] - mean(x[, j]))
    # A constant input has no scale of its own.
    if (spread > 0) spread else max(abs(x[1L, j]), 1)
  }, 0)
}

root_mean_square <- function(x, weights = 1) {
  size <- max(abs(x))
  if (size > 0) size * sqrt(mean(weights * (x / size)^2) / mean(weights)) else 0
}

# The spread that an input would have if all its values were as close together as most are. It is far below the
# standard deviation when there is an outlier, or when the values come in bursts.
local_spread <- function(values) {
  distinct <- sort(unique(utils::head(values, 2000L)))
  if (length(distinct) < 10L) Inf else length(distinct) * stats::median(diff(distinct)) / 2.4
}

typical_weight <- function(rows) stats::median(rows$weights %||% 1)

# The spread of the response about its least-squares trend, or the rounding error of the response if that is more.
response_spread <- function(residual, y) {
  spread <- max(root_mean_square(residual), 1e-12 * max(abs(y)))
  if (spread > 0) spread else 1
}

sigma_floor <- function(method) switch(method, exact = , sd = 1e-5, vecchia = 1e-4, 1e-3)

# Adds to the parameter table each parameter's `unit`, its default bounds, and the `power` with which it multiplies the
# covariance as a whole. A length scale is `inert` if its inputs are constant, and `local` is their local spread in
# units.
scale_parameters <- function(table, layout, rows, categorical, response, method) {
  inputs <- list(
    spread = input_spread(rows$x, categorical),
    local = ifelse(categorical, Inf, vapply(seq_along(categorical), function(j) local_spread(rows$x[, j]), 0)),
    constant = vapply(seq_along(categorical), function(j) all(rows$x[, j] == rows$x[1L, j]), NA)
  )
  scales <- response_scales(rows, response)
  check_magnitudes(c(inputs$spread, response, table$value), c(colnames(rows$x), NA, table$name))
  count <- length(table$kind)
  table[c("role", "unit", "local", "power", "inert", "response")] <- list(
    table$kind, rep(1, count), rep(1, count), numeric(count), logical(count), rep(scales[["signal"]], count)
  )
  for (i in seq_along(layout$leaves)) {
    leaf <- layout$leaves[[i]]
    amplitude <- if (leaf$carries) scales[["signal"]] / fixed_magnitude(i, layout, table, inputs$spread) else 1
    table <- scale_leaf(table, leaf, inputs, amplitude)
  }
  table$unit[count] <- scales[["noise"]] * sqrt(typical_weight(rows))
  table$power[count] <- 1
  with_default_bounds(table, method)
}

# A row of tiny weight may be wild, so it counts for little. Without an intercept the signal must cover the response's
# level too, but the noise need not.
response_scales <- function(rows, response) {
  residual <- response_of(rows)
  weights <- 1
  if (!is.null(rows$weights)) {
    weights <- pmin(rows$weights / typical_weight(rows), 1)
    residual <- stats::lm.wfit(rows$r[, -ncol(rows$r), drop = FALSE], residual, weights)$residuals
  }
  scales <- c(
    signal = root_mean_square(residual, weights),
    noise = root_mean_square(residual - sum(weights * residual) / sum(rep_len(weights, length(residual))), weights)
  )
  # A response that the basis explains has only its rounding error for a scale.
  if (root_mean_square(response_of(rows)) < response) scales[] <- response
  ifelse(scales > 1e-12 * response, scales, response)
}

# Likelihoods take fourth powers of these.
check_magnitudes <- function(sizes, names) {
  extreme <- which(sizes > 1e60 | sizes > 0 & sizes < 1e-60)
  if (length(extreme)) {
    name <- names[extreme[1L]]
    sgp_abort(
      "Spreads and parameters must be between 1e-60 and 1e60, but that of ",
      if (is.na(name)) "the response" else enumerate(name), " is ",
      format(sizes[extreme[1L]], digits = 2L), ". Look for a wild value, or change its units."
    )
  }
}

scale_leaf <- function(table, leaf, inputs, amplitude) {
  scales <- unique(leaf$lengthscales)
  for (at in scales) {
    columns <- leaf$inputs[leaf$lengthscales == at]
    table$inert[at] <- all(inputs$constant[columns])
    columns <- columns[!inputs$constant[columns] | table$inert[at]]
    table$unit[at] <- root_mean_square(inputs$spread[columns])
    local <- root_mean_square(pmin(inputs$local, inputs$spread)[columns]) / table$unit[at]
    if (is_radial(leaf) && local < 0.1) table$local[at] <- local
  }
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
  table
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
  # Beyond this, the jitter on K_uu would outgrow the least noise.
  if (method %in% low_rank_methods) most[["sd"]] <- 1e2
  lower <- table$unit * table$local * unname(least[table$role])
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
  values <- pmin.int(pmax.int(values, table$lower), table$upper)
  values[table$fixed] <- table$value[table$fixed]
  values
}
