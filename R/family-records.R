# One record for each family. `values` are its parameters by name, and `mu` is the mean given the link.
#
#   label, links, support   its name in prose, the links with the default first, and the range of y
#   weights_are             "trials" (y is a proportion), "copies" of a row, or "precisions"
#   response(y, weights, refuse)       checks the response, and gives its `y` and `weights`
#   parameter_names, parameters(given, y, weights, mu, scale)   its rows of the parameter table, from a constant fit
#   variance(mu, values)               of y at weight 1; for Student's t the square of its scale
#   deviance(y, mu, values)            at weight and dispersion 1
#   working_variance(link, values)     how the variance of a site moves with the parameters: its `log`, up to a constant
#                                      for each row, and the `gradient` of that
#   cdf(q, mu, weights, values), draw(mu, weights, values)      where q counts the successes of a binomial

new_family_record <- function(label, links, support, weights_are, ..., is_discrete = weights_are != "precisions") {
  list(label = label, links = links, support = support, weights_are = weights_are, is_discrete = is_discrete, ...)
}

is_fractional <- function(x) abs(x - round(x)) > 1e-7 * pmax(abs(x), 1)

count_response <- function(y, weights, refuse) {
  refuse(y < 0, "a negative count", "Correct or remove such rows.")
  refuse(
    is_fractional(y), "a fractional count",
    "For a rate, fit the count with offset(log(exposure)); for an amount, use family_tweedie()."
  )
  list(y = round(y), weights = weights)
}

binomial_response <- function(y, weights, refuse) {
  if (is.matrix(y)) {
    refuse(y < 0, "a negative count", "Give cbind(successes, failures).")
    refuse(is_fractional(y), "a fractional count", "Give cbind(successes, failures).")
    trials <- y[, 1L] + y[, 2L]
    return(list(y = y[, 1L] / pmax(trials, 1), weights = weights * trials))
  }
  refuse(y < 0 | y > 1, "a value outside 0 to 1", "Give two classes, or cbind(successes, failures).")
  # A proportion may have been rounded for a table.
  is_count <- abs(y * weights - round(y * weights)) <= 1e-3 * weights & weights > 1
  refuse(
    y > 0 & y < 1 & !is_count, "a fractional count of successes", "For a proportion, give its trials as `weights`.",
    y * weights
  )
  list(y = y, weights = weights)
}

family_parameter <- function(given, kind, least, most, ...) {
  new_parameters(given[[kind]], kind, least, most, block = "family", ...)
}

# Starts with the noise at a quarter of all the variation.
dispersion_parameter <- function(given, y, weights, mu, power, prior_sd) {
  unit <- max(mean(weights * (y - mu)^2 / mu^power), 1e-8 * mean(weights * mu^(2 - power)))
  family_parameter(given, "dispersion", 1e-6 * unit, 1e6 * unit,
    unit = unit, start = unit / 4, prior_mean = -1.5, prior_sd = prior_sd
  )
}

