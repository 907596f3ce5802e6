test_that("auto is exact on small data, and vecchia on large or when asked for its settings", {
  chosen <- function(n, ...) sgp_fit(y ~ x, sine_rows(n), kernel = kernel_se(1, 1), sigma = 0.1, ...)$method
  expect_identical(chosen(100), "exact")
  expect_identical(chosen(8000), "vecchia")
  expect_identical(chosen(100, neighbors = 5), "vecchia")
  expect_identical(chosen(1000, control = sgp_control(max_memory = 5e6)), "vecchia")
})

test_that("the default approximation predicts about as well as the exact model", {
  rows <- mixed_rows(1200)
  new <- mixed_rows(100, seed = 2)
  kernel <- kernel_matern(2.5, c(1.5, 3, 5, 10), 2)
  fit <- sgp_fit(y ~ a + b + g + z, rows, kernel = kernel, sigma = 0.2, method = "vecchia")
  approximate <- predict(fit, new, se.fit = TRUE)
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((approximate$fit - exact$fit) / exact$se.fit)^2)), 0.3)
  expect_close(approximate$se.fit, exact$se.fit, 0.05)
})

test_that("the default approximation averages out heavy noise as the exact model does", {
  fit <- sgp_fit(y ~ x, sine_rows(3000, noise = 2), kernel = kernel_se(1.5, 1), sigma = 2)
  new <- data.frame(x = seq(0, 10, 0.1))
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((predict(fit, new) - exact$fit) / exact$se.fit)^2)), 0.3)
})
