# Responses that are the function plus noise of scale sigma: normal, normal and censored, or Student's t.

noisy_record <- function(family, label, ...) {
  new_family_record(family, label, "identity", c(-Inf, Inf), "precisions", ..., fields = list(
    parameter_names = "sigma", has_normal_noise = TRUE,
    start = function(y, weights, offset) robust_start(y - offset),
    sigma = function(values) values[["sigma"]],
    variance = function(link, values) rep_len(values[["sigma"]]^2, length(link)),
    noise = function(link, values, threads) values[["sigma"]]^2,
    cdf = function(q, link, weights, values) stats::pnorm((q - link) * sqrt(weights) / values[["sigma"]]),
    draw = function(link, weights, values) link + stats::rnorm(length(link)) * values[["sigma"]] / sqrt(weights)
  ))
}

robust_start <- function(y, spread = stats::mad(y)) {
  level <- stats::median(y)
  spreads <- c(spread, root_mean_square(y - level), abs(level), 1)
  list(level = level, scale = spreads[spreads > 0][1L])
}

gaussian_record <- function(family) {
  noisy_record(family, "Gaussian",
    stats_name = "gaussian", reads = c("numbers", "censored"),
    settle = function(y, weights, design) if (is.matrix(y)) replace(family, "name", "censored") else family
  )
}

student_record <- function(family) {
  noisy_record(family, "Student's t",
    likelihood = "student", site_likelihood = "student_sites", parameter_names = c("df", "sigma"),
    has_normal_noise = FALSE,
    working_variance = function(link, values) {
      list(log = 2 * log(values[["sigma"]]), gradient = cbind(0, rep(2, length(link))))
    },
    parameters = function(y, weights, link, scale) {
      family_parameter(family, "df", 2, 1e3, start = 4, prior_mean = log(6), prior_sd = 1)
    },
    noise = function(link, values, threads) values[["sigma"]]^2 * values[["df"]] / max(values[["df"]] - 2, 0),
    cdf = function(q, link, weights, values) stats::pt((q - link) * sqrt(weights) / values[["sigma"]], values[["df"]]),
    draw = function(link, weights, values) {
      link + stats::rt(length(link), values[["df"]]) * values[["sigma"]] / sqrt(weights)
    }
  )
}

# y has the lower and the upper limit of each value, which are equal where it is known.
censored_record <- function(family) {
  noisy_record(family, "censored Gaussian",
    stats_name = "gaussian", reads = "censored", has_ties = TRUE, response = censored_response, likelihood = "censored",
    side = function(y) (y[, 2L] == Inf) - (y[, 1L] == -Inf),
    if_one_sided = function(y, classes) "is censored on the same side in every row. A fit needs some other values.",
    value = expected_within_limits,
    # Many rows may share one limit, so the median deviation is no guide.
    start = function(y, weights, offset) robust_start(nearest_limit(y) - offset, spread = 0),
    working_variance = function(link, values) {
      list(log = 2 * log(values[["sigma"]]), gradient = matrix(2, length(link), 1L))
    },
    cdf_limits = function(y, weights) y,
    scores = censored_scores
  )
}

# From the columns of censored_columns().
censored_response <- function(y, weights, refuse) {
  status <- y[, 3L]
  limits <- cbind(replace(y[, 1L], status == 2, -Inf), replace(y[, 2L], status == 0, Inf))
  list(y = limits, weights = weights)
}

# The middle of each interval, or its finite end.
nearest_limit <- function(y) rowMeans(replace(y, is.infinite(y), NA), na.rm = TRUE)

# By Stein's identity, a normal's mean within limits is its mean plus its variance times the slope of their log chance.
expected_within_limits <- function(y, link, weights, values) {
  weights <- rep_len(as.double(weights), nrow(y))
  slope <- core_tilted("censored", values[["sigma"]], y, weights, link$mean, link$variance, 1L)$slope
  ifelse(y[, 1L] == y[, 2L], y[, 1L], link$mean + (link$variance + values[["sigma"]]^2 / weights) * slope)
}
