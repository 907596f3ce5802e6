case_predictive <- function(case, mean, variance, weights) {
  new_predictive(case$family, case$values, list(mean = mean, variance = variance), weights, sgp_control(threads = 1))
}

test_that("the mean of the response and its sd are integrate()'s", {
  link <- list(mean = c(-9, 0.4, 3, 1), variance = c(2, 25, 0.3, 1e-8))
  for (family in list(binomial(), binomial("probit"), binomial("cloglog"))) {
    found <- family_record(check_family(family))$expected(link, NULL, 1L, sd = TRUE)
    for (i in 1:4) {
      chance <- function(z) family$linkinv(link$mean[i] + sqrt(link$variance[i]) * z)
      average <- function(f) integrate(function(z) f(chance(z)) * dnorm(z), -12, 12, rel.tol = 1e-9, abs.tol = 0)$value
      mean <- average(identity)
      expect_equal(found$mean[i] / mean, 1, tolerance = 1e-6)
      expect_equal(found$sd[i] / sqrt(average(function(p) (p - mean)^2)), 1, tolerance = 1e-4)
    }
  }
})

test_that("the cdf of counts adds up their densities, whether the link or the noise is the wider", {
  for (case in family_cases()[grep("^logit|cloglog|poisson|negbin|ordinal", names(family_cases()))]) {
    trials <- if (case$family$name == "binomial") 300 else 1
    for (link in list(c(0.5, 1e-4), c(0.5, 1), c(5, 0.3), c(-3, 16))) {
      support <- family_record(case$family)$support
      counts <- support[1]:min(support[2] * trials, 299)
      predictive <- case_predictive(case, link[1] + 0 * counts, link[2] + 0 * counts, trials)
      expected <- cumsum(exp(predictive_log_density(predictive, counts / trials)))
      expect_lt(max(abs(predictive_cdf(predictive, counts) - expected)), 1e-4)
    }
  }
})

test_that("the cdf of amounts integrates their density", {
  for (case in family_cases()[c("gamma", "tweedie", "student")]) {
    for (link in list(c(0.5, 1e-4), c(0.5, 1), c(2, 9))) {
      predictive <- function(n) case_predictive(case, rep(link[1], n), rep(link[2], n), 3)
      density <- function(y) exp(predictive_log_density(predictive(length(y)), y))
      expected <- integrate(density, 0.7, 6, rel.tol = 1e-8)$value
      expect_lt(abs(diff(predictive_cdf(predictive(2), c(0.7, 6))) - expected), 1e-4)
    }
  }
  tweedie <- case_predictive(family_cases()$tweedie, 0.5, 1, 1)
  expect_equal(predictive_cdf(tweedie, 0), exp(predictive_log_density(tweedie, 0)), tolerance = 1e-4)
})

test_that("quantiles invert the cdf, and draws follow it", {
  withr::local_seed(1)
  for (case in family_cases()) {
    mean <- c(-4, 0.5, 1, if (is.finite(family_record(case$family)$support[2])) 3 else 13)
    variance <- c(0.5, 1e-6, 4, 0.01)
    predictive <- case_predictive(case, mean, variance, c(1, 20, 5, 1))
    position_of <- function(y) predictive_position(predictive, if (is.matrix(case$y)) cbind(y, y) else y)
    for (p in c(0.025, 0.975)) {
      position <- position_of(predictive_quantile(predictive, p))
      expect_true(all(position$below <= p + 1e-4 & position$up_to >= p - 1e-4))
    }
    draws <- draw_responses(predictive, mean + sqrt(variance) * matrix(rnorm(16000), 4))
    middle <- predictive_quantile(predictive, 0.6)
    expect_lt(max(abs(rowMeans(draws <= middle) - position_of(middle)$up_to)), 0.03)
    moments <- predictive_moments(predictive)
    if (!identical(case$values, c(df = 3, sigma = 0.5))) expect_equal(sd(draws[2, ]), moments$sd[2], tolerance = 0.1)
  }
})
