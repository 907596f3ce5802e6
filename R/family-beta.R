# Shares between 0 and 1. An exact 0 is a share below the family's `limit`, and an exact 1 is above 1 - limit.
# The family `is_censored` if its training rows have any.

beta_record <- function(family) {
  limit <- if (isTRUE(family$is_censored)) family$limit else 0
  shapes <- function(link, values) lapply(list(link, -link), function(x) values[["precision"]] * stats::plogis(x))
  record <- new_family_record(family, "beta", "logit", c(0, 1), "copies",
    is_discrete = FALSE, has_ties = limit > 0,
    settle = function(y, weights, design) settled_beta(family, y, design$response),
    response = function(y, weights, refuse) {
      refuse(y < 0 | y > 1, "a value outside 0 to 1", "Divide percentages by 100; for amounts, use Gamma(\"log\").")
      list(y = y, weights = weights)
    },
    likelihood = "beta", constants = family$limit, parameter_names = "precision",
    start = function(y, weights, offset) start_at_mean(record, y, weights, offset, least_scale = 0),
    parameters = function(y, weights, link, scale) {
      # Starts with the noise at a quarter of all the variation.
      mu <- stats::plogis(link)
      unit <- min(sum(weights * mu * (1 - mu)) / sum(weights * (y - mu)^2), 1e8)
      family_parameter(family, "precision", 1e-2, 1e5 * unit,
        unit = unit, start = 4 * unit, prior_mean = 1.5, prior_sd = 3
      )
    },
    working_variance = function(link, values) {
      precision <- values[["precision"]]
      list(log = -log1p(precision), gradient = matrix(-precision / (1 + precision), length(link), 1L))
    },
    sigma = function(values) 1 / sqrt(1 + values[["precision"]]),
    variance = function(link, values) record$slope(link) / (1 + values[["precision"]]),
    noise = function(link, values, threads) trial_variance(record, link, threads) / (1 + values[["precision"]]),
    cdf = function(q, link, weights, values) {
      shape <- shapes(link, values)
      stats::pbeta(pmin(pmax(q, limit), 1 - limit), shape[[1L]], shape[[2L]])
    },
    cdf_limits = function(y, weights) cbind(ifelse(y == 0, -Inf, pmin(y, 1 - limit)), y),
    draw = function(link, weights, values) {
      shape <- shapes(link, values)
      y <- stats::rbeta(length(link), shape[[1L]], shape[[2L]])
      ifelse(y < limit, 0, ifelse(y > 1 - limit, 1, y))
    }
  )
  record
}

# The limit is half the step that the shares were recorded in. Unrounded shares show no finer step than the distance
# of the nearest one from 0 or 1.
settled_beta <- function(family, y, label) {
  inside <- unique(y[y > 0 & y < 1])
  if (all(y %in% 0:1)) sgp_abort("`", label, "` is only ever 0 or 1, and so has no shares. Use family = binomial().")
  nearest <- min(inside, 1 - inside, 0.5)
  decimals <- max(decimals_of(inside, 8L), 1)
  step <- if (is.finite(decimals) && any(is_fractional(inside / nearest))) 10^-decimals else nearest
  replace(family, c("limit", "is_censored"), list(step / 2, any(y %in% 0:1)))
}
