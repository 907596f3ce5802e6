test_that("on dense patches, beta and its error are those of the exact model", {
  withr::local_seed(1)
  data <- expand.grid(east = 1:13 / 52, north = 1:13 / 52, patch = 1:13)
  data[1:2] <- data[1:2] + matrix(runif(26, 0, 20), 13)[data$patch, ]
  data$y <- data$east + rnorm(nrow(data), sd = 4)
  kernel <- kernel_matern(0.5, 8.5, 8, ard = FALSE) + kernel_matern(0.5, 0.1, 6, ard = FALSE)
  fit <- function(...) sgp_fit(y ~ east + north, data, kernel = kernel, sigma = 1.5, ...)
  exact <- fit(method = "exact")
  gap <- function(other) abs(coef(other) - coef(exact)) / sqrt(drop(vcov(exact)))
  expect_gt(gap(fit(inducing = 0)), 0.2)
  expect_lt(gap(fit()), 0.1)
  expect_close(sqrt(vcov(fit())), sqrt(vcov(exact)), 0.05)
})

test_that("a short range takes no inducing points", {
  data <- withr::with_seed(1, data.frame(a = runif(2500), b = runif(2500), y = rnorm(2500)))
  fit <- sgp_fit(y ~ a + b, data, kernel = kernel_matern(0.5, 0.02, 1), sigma = 0.3)
  expect_identical(inducing_count(component_of(fit)$model), 0L)
})
