log_errors <- function(fit) with(sgp_parameters(fit, se = TRUE), std.error / estimate)

test_that("standard errors invert the curvature of the likelihood under every method", {
  rows <- sine_rows(60)
  for (method in every_method) {
    count <- if (method == "sd") 40 else 10
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(), reml = method == "exact", m = count)
    value <- function(at) as.numeric(sgp_objective(fit)(at))
    hessian <- optimHess(log(sgp_parameters(fit)$estimate), value)
    expect_close(log_errors(fit), sqrt(diag(solve(hessian))), 1e-3, method)
  }
})

test_that("a period seen over many cycles has its small standard error", {
  rows <- transform(sine_rows(80), x = x + 2 * pi * 40 * seq_along(x))
  fit <- sgp_fit(y ~ x, rows, kernel = kernel_periodic(sgp_estimate(2 * pi, 6.283, 6.2834), 1, 1), sigma = 0.1)
  fit$parameters[c("lower", "upper")] <- list(rep(1e-3, 4), rep(1e3, 4))
  hessian <- optimHess(log(fit$model$theta[1]), sgp_objective(fit), control = list(ndeps = 1e-8))
  expect_close(log_errors(fit)[1] * sqrt(hessian), 1, 1e-3)
})

test_that("fixed, bounded and unidentified parameters get NA and spoil no others", {
  rows <- transform(sine_rows(60), constant = 1)
  plain <- log_errors(sgp_fit(y ~ x, rows, kernel = kernel_se(2)))
  expect_identical(is.na(plain), c(TRUE, FALSE, FALSE))
  expect_close(log_errors(sgp_fit(y ~ x, rows, kernel = kernel_se(2) + kernel_se(2))), c(rep(NA, 4), plain[3]), 1e-2)
  expect_close(
    log_errors(sgp_fit(y ~ x + constant, rows, kernel = kernel_se()))[c(2, 1, 3, 4)],
    c(NA, log_errors(sgp_fit(y ~ x, rows, kernel = kernel_se()))), 1e-2
  )
  bounded <- sgp_fit(y ~ x, rows, kernel = kernel_se(), sigma = sgp_estimate(lower = 0.3))
  expect_close(log_errors(bounded), log_errors(sgp_fit(y ~ x, rows, kernel = kernel_se(), sigma = 0.3)), 1e-2)
  expect_true(all(is.na(log_errors(sgp_fit(y ~ x, rows, kernel = kernel_se(1, 1), sigma = 1)))))
})
