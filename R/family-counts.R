# Poisson and negative binomial counts, whole or truncated to those above zero.

count_response <- function(y, weights, refuse) {
  refuse(y < 0, "a negative count", "Correct or remove such rows.")
  refuse(
    is_fractional(y), "a fractional count",
    "For a rate, fit the count with offset(log(exposure)); for an amount, use family_tweedie()."
  )
  list(y = ifelse(is_fractional(y), y, round(y)), weights = weights)
}

poisson_record <- function(family) {
  new_family_record(family, "Poisson", "log", c(0, Inf), "copies",
    stats_name = "poisson", response = count_response, likelihood = "poisson",
    variance = function(link, values) exp(link),
    deviance = function(y, mean, values) stats::poisson()$dev.resids(y, mean, 1),
    cdf = function(q, link, weights, values, ...) stats::ppois(q, exp(link), ...),
    upper_quantile = function(p, link, values) stats::qpois(p, exp(link), lower.tail = FALSE),
    log_zero = function(link, values) -exp(link),
    draw = function(link, weights, values) stats::rpois(length(link), exp(link))
  )
}

negbin_record <- function(family) {
  new_family_record(family, "negative binomial", "log", c(0, Inf), "copies",
    response = count_response, likelihood = "negbin", parameter_names = "size",
    parameters = function(y, weights, link, scale) {
      family_parameter(family, "size", 1e-4, 1e6, start = 4 / scale^2, prior_mean = 1.5, prior_sd = 3)
    },
    working_variance = function(link, values) {
      odds <- exp(pmin.int(link - log(values[["size"]]), 700))
      list(log = log1p(odds), gradient = cbind(-odds / (1 + odds)))
    },
    variance = function(link, values) exp(link) + exp(2 * link) / values[["size"]],
    deviance = function(y, mean, values) {
      log_density <- function(mean) stats::dnbinom(y, values[["size"]], mu = mean, log = TRUE)
      2 * (log_density(y) - log_density(mean))
    },
    cdf = function(q, link, weights, values, ...) stats::pnbinom(q, values[["size"]], mu = exp(link), ...),
    upper_quantile = function(p, link, values) stats::qnbinom(p, values[["size"]], mu = exp(link), lower.tail = FALSE),
    log_zero = function(link, values) -values[["size"]] * log1p(exp(link) / values[["size"]]),
    draw = function(link, weights, values) stats::rnbinom(length(link), values[["size"]], mu = exp(link))
  )
}

# The counts of `whole` given that they are above zero. The link is still the log of the whole count's mean. `whole`
# must have the log chance of a zero, `log_zero`, an `upper_quantile`, and a `cdf` that takes `lower.tail`.
truncated_record <- function(family, whole) {
  # Below this link every count is 1, to the last digit that matters.
  bounded <- function(link) pmax(link, -25)
  above_zero <- function(link, values) -expm1(whole$log_zero(link, values))
  mean <- function(link, values) exp(bounded(link)) / above_zero(bounded(link), values)
  new_family_record(family, paste("truncated", whole$label), "log", c(1, Inf), "copies",
    fields = c(
      whole[intersect(c("parameter_names", "parameters", "working_variance"), names(whole))],
      own_mean(mean, function(values) c(-25, 40), limited_log_link)
    ),
    response = function(y, weights, refuse) {
      refuse(y == 0, "a zero", "For counts with zeros, use family_hurdle().")
      count_response(y, weights, refuse)
    },
    likelihood = paste0("truncated_", whole$likelihood),
    # A count less 1 is about as large as the whole count's mean.
    start = function(y, weights, offset) whole$start(y - 1, weights, offset),
    variance = function(link, values) {
      link <- bounded(link)
      pmax((whole$variance(link, values) + exp(2 * link)) / above_zero(link, values) - mean(link, values)^2, 1e-10)
    },
    cdf = function(q, link, weights, values) {
      1 - whole$cdf(q, bounded(link), weights, values, lower.tail = FALSE) / above_zero(bounded(link), values)
    },
    draw = function(link, weights, values) {
      link <- bounded(link)
      pmax(whole$upper_quantile(stats::runif(length(link)) * above_zero(link, values), link, values), 1)
    }
  )
}
