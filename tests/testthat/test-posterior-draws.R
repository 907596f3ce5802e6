# At each point, the spread of the draws over the standard error.
spread_ratios <- function(fit, new, nsim = 200) {
  predicted <- predict(fit, new, se.fit = TRUE)
  sqrt(rowMeans((as.matrix(simulate(fit, nsim, 1, new, latent = TRUE)) - predicted$fit)^2)) / predicted$se.fit
}

test_that("a smooth kernel on a dense grid gives smooth draws of the right size, in little memory", {
  control <- sgp_control(max_memory = 2e7)
  grid <- data.frame(x = seq(-2, 12, length.out = 4000))
  for (method in c("exact", "fic")) {
    fit <- fit_by(method, y ~ x, sine_rows(50), kernel = kernel_se(1, 1), sigma = 0.05, control = control)
    expect_lt(max(abs(spread_ratios(fit, grid) - 1)), 0.25)
    expect_lt(max(abs(diff(simulate(fit, 1, 1, grid, latent = TRUE)$sim_1, differences = 2))), 1e-3)
  }
})

test_that("draws keep their size with many inputs", {
  x <- withr::with_seed(1, matrix(runif(8 * 3400), ncol = 8))
  fit <- sgp_fit(x[1:300, ], x[1:300, 1], kernel = kernel_se(1.5, 1), sigma = 0.05)
  expect_lt(abs(mean(spread_ratios(fit, x[-(1:300), ], 100)) - 1), 0.05)
})

test_that("draws of an interpolating fit pass through the data", {
  rows <- sine_rows(15, noise = 0)
  fit <- sgp_fit(y ~ x, rows, kernel = kernel_matern(1.5, 2, 1), sigma = 0)
  for (size in c(10, 3100)) {
    draws <- simulate(fit, 1, 1, data.frame(x = c(rows$x, seq(0, 10, length.out = size))))
    expect_close(draws$sim_1[1:15], rows$y, 1e-6)
  }
})

test_that("draws of a noise-free fit have the spread of its standard errors", {
  x <- withr::with_seed(1, matrix(runif(4 * 3500), ncol = 4))
  fit <- sgp_fit(x[1:400, ], sin(3 * x[1:400, 1]) * x[1:400, 2], kernel = kernel_se(1.5, 1), sigma = 1e-5)
  expect_lt(abs(median(spread_ratios(fit, x[-(1:400), ], 100)) - 1), 0.05)
})

test_that("draws by neighbours have the right spread, at sparse points and at dense ones", {
  rows <- withr::with_seed(1, data.frame(a = runif(9000), b = runif(9000), y = rnorm(9000, sd = 0.1)))
  fit <- sgp_fit(y ~ a + b, rows, kernel = kernel_matern(1.5, 0.1, 1), sigma = 0.1, inducing = 0)
  for (to in c(1, 0.1)) {
    side <- seq(0, to, length.out = if (to == 1) 20 else 60)
    expect_lt(abs(mean(spread_ratios(fit, expand.grid(a = side, b = side))) - 1), 0.05)
  }
})

test_that("the draws at a new level share its effect", {
  rows <- grouped_rows(300)
  kernel <- kernel_matern(1.5, 1, 0.1, inputs = "a")
  control <- sgp_control(max_iter = 0)
  fit <- sgp_fit(y ~ a + (1 | site), rows, kernel = kernel, sigma = 0.3, method = "vecchia", control = control)
  new <- data.frame(a = seq(0, 4, length.out = 3100), site = c("1", "new"))
  expect_lt(max(abs(tapply(spread_ratios(fit, new, 400), new$site, mean) - 1)), 0.1)
  draws <- as.matrix(simulate(fit, 100, 1, new, latent = TRUE))
  expect_gt(stats::cor(draws[2, ], draws[3100, ]), 0.9)
})

test_that("draws come even where the variance is mostly rounding error", {
  rows <- sine_rows(600, noise = 0)
  fit <- sgp_fit(y ~ x, rows, kernel = kernel_se(3, 1e3), sigma = 1e-4, method = "vecchia", inducing = 0)
  new <- data.frame(x = seq(0, 10, length.out = 2000))
  expect_lt(max(abs(simulate(fit, 1, 1, new, latent = TRUE)$sim_1 - sin(new$x))), 1e-2)
})

test_that("draws work where the posterior's variance is no more than rounding error", {
  rows <- withr::with_seed(2, data.frame(a = runif(2500), b = runif(2500)))
  rows$y <- rows$a^2
  kernel <- kernel_matern(2.5, c(4, 400), 80)
  fit <- sgp_fit(y ~ a + b, rows, kernel = kernel, sigma = 8e-6, method = "vecchia", inducing = 64)
  expect_lt(max(abs(as.matrix(simulate(fit, 2, seed = 1)) - rows$y)), 1e-3)
})

test_that("many draws from a fit without noise have the spread of its standard errors, at most points", {
  withr::local_seed(4)
  runs <- function(n) {
    x <- matrix(stats::runif(5 * n), n)
    data.frame(x, y = cos(3 * x[, 1] * x[, 2]) + x[, 3] * sin(3 * x[, 4]) + x[, 5]^2)
  }
  fit <- sgp_fit(y ~ ., runs(800))
  new <- runs(5000)
  spread <- apply(as.matrix(simulate(fit, 200, seed = 1, newdata = new, latent = TRUE)), 1, stats::sd)
  ratios <- stats::quantile(spread / predict(fit, new, se.fit = TRUE)$se.fit, c(0.25, 0.75), names = FALSE)
  expect_gt(ratios[1], 0.9)
  expect_lt(ratios[2], 1.1)
})
