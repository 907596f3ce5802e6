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
  rows <- mixed_rows(50)
  for (method in every_method) {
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
