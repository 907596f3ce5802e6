# Each family's density from R's own functions, and tilted moments by integrate().

oracle_tweedie_density <- function(y, mu, power, dispersion) {
  rate <- mu^(2 - power) / (dispersion * (2 - power))
  if (y == 0) return(-rate)
  peak <- y^(2 - power) / (dispersion * (2 - power))
  events <- max(floor(peak - 10 * sqrt(peak)), 1):ceiling(peak + 10 * sqrt(peak) + 30)
  vapply(seq_along(mu), function(i) {
    scale <- dispersion * (power - 1) * mu[i]^(power - 1)
    shapes <- events * (2 - power) / (power - 1)
    terms <- dpois(events, rate[i], log = TRUE) + dgamma(y, shapes, scale = scale, log = TRUE)
    max(terms) + log(sum(exp(terms - max(terms))))
  }, 0)
}

# log(F(upper) - F(lower)) for a symmetric cdf, from whichever tail keeps its digits.
oracle_log_between <- function(cdf, lower, upper) {
  is_high <- lower > -upper
  outer <- cdf(ifelse(is_high, -lower, upper), log.p = TRUE)
  outer + log(-expm1(cdf(ifelse(is_high, -upper, lower), log.p = TRUE) - outer))
}

oracle_ordinal_density <- function(family, values, y, eta) {
  cutpoints <- cumsum(c(0, values))
  cutpoints <- c(-Inf, cutpoints - cutpoints[family$anchor], Inf)
  oracle_log_between(if (family$link == "logit") plogis else pnorm, cutpoints[y] - eta, cutpoints[y + 1] - eta)
}

oracle_beta_density <- function(y, a, b, limit) {
  if (y > 0 && y < 1) return(dbeta(y, a, b, log = TRUE))
  if (y == 0) pbeta(limit, a, b, log.p = TRUE) else pbeta(limit, b, a, log.p = TRUE)
}

oracle_censored_density <- function(y, eta, sd) {
  if (y[1] == y[2]) return(dnorm(y[1], eta, sd, log = TRUE))
  oracle_log_between(pnorm, (y[1] - eta) / sd, (y[2] - eta) / sd)
}

# log p(y | eta) for one row and a vector of eta.
oracle_log_density <- function(family, values, y, weight, eta) {
  trials <- function(log_success, log_failure) {
    lchoose(weight, y * weight) + (if (y > 0) y * weight * log_success else 0) +
      (if (y < 1) (1 - y) * weight * log_failure else 0)
  }
  switch(if (family$name == "binomial") family$link else family$name,
    logit = trials(plogis(eta, log.p = TRUE), plogis(-eta, log.p = TRUE)),
    probit = trials(pnorm(eta, log.p = TRUE), pnorm(-eta, log.p = TRUE)),
    cloglog = trials(pexp(exp(eta), log.p = TRUE), -exp(eta)),
    poisson = weight * dpois(y, exp(eta), log = TRUE),
    negbin = weight * dnbinom(y, values[["size"]], mu = exp(eta), log = TRUE),
    truncated_poisson = weight * (dpois(y, exp(eta), log = TRUE) - log(-expm1(-exp(eta)))),
    truncated_negbin = weight * (dnbinom(y, values[["size"]], mu = exp(eta), log = TRUE) -
      log(-expm1(-values[["size"]] * log1p(exp(eta) / values[["size"]])))),
    beta = weight * oracle_beta_density(y, values[[1]] * plogis(eta), values[[1]] * plogis(-eta), family$limit),
    ordinal = weight * oracle_ordinal_density(family, values, y, eta),
    censored = oracle_censored_density(y, eta, values[["sigma"]] / sqrt(weight)),
    Gamma = dgamma(y, weight / values[["dispersion"]], weight / values[["dispersion"]] / exp(eta), log = TRUE),
    tweedie = oracle_tweedie_density(y, exp(eta), values[["power"]], values[["dispersion"]] / weight),
    student = dt((y - eta) * sqrt(weight) / values[["sigma"]], values[["df"]], log = TRUE) +
      log(sqrt(weight) / values[["sigma"]])
  )
}