family_records <- list(
  gaussian = new_family_record("Gaussian", "identity", c(-Inf, Inf), "precisions"),
  binomial = new_family_record("binomial", c("logit", "probit", "cloglog"), c(0, 1), "trials",
    response = binomial_response,
    variance = function(mu, values) mu * (1 - mu),
    deviance = function(y, mu, values) stats::binomial()$dev.resids(y, mu, 1),
    cdf = function(q, mu, weights, values) stats::pbinom(q, weights, mu),
    draw = function(mu, weights, values) stats::rbinom(length(mu), weights, mu) / weights
  ),
  poisson = new_family_record("Poisson", "log", c(0, Inf), "copies",
    response = count_response,
    variance = function(mu, values) mu,
    deviance = function(y, mu, values) stats::poisson()$dev.resids(y, mu, 1),
    cdf = function(q, mu, weights, values) stats::ppois(q, mu),
    draw = function(mu, weights, values) stats::rpois(length(mu), mu)
  ),
  negbin = new_family_record("negative binomial", "log", c(0, Inf), "copies",
    response = count_response,
    parameter_names = "size",
    parameters = function(given, y, weights, mu, scale) {
      family_parameter(given, "size", 1e-4, 1e6, start = 4 / scale^2, prior_mean = 1.5, prior_sd = 3)
    },
    variance = function(mu, values) mu + mu^2 / values[["size"]],
    deviance = function(y, mu, values) {
      log_density <- function(mu) stats::dnbinom(y, values[["size"]], mu = mu, log = TRUE)
      2 * (log_density(y) - log_density(mu))
    },
    working_variance = function(link, values) {
      odds <- link - log(values[["size"]])
      factor <- exp(pmin.int(odds, 700))
      list(log = log1p(factor), gradient = cbind(-factor / (1 + factor)))
    },
    cdf = function(q, mu, weights, values) stats::pnbinom(q, values[["size"]], mu = mu),
    draw = function(mu, weights, values) stats::rnbinom(length(mu), values[["size"]], mu = mu)
  ),
  Gamma = new_family_record("Gamma", "log", c(0, Inf), "precisions",
    response = function(y, weights, refuse) {
      refuse(y < 0, "a negative value", "Correct or remove such rows.")
      refuse(y == 0, "a zero", "For amounts with zeros, use family_tweedie().")
      list(y = y, weights = weights)
    },
    parameter_names = "dispersion",
    parameters = function(given, y, weights, mu, scale) dispersion_parameter(given, y, weights, mu, 2, 3),
    variance = function(mu, values) values[["dispersion"]] * mu^2,
    deviance = function(y, mu, values) stats::Gamma()$dev.resids(y, mu, 1),
    working_variance = function(link, values) {
      list(log = log(values[["dispersion"]]), gradient = matrix(1, length(link), 1L))
    },
    cdf = function(q, mu, weights, values) {
      shape <- weights / values[["dispersion"]]
      stats::pgamma(q / mu * shape, shape)
    },
    draw = function(mu, weights, values) {
      shape <- weights / values[["dispersion"]]
      stats::rgamma(length(mu), shape) * mu / shape
    }
  ),
  tweedie = new_family_record("Tweedie", "log", c(0, Inf), "precisions",
    response = function(y, weights, refuse) {
      refuse(y < 0, "a negative value", "Correct or remove such rows.")
      list(y = y, weights = weights)
    },
    parameter_names = c("power", "dispersion"),
    parameters = function(given, y, weights, mu, scale) {
      power <- family_parameter(given, "power", 1.02, 1.98,
        link = "identity", start = 1.5, prior_mean = 1.5, prior_sd = 0.25
      )
      # A bound that the user gives widens the other one, which must stay between 1 and 2.
      power$lower <- max(power$lower, min(1.02, power$value, (1 + power$upper) / 2, na.rm = TRUE))
      power$upper <- min(power$upper, max(1.98, power$value, (2 + power$lower) / 2, na.rm = TRUE))
      power$start <- min(max(power$start, power$lower), power$upper)
      # The dispersion's units depend on the power, so its prior widens with the distance of y from 1.
      at <- if (is.na(power$value)) power$start else power$value
      bind_parameters(power, dispersion_parameter(given, y, weights, mu, at, 3 + abs(log(mean(mu))) / 2))
    },
    variance = function(mu, values) values[["dispersion"]] * mu^values[["power"]],
    deviance = function(y, mu, values) {
      p <- values[["power"]]
      2 * (y^(2 - p) / ((1 - p) * (2 - p)) - y * mu^(1 - p) / (1 - p) + mu^(2 - p) / (2 - p))
    },
    working_variance = function(link, values) {
      list(log = log(values[["dispersion"]]) + (values[["power"]] - 2) * link, gradient = cbind(link, 1))
    },
    cdf = function(q, mu, weights, values) tweedie_cdf(q, tweedie_events(mu, weights, values)),
    draw = function(mu, weights, values) {
      events <- tweedie_events(mu, weights, values)
      stats::rgamma(length(mu), stats::rpois(length(mu), events$rate) * events$shape, scale = events$scale)
    }
  ),
  student = new_family_record("Student's t", "identity", c(-Inf, Inf), "precisions",
    response = function(y, weights, refuse) list(y = y, weights = weights),
    parameter_names = c("df", "sigma"),
    parameters = function(given, y, weights, mu, scale) {
      family_parameter(given, "df", 2, 1e3, start = 4, prior_mean = log(6), prior_sd = 1)
    },
    variance = function(mu, values) rep_len(values[["sigma"]]^2, length(mu)),
    cdf = function(q, mu, weights, values) stats::pt((q - mu) * sqrt(weights) / values[["sigma"]], values[["df"]]),
    draw = function(mu, weights, values) mu + stats::rt(length(mu), values[["df"]]) * values[["sigma"]] / sqrt(weights)
  )
)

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
