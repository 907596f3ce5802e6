test_that("rounding does not swamp the slopes of a very smooth fit, or of a response far from zero", {
  local_marginaleffects()
  rows <- transform(sine_rows(50, noise = 0.01), y = y - sin(x) + x^2 / 10)
  new <- data.frame(x = c(1, 5, 9, 20))
  smooth <- sgp_fit(y ~ x, rows, kernel = kernel_se(100, 1000), sigma = 0.01)
  shifted <- sgp_fit(I(y + 1e6) ~ x, rows, kernel = kernel_se(5, 5), sigma = 0.01)
  noise_free <- sgp_fit(y ~ x, sine_rows(50, noise = 0), kernel = kernel_se(3, 3), sigma = 1e-5)
  for (fit in list(smooth, shifted, noise_free)) {
    expected <- predict(fit, new, type = "gradient", se.fit = TRUE)$se.fit
    expect_ratio_near_one(marginaleffects::slopes(fit, newdata = new)$std.error, expected, 1e-3)
  }
})

test_that("Matern 1/2 has standard errors for steps and for the trend, and none for its slopes", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ a, mixed_rows(30), basis = ~z, kernel = kernel_matern(0.5, 1, 1), sigma = 0.3)
  expect_close(marginaleffects::avg_slopes(fit)$std.error, c(NA, sqrt(vcov(fit)["z", "z"])), 1e-5)
  found <- marginaleffects::comparisons(fit, newdata = data.frame(a = 1, z = 0), variables = "a")
  expect_close(found$std.error^2, covariance_of_sums(fit, data.frame(a = 1:2, z = 0), c(-1, 1)), 1e-6)
})
