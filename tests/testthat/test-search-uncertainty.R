# The posterior of a one-input Matern fit by the trapezium rule, over a grid of its log parameters in their units.
# Beta is integrated out, and one decomposition serves all amplitudes and noises of a length scale.
integrated_posterior <- function(fit, rows, smoothness) {
  unit <- component_of(fit)$parameters$unit
  prior <- new_prior(component_of(fit)$parameters, component_of(fit)$model$layout, "weak")
  grid <- as.matrix(expand.grid(scale = seq(-4, 5, 0.3), sd = seq(-3, 4, 0.3), sigma = seq(-6, 1.5, 0.25)))
  penalty <- apply(grid, 1L, function(point) prior$penalty(point)$value)
  cells <- expand.grid(scale = unique(grid[, 1]), nu = smoothness)
  posterior <- do.call(rbind, Map(function(scale, nu) {
    own <- grid[, 1] == scale
    distances <- as.matrix(dist(rows$x / unit[1] / exp(scale)))
    spectrum <- eigen(oracle_profile(list(type = "matern", nu = nu), distances^2, list()), symmetric = TRUE)
    signal <- outer((unit[2] * exp(grid[own, 2]))^2, pmax(spectrum$values, 0))
    precision <- 1 / (signal + (unit[3] * exp(grid[own, 3]))^2)
    h <- colSums(spectrum$vectors)
    y <- drop(rows$y %*% spectrum$vectors)
    information <- precision %*% h^2
    quadratic <- precision %*% y^2 - (precision %*% (h * y))^2 / information
    loglik <- drop(rowSums(log(precision)) - log(information) - quadratic) / 2
    cbind(grid[own, ], nu, weight = exp(loglik - penalty[own]))
  }, cells$scale, cells$nu))
  list(points = posterior[, 1:3], nu = posterior[, "nu"], weight = prop.table(posterior[, "weight"]))
}

# Kolmogorov's distance between the draws of each parameter and its posterior, and the gap in each smoothness's share.
distances_from_posterior <- function(fits, rows, smoothness) {
  sampled <- do.call(c, lapply(fits, function(fit) component_of(fit)$draws))
  draws <- log(sapply(sampled, `[[`, "values") / component_of(fits[[1]])$parameters$unit)
  posterior <- integrated_posterior(fits[[1]], rows, smoothness)
  distances <- vapply(1:3, function(j) {
    mass <- tapply(posterior$weight, posterior$points[, j], sum)
    nodes <- as.numeric(names(mass))
    max(abs(ecdf(draws[j, ])(nodes + diff(nodes)[1] / 2) - cumsum(mass)))
  }, 0)
  shares <- prop.table(table(factor(unlist(lapply(sampled, `[[`, "smoothness")) %||% smoothness, smoothness)))
  c(distances, abs(shares - tapply(posterior$weight, posterior$nu, sum)))
}

test_that("a long chain follows the posterior that quadrature gives, over smoothnesses too", {
  settings <- uncertainty_settings
  withr::defer(utils::assignInNamespace("uncertainty_settings", settings, "sparsegp"))
  utils::assignInNamespace("uncertainty_settings", replace(settings, "draws", 1500L), "sparsegp")
  rows <- sine_rows(14, noise = 0.3)
  fit <- sgp_fit(y ~ x, rows, kernel = kernel_matern())
  expect_length(component_of(fit)$draws, 1500)
  # The 5% point of the distance, if the draws are worth 300 independent ones.
  expect_lt(max(distances_from_posterior(list(fit), rows, smoothness_values)), 0.08)
})

test_that("at a given smoothness, so do the short chains of many seeds", {
  rows <- sine_rows(14, noise = 0.3)
  fit <- function(seed) sgp_fit(y ~ x, rows, kernel = kernel_matern(1.5), control = sgp_control(seed = seed))
  expect_lt(max(distances_from_posterior(lapply(1:20, fit), rows, 1.5)), 0.12)
})

test_that("parameters are averaged over only where they are estimated under the prior and remain uncertain", {
  count <- function(n, ...) length(component_of(sgp_fit(y ~ x, sine_rows(n), ...))$draws)
  expect_gt(count(30), 1L)
  expect_identical(count(30, prior = "none"), 1L)
  expect_identical(count(30, control = sgp_control(max_iter = 0)), 1L)
  expect_identical(count(30, kernel = kernel_se(1, 1), sigma = 0.1), 1L)
  expect_identical(count(2100, kernel = kernel_se()), 1L)
})

test_that("draws respect bounds and fixed values", {
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_se(sgp_estimate(lower = 1.5, upper = 2), 0.8))
  values <- sapply(component_of(fit)$draws, `[[`, "values")
  expect_true(all(values[1, ] >= 1.5 & values[1, ] <= 2 & values[2, ] == 0.8))
  expect_gt(sd(log(values[3, ])), 0.05)
})

test_that("where draws are too costly, a few points from the curvature have its spread", {
  rows <- uniform_rows(420, 12, 1, function(rows) sin(rowSums(rows)), 0.1)
  fit <- sgp_fit(y ~ . - truth, rows, kernel = kernel_se())
  expect_length(component_of(fit)$draws, 2L * uncertainty_settings$pairs)
  parameters <- sgp_parameters(fit, se = TRUE)
  steps <- (sapply(component_of(fit)$draws, `[[`, "values") - parameters$estimate) / parameters$std.error
  expect_close(sqrt(mean(steps^2)), 1, 0.4)
})

test_that("averaging is the same twice and on two threads, follows `seed`, and leaves R's generator alone", {
  rows <- mixed_rows(30)
  withr::local_seed(1)
  before <- .Random.seed
  for (method in every_method) {
    results <- function(...) {
      fit <- fit_by(method, y ~ a + b, rows, m = 20, control = sgp_control(...))
      list(component_of(fit)$draws, predict(fit, rows, se.fit = TRUE), sgp_loo(fit))
    }
    expected <- results(threads = 1)
    expect_gt(length(expected[[1]]), 1L)
    expect_identical(results(threads = 2), expected, info = method)
  }
  expect_false(identical(results(seed = 2), expected))
  expect_identical(.Random.seed, before)
})
