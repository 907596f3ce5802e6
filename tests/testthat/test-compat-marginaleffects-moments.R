test_that("a change of neighbours is not taken for a slope", {
  local_marginaleffects()
  fit <- sgp_fit(
    y ~ x, sine_rows(4000, noise = 0.5),
    kernel = kernel_se(1, 1), sigma = 0.5, method = "vecchia", inducing = 0, neighbors = 5
  )
  new <- data.frame(x = seq(1, 9, length.out = 30))
  expected <- predict(fit, new, type = "gradient", se.fit = TRUE)
  naive <- (predict(fit, new + 5e-4) - predict(fit, new - 5e-4)) / 1e-3
  expect_gt(max(abs(naive - expected$fit)), 1)
  found <- marginaleffects::slopes(fit, newdata = new)
  expect_close(found$estimate, expected$fit, 1e-5)
  expect_ratio_near_one(found$std.error, expected$se.fit, 1e-3)
})

test_that("max_memory takes away the covariance first, and then the standard errors that cannot be had", {
  local_marginaleffects()
  rows <- data.frame(x = seq(0, 10, length.out = 300), part = rep(c("a", "b", "c"), c(20, 100, 180)))
  fit <- fit_by("fic", y ~ x, sine_rows(30), kernel = kernel_se(1, 1), sigma = 0.1)
  expected <- marginaleffects::avg_predictions(fit, newdata = rows, by = "part")$std.error
  fit$control <- sgp_control(max_memory = 5e5)
  expect_snapshot(found <- marginaleffects::avg_predictions(fit, newdata = rows, by = "part"))
  expect_close(found$std.error, c(expected[1:2], NA))
  expect_error(vcov(found), class = "sgp_error")
})