# Integrates in pieces that widen about the tilted mode, the normal's mean and y, so that no narrow peak is missed.
oracle_tilted <- function(family, values, y, weight, mean, variance) {
  sd <- sqrt(variance)
  log_tilted <- function(eta) {
    likelihood <- suppressWarnings(oracle_log_density(family, values, y, weight, eta))
    likelihood[likelihood == Inf] <- NA
    pmax(likelihood + dnorm(eta, mean, sd, log = TRUE), -1e300, na.rm = TRUE)
  }
  is_student <- family$name %in% c("student", "censored")
  peaks <- y[is.finite(y)]
  ends <- if (is_student) range(peaks, mean) + c(-9, 9) * sd else c(min(mean - 9 * sd, -30), max(mean + 9 * sd, 30))
  grid <- sort(c(seq(ends[1], ends[2], length.out = 200), mean + sd * (-8:8), if (is_student) peaks))
  best <- which.max(log_tilted(grid))
  mode <- optimize(log_tilted, grid[best] + c(-1, 1) * diff(ends) / 199, maximum = TRUE, tol = 1e-10)$maximum
  top <- max(log_tilted(c(mode, grid[best])))
  breaks <- sort(unique(c(outer(c(mode, if (is_student) c(peaks, mean)), sd * c(0, 9 / 4^(0:7), -9 / 4^(0:7)), `+`))))
  moment <- function(power) {
    sum(vapply(seq_along(breaks)[-1], function(i) {
      integrand <- function(eta) (eta - mode)^power * exp(log_tilted(eta) - top)
      slight <- 1e-14 * sd^(power + 1)
      integrate(integrand, breaks[i - 1], breaks[i], rel.tol = 1e-9, abs.tol = slight, stop.on.error = FALSE)$value
    }, 0))
  }
  m <- vapply(0:2, moment, 0)
  list(log_mass = top + log(m[1]), mean = mode + m[2] / m[1], variance = m[3] / m[1] - (m[2] / m[1])^2)
}

# For each family: its parameters, and pairs of a response and a weight.
family_cases <- function() {
  case <- function(family, values, y, weights, ...) {
    list(family = utils::modifyList(check_family(family), list(...)), values = values, y = y, weights = weights)
  }
  ordinal <- function(link, anchor) {
    widths <- c(width.b = 0.05, width.c = 1.5, width.d = 4)
    case(family_ordinal(link), widths, c(1:5, 3), c(1, 1, 1, 1, 1, 30), classes = letters[1:5], anchor = anchor)
  }
  shares <- function(precision, y, weights) {
    case(family_beta(), c(precision = precision), y, weights, limit = 0.005, is_censored = TRUE)
  }
  limits <- cbind(c(1, -Inf, 2, -1, 0.4, 30), c(1, 0, Inf, 3, 0.4 + 1e-7, 31))
  trials <- function(link) case(binomial(link), numeric(), c(0, 1, 0.3, 0, 1, 0.25), c(1, 1, 10, 500, 3, 4e6))
  list(
    logit = trials("logit"), probit = trials("probit"), cloglog = trials("cloglog"),
    poisson = case(poisson(), numeric(), c(0, 1, 7, 500, 3e6), c(1, 1, 2.5, 1, 1)),
    negbin = case(family_negbin(), c(size = 3), c(0, 1, 7, 500, 3e6), c(1, 1, 2.5, 1, 1)),
    negbin_small = case(family_negbin(), c(size = 0.1), c(0, 40), c(1, 1)),
    negbin_large = case(family_negbin(), c(size = 1e4), c(0, 40), c(1, 1)),
    gamma = case(Gamma("log"), c(dispersion = 0.4), c(1e-5, 0.5, 300, 2), c(1, 0.1, 1, 1e4)),
    tweedie = case(family_tweedie(), c(power = 1.4, dispersion = 2), c(0, 0.01, 3, 4000), c(1, 1, 3, 1)),
    tweedie_lumpy = case(family_tweedie(), c(power = 1.05, dispersion = 0.7), c(0, 1, 900), c(1, 1, 1)),
    student = case(family_student(), c(df = 3, sigma = 0.5), c(0, 2, -9, 1e4), c(1, 4, 1, 1)),
    student_light = case(family_student(), c(df = 300, sigma = 0.5), c(0, 4, -60), c(1, 1, 1)),
    truncated_poisson = case(poisson(), numeric(), c(1, 2, 40), c(1, 2.5, 1), name = "truncated_poisson"),
    truncated_negbin = case(family_negbin(), c(size = 0.7), c(1, 2, 400), c(1, 2.5, 1), name = "truncated_negbin"),
    beta = shares(12, c(0.3, 0.99, 0, 1), c(1, 1, 1, 3)), beta_wide = shares(0.8, c(0.5, 0.01, 0), c(1, 2, 1)),
    beta_narrow = shares(600, c(0.4, 0), c(1, 1)), beta_sharp = shares(1e4, 0, 1),
    ordinal_logit = ordinal("logit", 3L), ordinal_probit = ordinal("probit", 1L),
    censored = case(gaussian(), c(sigma = 0.5), limits, c(1, 1, 4, 1, 1, 1), name = "censored")
  )
}

