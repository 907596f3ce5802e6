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

test_that("the nugget rises until trial draws factorise and keep their size", {
  color <- function(model, nsim) if (model$nugget > 1e-9) matrix(if (model$nugget > 1e-7) 1 else 100, 2, nsim)
  expect_identical(steady_model(list(), color, matrix(1, 2, 2))$nugget, 1e-6)
})
