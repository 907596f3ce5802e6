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

test_that("the frame, the matrix and the weights are lm()'s", {
  rows <- mixed_rows(30)
  rows$z[4] <- NA
  fit <- sgp_fit(exp(y) ~ offset(o) + log(a), rows, ~ g * z + log(a), kernel_se(1, 1),
    sigma = 1, weights = w, na.action = na.exclude
  )
  linear <- lm(exp(y) ~ offset(o) + g * z + log(a), rows, weights = w, na.action = na.exclude)
  frame <- model.frame(fit)
  expect_setequal(names(frame), names(model.frame(linear)))
  expect_equal(frame[names(frame)], model.frame(linear)[names(frame)])
  for (part in c(model.response, model.offset, model.weights)) expect_equal(part(frame), part(model.frame(linear)))
  expect_equal(model.matrix(fit), model.matrix(linear)[, ])
  expect_equal(weights(fit), weights(linear), ignore_attr = TRUE)
  expect_equal(model.matrix(fit, rows[3:5, ]), model.matrix(fit)[c("3", "5"), ])
  expect_equal(model.frame(fit, rows[3:5, ])[1:3], frame[c("3", "5"), 1:3])
})

test_that("formulas and terms have the dot written out", {
  fit <- sgp_fit(y ~ ., mixed_rows(20)[c("y", "a", "b")], "linear", kernel_se(1, 1), sigma = 1)
  expect_identical(deparse(formula(fit)), "y ~ a + b")
  expect_identical(deparse(formula(fit, basis = TRUE)), "~a + b")
  expect_identical(labels(terms(fit)), c("a", "b"))
  expect_identical(attr(terms(fit, basis = TRUE), "response"), 0L)
  expect_null(weights(fit))
})

test_that("deviance, residual degrees of freedom and either likelihood are those of lm() without a process", {
  plain <- lm(dist ~ speed, cars)
  fit <- sgp_fit(dist ~ speed, cars, basis = ~speed, kernel = kernel_se(1, 1e-4), sigma = sigma(plain))
  expect_close(c(deviance(fit), df.residual(fit)), c(deviance(plain), df.residual(plain)))
  expect_close(logLik(fit, REML = TRUE), logLik(plain, REML = TRUE))
  expect_close(logLik(update(fit, reml = TRUE), REML = FALSE), logLik(fit))
})

test_that("no method drops an argument in silence", {
  fit <- unit_fit(y ~ x, sine_rows(20))
  methods <- list(
    coef, vcov, sigma, nobs, logLik, fitted, residuals, family, formula, terms, model.frame, model.matrix, deviance,
    df.residual, hatvalues, rstandard, drop1, summary, simulate
  )
  for (method in methods) expect_warning(method(fit, robust = TRUE), "robust", class = "sgp_unused_argument_warning")
})
