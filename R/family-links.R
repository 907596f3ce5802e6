# One record for each link. A `link` is a number on its scale, or in `expected` a normal: a list of mean and variance.
#
#   mean, slope, link_at                     the inverse link, its derivative, and the link function
#   expected(link, values, threads, sd)      the `mean` that is predicted, and with `sd` its standard error
#   limited(link)                            the normal that moments of the response are taken over
#   in_units                                 whether the link is in the units of the response
#   takes_exposure                           whether an offset is the log of an exposure, which may be 0

# exp(mean + variance / 2) rests on the normal's far upper tail, which observed zeros rule out, and it grows without
# limit where the link is uncertain. So the variance counts only up to this much.
most_log_variance <- 4

limited_log_link <- function(link) {
  list(mean = link$mean, variance = most_log_variance * tanh(link$variance / most_log_variance))
}

# Keeps probabilities inside (0, 1), as glm() does.
probability_link <- function(name) {
  functions <- stats::make.link(name)
  elementwise <- function(f) function(x, values = NULL) if (length(x)) replace(x, TRUE, f(as.double(x))) else x
  slope <- elementwise(functions$mu.eta)
  expected <- function(link, values, threads, sd = FALSE) {
    # E[p^k] is the chance of k successes in k trials. The rarer outcome keeps more digits.
    is_low <- link$mean < 0
    log_moment <- function(k) {
      core_tilted(name, NULL, as.double(is_low), rep(k, length(is_low)), link$mean, link$variance, threads)$log_mass
    }
    first <- log_moment(1)
    chance <- pmax(exp(first), .Machine$double.eps)
    mean <- as.double(ifelse(is_low, chance, 1 - chance))
    if (!sd) return(list(mean = mean))
    # The difference loses its digits where the link is so narrow that a slope will do.
    by_moments <- chance * sqrt(pmax(expm1(log_moment(2) - 2 * first), 0))
    list(mean = mean, sd = as.double(ifelse(link$variance < 1e-5, slope(link$mean) * sqrt(link$variance), by_moments)))
  }
  list(
    mean = elementwise(functions$linkinv), slope = slope, link_at = elementwise(functions$linkfun),
    expected = expected, limited = identity, in_units = FALSE, takes_exposure = FALSE
  )
}

link_records <- list(
  identity = list(
    mean = function(link, values = NULL) link,
    slope = function(link, values = NULL) replace(link, TRUE, 1),
    link_at = function(mean, values = NULL) mean,
    expected = function(link, values, threads, sd = FALSE) list(mean = link$mean, sd = if (sd) sqrt(link$variance)),
    limited = identity, in_units = TRUE, takes_exposure = FALSE
  ),
  log = list(
    mean = function(link, values = NULL) exp(link),
    slope = function(link, values = NULL) exp(link),
    link_at = function(mean, values = NULL) log(mean),
    expected = function(link, values, threads, sd = FALSE) {
      mean <- exp(link$mean + limited_log_link(link)$variance / 2)
      list(mean = mean, sd = if (sd) mean * sqrt(link$variance))
    },
    limited = limited_log_link, in_units = FALSE, takes_exposure = TRUE
  ),
  logit = probability_link("logit"), probit = probability_link("probit"), cloglog = probability_link("cloglog")
)

# The mean of each element of the list `f(link)` over a normal link, for functions that turn within about one unit.
link_averages <- function(link, f) {
  most_z <- 6
  sd <- sqrt(link$variance)
  count <- min(ceiling(2 * most_z * max(sd, 1, na.rm = TRUE) / 0.7), 200)
  z <- seq(-most_z, most_z, length.out = count + 1L)
  weights <- stats::dnorm(z) / sum(stats::dnorm(z))
  totals <- list(0)
  for (i in seq_along(z)) totals <- Map(function(x, total) total + weights[i] * x, f(link$mean + z[i] * sd), totals)
  totals
}

# In place of a link's own functions, for a family whose `mean(link, values)` is not the inverse link. `span(values)`
# is the range of links over which that mean changes.
own_mean <- function(mean, span, limited = identity) {
  slope <- function(link, values) pmax((mean(link + 1e-4, values) - mean(link - 1e-4, values)) / 2e-4, 1e-10)
  list(
    mean = mean, slope = slope, mean_has_parameters = TRUE,
    link_at = function(at, values) {
      grid <- seq(span(values)[1L], span(values)[2L], length.out = 4000L)
      replace(at, TRUE, stats::approx(cummax(log(mean(grid, values))), grid, log(at), rule = 2L, ties = "ordered")$y)
    },
    expected = function(link, values, threads, sd = FALSE) {
      center <- mean(link$mean, values)
      moments <- link_averages(limited(link), function(at) {
        gap <- mean(at, values) - center
        list(gap, gap^2)
      })
      list(mean = center + moments[[1L]], sd = if (sd) sqrt(pmax(moments[[2L]] - moments[[1L]]^2, 0)))
    }
  )
}
