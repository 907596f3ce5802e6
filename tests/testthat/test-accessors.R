test_that("Pearson residuals carry the weights, as in lm()", {
  rows <- mixed_rows(20)
  rows$a[3] <- NA
  fit <- sgp_fit(y ~ a, rows, kernel = kernel_se(1, 1), sigma = 0.3, weights = w, na.action = na.exclude)
  expect_equal(residuals(fit), rows$y - fitted(fit))
  expect_equal(residuals(fit, type = "pearson"), sqrt(rows$w) * residuals(fit))
  plain <- update(fit, weights = NULL)
  expect_identical(residuals(plain, type = "deviance"), residuals(plain))
})

test_that("arguments that change the result of other models are not ignored", {
  rows <- mixed_rows(20)
  fit <- sgp_fit(y ~ a, rows, kernel = kernel_se(1, 1), sigma = 0.3)
  expect_snapshot(error = TRUE, {
    residuals(fit, type = "partial")
    residuals(fit, newdata = rows)
    fitted(fit, newdata = rows)
    predict(fit, rows, interval = "prediction", pred.var = 2)
    sgp_fit(y ~ a, rows, offset = o)
  })
})
