test_that("averages, groups and weights carry the joint covariance", {
  local_marginaleffects()
  rows <- mixed_rows(30)
  by_group <- prop.table(model.matrix(~ 0 + g, rows) * rows$w, 2L)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + g, rows, kernel = kernel_se(c(1, 2), 1), sigma = 0.3)
    found <- marginaleffects::avg_predictions(fit, newdata = rows, by = "g", wts = "w")
    expect_close(vcov(found), covariance_of_sums(fit, rows, by_group), 1e-6, method)

    found <- marginaleffects::avg_comparisons(fit, variables = list(a = 3))
    both <- rbind(transform(rows, a = a + 3), rows)
    expect_close(found$std.error^2, covariance_of_sums(fit, both, rep(c(1, -1), each = 30) / 30), 1e-6, method)
  }
})

test_that("the average slope has the variance of a dense finite difference", {
  local_marginaleffects()
  rows <- sine_rows(30)
  both <- data.frame(x = c(rows$x + 0.005, rows$x - 0.005))
  for (method in c("exact", "fic")) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(1, 1), sigma = 0.1)
    expected <- covariance_of_sums(fit, both, rep(c(100, -100), each = 30) / 30)
    expect_ratio_near_one(marginaleffects::avg_slopes(fit)$std.error^2, expected, 1e-3, method)
  }
})

test_that("ratios, elasticities and hypotheses follow the delta method", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ x, transform(sine_rows(30), y = y + 5), kernel = kernel_se(1, 1), sigma = 0.1)
  new <- data.frame(x = c(3, 6))
  mean <- predict(fit, new)
  found <- marginaleffects::comparisons(fit, newdata = head(new, 1), variables = list(x = 3), comparison = "ratio")
  expect_close(found$std.error^2, covariance_of_sums(fit, new, c(-mean[2] / mean[1]^2, 1 / mean[1])), 1e-4)

  around <- data.frame(x = 3 + c(0.005, -0.005, 0))
  slope <- predict(fit, new, type = "gradient")
  found <- marginaleffects::slopes(fit, newdata = head(new, 1), slope = "eydx")
  expected <- covariance_of_sums(fit, around, c(100, -100, -slope[1] / mean[1]) / mean[1])
  expect_ratio_near_one(found$std.error^2, expected, 1e-3)

  direct <- marginaleffects::slopes(fit, newdata = new, hypothesis = "b1 / b2 = 0")
  later <- marginaleffects::hypotheses(marginaleffects::slopes(fit, newdata = new), "b1 / b2 = 0")
  expect_ratio_near_one(direct$std.error, later$std.error, 1e-4)
})

test_that("an average over too many rows has no standard error, and says so", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ x, sine_rows(10), kernel = kernel_se(1, 1), sigma = 0.1)
  new <- data.frame(x = seq(0, 10, length.out = most_probed_rows + 1L))
  expect_warning(found <- marginaleffects::avg_predictions(fit, newdata = new), class = "sgp_no_errors_warning")
  expect_close(found$estimate, mean(predict(fit, new)))
  expect_identical(found$std.error, NA_real_)
})
