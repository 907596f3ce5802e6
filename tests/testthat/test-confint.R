test_that("coefficients have normal intervals, and parameters have them in logs", {
  fit <- sgp_fit(y ~ x, sine_rows(50), ~ x + I(2 * x), kernel_se(2))
  expect_equal(confint(fit, level = 0.9), confint.default(fit, level = 0.9))
  noise <- sgp_parameters(fit, se = TRUE)[3, ]
  limits <- confint(fit, c("sigma", "x", "lengthscale"))
  expect_close(log(limits[1, ] / noise$estimate), qnorm(c(0.025, 0.975)) * noise$std.error / noise$estimate)
  expect_identical(limits[2, ], confint(fit, 2)[1, ])
  expect_true(all(is.na(limits[3, ])))
  expect_snapshot(confint(fit, c("x", "noise")), error = TRUE)
})

test_that("the basis may be empty, or have a column named as a parameter", {
  rows <- transform(sine_rows(30), sd = x)
  expect_identical(dim(confint(sgp_fit(y ~ x, rows, ~0, kernel_se(2)))), c(0L, 2L))
  fit <- sgp_fit(y ~ x, rows, ~sd, kernel_se(2))
  expect_close(mean(confint(fit, "sd")), coef(fit)[["sd"]])
  expect_close(prod(confint(fit, "sd.1")), sgp_parameters(fit)$estimate[2]^2)
})
