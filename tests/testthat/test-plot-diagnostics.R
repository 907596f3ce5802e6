test_that("relevance is spread over length scale, weighted by the variance of each summand", {
  rows <- mixed_rows(30)
  spread <- sqrt(colMeans(scale(rows[c("a", "b")], scale = FALSE)^2))
  relevance <- function(kernel) input_relevance(unit_fit(y ~ a + b, rows, kernel = kernel))
  expect_equal(relevance(kernel_matern(1.5, c(2, 5), 3)), spread / c(2, 5))
  expect_equal(relevance(kernel_se(2, 3, inputs = "a") + kernel_se(1, 4, inputs = "b")), spread * c(0.6 / 2, 0.8))
})

test_that("the diagnostics are those of sgp_loo(), without the excluded rows", {
  rows <- sine_rows(40)
  rows$y[5] <- NA
  fit <- unit_fit(y ~ x, rows, na.action = na.exclude)
  loo <- sgp_loo(fit)[-5, ]
  z <- loo$residual / loo$se
  panels <- panels_of(fit, "loo")
  expect_equal(panels$observed$points, data.frame(x = loo$fit, y = rows$y[-5]))
  expect_equal(panels$qq$points, as.data.frame(qqnorm(sort(z), plot.it = FALSE)))
  expect_equal(panels$calibration$curve$y[51], mean(abs(z) <= qnorm(0.75)))
})

test_that("a thinned Q-Q plot keeps the extremes", {
  z <- qt(ppoints(1e5), 3)
  points <- normal_quantiles(z)
  expect_lte(nrow(points), 1001)
  expect_equal(c(head(points$y, 3), tail(points$y, 3)), c(head(z, 3), tail(z, 3)))
})
