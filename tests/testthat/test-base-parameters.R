test_that("a number is used as given, and everything else is estimated", {
  for (method in every_case) {
    rows <- sine_rows(size_for(method, 50))
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_rq(alpha = 2, sd = 0.77), m = 30, prior = "none")
    parameters <- sgp_parameters(fit)
    expect_identical(parameters$fixed, c(TRUE, FALSE, TRUE, FALSE))
    expect_identical(parameters$estimate[c(1, 3)], c(2, 0.77))
    expect_identical(attr(logLik(fit), "df"), 3L)
    if (method != "auto") expect_lt(max(abs(attr(sgp_objective(fit)(), "gradient"))), 0.05, label = method)
  }
})

test_that("max_iter = 0 stays at the starts", {
  kernel <- kernel_periodic(sgp_estimate(3), sgp_estimate(0.4), sgp_estimate(1e4))
  control <- sgp_control(max_iter = 0)
  for (method in every_case) {
    rows <- sine_rows(size_for(method, 30))
    fit <- fit_by(method, y ~ x, rows, kernel = kernel, sigma = sgp_estimate(2), control = control)
    expect_close(sgp_parameters(fit)$estimate / c(3, 0.4, 1e4, 2), rep(1, 4), 1e-12, method)
  }
})

test_that("a bound that binds gives the fit with the parameter fixed there, and no warning", {
  rows <- sine_rows(50)
  for (method in every_method) {
    fit <- function(scale, sigma) {
      fit_by(method, y ~ x, rows, kernel = kernel_se(scale), sigma = sigma, m = 30, prior = "none")
    }
    bounded <- expect_silent(fit(sgp_estimate(upper = 0.6), sgp_estimate(lower = 0.3)))
    expect_close(sgp_parameters(bounded)$estimate[c(1, 3)], c(0.6, 0.3), info = method)
    expect_close(logLik(bounded), logLik(fit(0.6, 0.3)), 1e-5, method)
  }
})

test_that("bounds hold for each input, far outside the defaults, and when they meet", {
  rows <- mixed_rows(40)
  lengthscales <- function(...) {
    sgp_parameters(sgp_fit(y ~ a + b, rows, kernel = kernel_se(sgp_estimate(...))))$estimate[1:2]
  }
  found <- lengthscales(lower = c(b = 50, a = 0.01), upper = c(b = 60, a = 0.02))
  expect_true(all(found >= c(0.01, 50) & found <= c(0.02, 60)))
  expect_true(all(lengthscales(lower = 1e9) >= 1e9))
  expect_true(all(lengthscales(upper = 1e-9) <= 1e-9))
  expect_close(lengthscales(lower = 2, upper = 2), c(2, 2))
})

test_that("bad starts and bounds are refused", {
  expect_snapshot(error = TRUE, {
    sgp_estimate(0)
    sgp_estimate(lower = -1)
    sgp_estimate(upper = NA)
    sgp_fit(dist ~ speed, cars, sigma = sgp_estimate(5, upper = 2))
    sgp_fit(dist ~ speed, cars, sigma = sgp_estimate(c(1, 2)))
  })
})

test_that("units do not change the fit under any kind of kernel", {
  rows <- transform(sine_rows(60), y = y + x / 3)
  scaled <- transform(rows, x = 1e5 * x - 3e6, y = 1e-6 * y)
  kernels <- list(
    kernel_rq(), kernel_linear() + kernel_se(), kernel_linear() * kernel_se(), kernel_periodic() + kernel_linear()
  )
  for (kernel in kernels) {
    expected <- logLik(sgp_fit(y ~ x, rows, kernel = kernel))
    expect_close(logLik(sgp_fit(y ~ x, scaled, kernel = kernel)) + 60 * log(1e-6), expected, 1e-4, format(kernel))
  }
})

test_that("the scale of the weights moves only sigma", {
  for (method in every_case) {
    rows <- mixed_rows(size_for(method, 50))
    fit <- function(scale) fit_by(method, y ~ a + b, rows, kernel = kernel_se(), weights = scale * w, m = 25)
    plain <- fit(1)
    scaled <- fit(1e12)
    expect_close(sigma(scaled), 1e6 * sigma(plain), 1e-3, method)
    expect_close(fitted(scaled), fitted(plain), 1e-3, method)
  }
})

test_that("a row of negligible weight changes nothing", {
  rows <- sine_rows(80)
  for (method in c("exact", "vfe", "fic", "vecchia")) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(), weights = c(1e-12, rep(1, 79)), m = 20)
    expect_close(sigma(fit), sigma(fit_by(method, y ~ x, rows[-1, ], kernel = kernel_se(), m = 20)), 0.05, method)
  }
})

test_that("a response far from zero is fitted without an intercept", {
  rows <- transform(sine_rows(80), y = y + 1e4)
  fit <- sgp_fit(y ~ x, rows, basis = ~0)
  expect_lt(sqrt(mean((fitted(fit) - 1e4 - sin(rows$x))^2)), 0.1)
})

test_that("scales whose squares cannot be held are refused", {
  expect_snapshot(error = TRUE, {
    sgp_fit(dist ~ speed, transform(cars, dist = 1e200 * dist))
    sgp_fit(dist ~ speed, transform(cars, speed = 1e-200 * speed))
    sgp_fit(dist ~ speed, cars, sigma = 1e200)
  })
})
