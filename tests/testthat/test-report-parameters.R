log_errors <- function(fit) with(sgp_parameters(fit, se = TRUE), std.error / estimate)

test_that("standard errors invert the curvature of the likelihood under every method", {
  rows <- sine_rows(60)
  for (method in every_method) {
    count <- if (method == "sd") 40 else 10
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(), prior = "none", reml = method == "exact", m = count)
    value <- function(at) as.numeric(sgp_objective(fit)(at))
    hessian <- optimHess(log(sgp_parameters(fit)$estimate), value)
    expect_close(log_errors(fit), sqrt(diag(solve(hessian))), 1e-3, method)
  }
})

test_that("a period seen over many cycles has its small standard error", {
  rows <- transform(sine_rows(80), x = x + 2 * pi * 40 * seq_along(x))
  kernel <- kernel_periodic(sgp_estimate(2 * pi, 6.283, 6.2834), 1, 1)
  fit <- sgp_fit(y ~ x, rows, kernel = kernel, sigma = 0.1, prior = "none")
  fit <- component_of(fit)
  fit$parameters[c("lower", "upper")] <- list(rep(1e-3, 4), rep(1e3, 4))
  hessian <- optimHess(log(component_of(fit)$model$theta[1]), sgp_objective(fit), control = list(ndeps = 1e-8))
  expect_close(log_errors(fit)[1] * sqrt(hessian), 1, 1e-3)
})

test_that("fixed, bounded and unidentified parameters get NA and spoil no others", {
  rows <- transform(sine_rows(60), constant = 1)
  maximize <- function(...) sgp_fit(..., prior = "none")
  plain <- log_errors(maximize(y ~ x, rows, kernel = kernel_se(2)))
  expect_identical(is.na(plain), c(TRUE, FALSE, FALSE))
  expect_close(log_errors(maximize(y ~ x, rows, kernel = kernel_se(2) + kernel_se(2))), c(rep(NA, 4), plain[3]), 1e-2)
  expect_close(
    log_errors(maximize(y ~ x + constant, rows, kernel = kernel_se()))[c(2, 1, 3, 4)],
    c(NA, log_errors(maximize(y ~ x, rows, kernel = kernel_se()))), 1e-2
  )
  bounded <- maximize(y ~ x, rows, kernel = kernel_se(), sigma = sgp_estimate(lower = 0.3))
  expect_close(log_errors(bounded), log_errors(maximize(y ~ x, rows, kernel = kernel_se(), sigma = 0.3)), 1e-2)
  expect_true(all(is.na(log_errors(maximize(y ~ x, rows, kernel = kernel_se(1, 1), sigma = 1)))))
})

test_that("under the weak prior they invert the curvature of the posterior, and an idle input keeps one", {
  rows <- transform(sine_rows(50), idle = cos(1:50))
  fit <- sgp_fit(y ~ x + idle, rows, kernel = kernel_se(), reml = TRUE)
  objective <- sgp_objective(fit)
  prior <- fit_problem(component_of(fit))$prior
  value <- function(at) as.numeric(objective(at)) + prior$penalty(at - log(component_of(fit)$parameters$unit))$value
  expect_close(log_errors(fit), sqrt(diag(solve(optimHess(log(sgp_parameters(fit)$estimate), value)))), 1e-3)
})

test_that("a parameter that can be negative is taken as it is", {
  fit <- sgp_fit(y ~ a + b, mixed_rows(50), kernel = kernel_se(rotate = TRUE))
  table <- sgp_parameters(fit, se = TRUE)
  turn <- grep("rotate", table$parameter)
  expected <- table$estimate[turn] + qnorm(c(0.025, 0.975)) * table$std.error[turn]
  expect_close(confint(fit, table$parameter[turn]), expected)
  at <- replace(log(abs(table$estimate)), turn, table$estimate[turn])
  objective <- sgp_objective(fit)
  expect_close(objective(at), -logLik(fit))
  expect_close(attr(objective(at + 0.1), "gradient"), finite_differences(objective, at + 0.1), 1e-6)
})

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

test_that("confint() warns that it has no other method", {
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_se(1, 1), sigma = 0.1)
  expect_warning(confint(fit, method = "profile"), class = "sgp_unused_argument_warning")
})
