# Amounts, whose variance is a dispersion times a power of their mean.

# Starts with the noise at a quarter of all the variation.
dispersion_parameter <- function(family, y, weights, mu, power, prior_sd) {
  unit <- max(mean(weights * (y - mu)^2 / mu^power), 1e-8 * mean(weights * mu^(2 - power)))
  family_parameter(family, "dispersion", 1e-6 * unit, 1e6 * unit,
    unit = unit, start = unit / 4, prior_mean = -1.5, prior_sd = prior_sd
  )
}

root_dispersion <- function(values) sqrt(values[["dispersion"]])

gamma_record <- function(family) {
  record <- new_family_record(family, "Gamma", "log", c(0, Inf), "precisions",
    response = function(y, weights, refuse) {
      refuse(y < 0, "a negative value", "Correct or remove such rows.")
      refuse(y == 0, "a zero", "For amounts with zeros, use family_tweedie() or family_hurdle().")
      list(y = y, weights = weights)
    },
    stats_name = "Gamma", likelihood = "gamma", parameter_names = "dispersion", sigma = root_dispersion,
    # Unlike a count, an amount can set its link however finely.
    start = function(y, weights, offset) start_at_mean(record, y, weights, offset, least_scale = 0),
    parameters = function(y, weights, link, scale) dispersion_parameter(family, y, weights, exp(link), 2, 3),
    working_variance = function(link, values) {
      list(log = log(values[["dispersion"]]), gradient = matrix(1, length(link), 1L))
    },
    variance = function(link, values) values[["dispersion"]] * exp(2 * link),
    deviance = function(y, mean, values) stats::Gamma()$dev.resids(y, mean, 1),
    cdf = function(q, link, weights, values) {
      shape <- weights / values[["dispersion"]]
      stats::pgamma(q * exp(-link) * shape, shape)
    },
    draw = function(link, weights, values) {
      shape <- weights / values[["dispersion"]]
      stats::rgamma(length(link), shape) * exp(link) / shape
    }
  )
  record
}

tweedie_record <- function(family) {
  new_family_record(family, "Tweedie", "log", c(0, Inf), "precisions",
    has_ties = TRUE,
    response = function(y, weights, refuse) {
      refuse(y < 0, "a negative value", "Correct or remove such rows.")
      list(y = y, weights = weights)
    },
    likelihood = "tweedie", parameter_names = c("power", "dispersion"), sigma = root_dispersion,
    parameters = function(y, weights, link, scale) tweedie_parameters(family, y, weights, exp(link)),
    working_variance = function(link, values) {
      list(log = log(values[["dispersion"]]) + (values[["power"]] - 2) * link, gradient = cbind(link, 1))
    },
    variance = function(link, values) values[["dispersion"]] * exp(values[["power"]] * link),
    deviance = function(y, mean, values) {
      p <- values[["power"]]
      2 * (y^(2 - p) / ((1 - p) * (2 - p)) - y * mean^(1 - p) / (1 - p) + mean^(2 - p) / (2 - p))
    },
    cdf = function(q, link, weights, values) tweedie_cdf(q, tweedie_events(exp(link), weights, values)),
    draw = function(link, weights, values) {
      events <- tweedie_events(exp(link), weights, values)
      stats::rgamma(length(link), stats::rpois(length(link), events$rate) * events$shape, scale = events$scale)
    }
  )
}

tweedie_parameters <- function(family, y, weights, mu) {
  power <- family_parameter(family, "power", 1.02, 1.98,
    link = "identity", start = 1.5, prior_mean = 1.5, prior_sd = 0.25
  )
  # A bound that the user gives widens the other one, which must stay between 1 and 2.
  power$lower <- max(power$lower, min(1.02, power$value, (1 + power$upper) / 2, na.rm = TRUE))
  power$upper <- min(power$upper, max(1.98, power$value, (2 + power$lower) / 2, na.rm = TRUE))
  power$start <- min(max(power$start, power$lower), power$upper)
  # The dispersion's units depend on the power, so its prior widens with the distance of y from 1.
  at <- if (is.na(power$value)) power$start else power$value
  bind_parameters(power, dispersion_parameter(family, y, weights, mu, at, 3 + abs(log(mean(mu))) / 2))
}

# A Tweedie variable is the sum of a Poisson number of gamma variables.
tweedie_events <- function(mu, weights, values) {
  power <- values[["power"]]
  rate <- weights * mu^(2 - power) / (values[["dispersion"]] * (2 - power))
  shape <- (2 - power) / (power - 1)
  list(rate = rate, shape = shape, scale = mu / (rate * shape))
}

# Sums over the likely numbers of events. Where those are many, every few of them give the same sum.
tweedie_cdf <- function(q, events) {
  rate <- events$rate
  x <- q / events$scale
  total <- exp(-rate) * (q >= 0)
  stride <- pmax(floor(0.8 * sqrt(rate / (1 + events$shape))), 1)
  count <- pmax(floor(rate - 6 * sqrt(rate)), 1)
  last <- rate + 6 * sqrt(rate) + 4
  open <- which(x > 0)
  while (length(open)) {
    below <- stats::pgamma(x[open], count[open] * events$shape)
    total[open] <- total[open] + stride[open] * stats::dpois(count[open], rate[open]) * below
    count[open] <- count[open] + stride[open]
    open <- open[count[open] <= last[open] & below > 1e-10]
  }
  pmin(total, 1)
}
