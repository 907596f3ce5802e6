# Two classes, or successes out of trials. y is the proportion of successes, and the weight the number of trials.

binomial_record <- function(family) {
  record <- new_family_record(family, "binomial", c("logit", "probit", "cloglog"), c(0, 1), "trials",
    stats_name = "binomial", reads = c("numbers", "logical", "two classes", "pair"),
    response = binomial_response, likelihood = family$link,
    if_one_sided = function(y, classes) one_class_words(classes[y[1L] + 1] %||% y[1L]),
    variance = function(link, values) record$mean(link) * (1 - record$mean(link)),
    noise = function(link, values, threads) trial_variance(record, link, threads),
    deviance = function(y, mean, values) stats::binomial()$dev.resids(y, mean, 1),
    cdf = function(q, link, weights, values) stats::pbinom(q, weights, record$mean(link)),
    cdf_limits = function(y, weights) cbind(round(y * weights) - 1, round(y * weights)),
    draw = function(link, weights, values) stats::rbinom(length(link), weights, record$mean(link)) / weights,
    # A class is the sign of the link plus noise. Inputs are chosen to predict it, so their signal tends to be greater.
    signal_prior = 1.5 * c(logit = pi / sqrt(3), probit = 1, cloglog = pi / sqrt(6))[[family$link %||% "logit"]],
    scores = binomial_scores
  )
  record
}

one_class_words <- function(class) {
  paste0("has only one class (", describe(class), ") in the rows that are fitted. A fit needs at least two.")
}

# The mean of p (1 - p) over a normal link.
trial_variance <- function(record, link, threads) {
  chance <- record$expected(link, NULL, threads, sd = TRUE)
  pmax(chance$mean * (1 - chance$mean) - chance$sd^2, 0)
}

binomial_response <- function(y, weights, refuse) {
  if (is.matrix(y)) {
    refuse(y < 0, "a negative count", "Give cbind(successes, failures).")
    refuse(is_fractional(y), "a fractional count", "Give cbind(successes, failures).")
    trials <- y[, 1L] + y[, 2L]
    return(list(y = y[, 1L] / pmax(trials, 1), weights = weights * trials))
  }
  refuse(
    y < 0 | y > 1, "a value outside 0 to 1",
    "Give two classes, or cbind(successes, failures). For counts without a limit, use poisson()."
  )
  inside <- which(y > 0 & y < 1)
  trials <- weights[inside]
  successes <- y[inside] * trials
  # A proportion may have been rounded for print.
  rounding <- pmax(0.5 * 10^-decimals_of(y[inside], 2L) + 1e-9, 1e-3)
  refuse(
    abs(successes - round(successes)) > rounding * trials | trials <= 1, "a fractional count of successes",
    "For a proportion, give its trials as `weights`; for a share that has no trials, use family_beta().", successes
  )
  y[inside] <- ifelse(is_fractional(trials) | trials <= 1, y[inside], round(successes) / trials)
  list(y = y, weights = weights)
}