# A smooth link on the unit square, and a response for each family.
family_draws <- list(
  logit = list(binomial(), function(link) rbinom(length(link), 1, plogis(link))),
  probit = list(binomial("probit"), function(link) rbinom(length(link), 1, pnorm(link))),
  cloglog = list(binomial("cloglog"), function(link) rbinom(length(link), 1, -expm1(-exp(link)))),
  poisson = list(poisson(), function(link) rpois(length(link), exp(link))),
  negbin = list(family_negbin(), function(link) rnbinom(length(link), 2, mu = exp(link))),
  gamma = list(Gamma("log"), function(link) rgamma(length(link), 3, 3) * exp(link)),
  tweedie = list(family_tweedie(), function(link) {
    rgamma(length(link), rpois(length(link), exp(link / 2))) * exp(link / 2)
  }),
  student = list(family_student(), function(link) link + 0.3 * rt(length(link), 4))
)

# `link` is a draw of a Matern 3/2 process with a length scale of 0.3 and an sd of 1.
response_rows <- function(name, n, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(a = runif(n), b = runif(n), z = rnorm(n))
    distance <- sqrt(3) * as.matrix(dist(rows[c("a", "b")])) / 0.3
    rows$link <- drop(rnorm(n) %*% chol((1 + distance) * exp(-distance) + diag(1e-8, n)))
    cbind(rows, y = family_draws[[name]][[2]](rows$link))
  })
}

# At the true kernel, or starting from it. `max_iter = 0` stays at the starts.
response_fit <- function(name, rows, ..., family = family_draws[[name]][[1]], max_iter = 0, tol = 1e-10) {
  kernel <- kernel_matern(1.5, sgp_estimate(0.3), sgp_estimate(1))
  control <- sgp_control(threads = 1, max_iter = max_iter, tol = tol)
  sgp_fit(y ~ a + b, rows, kernel = kernel, family = family, prior = "none", control = control, ...)
}

# Expectation propagation one site at a time, on a dense covariance in which beta has a very wide prior.
oracle_ep <- function(family, values, y, covariance, h) {
  covariance <- covariance + 1e6 * tcrossprod(h)
  precision <- rep(0.1, length(y))
  shift <- numeric(length(y))
  for (sweep in 1:25) {
    for (i in seq_along(y)) {
      posterior <- solve(solve(covariance) + diag(precision))
      cavity <- 1 / posterior[i, i] - precision[i]
      mean <- (sum(posterior[i, ] * shift) / posterior[i, i] - shift[i]) / cavity
      nodes <- mean + seq(-8, 8, by = 0.01) / sqrt(cavity)
      weights <- exp(oracle_log_density(family, values, y[i], 1, nodes)) * dnorm(nodes, mean, 1 / sqrt(cavity))
      tilted <- cov.wt(cbind(nodes), weights / sum(weights), method = "ML")
      precision[i] <- 1 / tilted$cov - cavity
      shift[i] <- tilted$center / tilted$cov - mean * cavity
    }
  }
  posterior <- solve(solve(covariance) + diag(precision))
  list(mean = drop(posterior %*% shift), se = sqrt(diag(posterior)))
}
