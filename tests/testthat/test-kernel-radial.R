test_that("the Matern of any smoothness is its Bessel function at every distance", {
  r <- 10^seq(-9, 3, length.out = 700)
  for (nu in c(0.02, 0.3, 1, 2, 3.7, 12)) {
    t <- sqrt(2 * nu) * r
    expect_lt(max(abs(matern_at(r, nu) - 2^(1 - nu) / gamma(nu) * t^nu * besselK(t, nu))), 1e-12)
    expect_identical(matern_at(c(0, 1e80), nu), c(1, 0))
  }
  for (nu in c(1e9, 1e300)) expect_lt(max(abs(matern_at(r, nu) - exp(-r^2 / 2))), 1e-8)
})

test_that("an estimated smoothness is the best of the fixed ones", {
  rows <- withr::with_seed(1, {
    x <- runif(150)
    data.frame(x = x, y = drop(rnorm(150) %*% chol(matrix(matern_at(abs(c(outer(x, x, "-"))) / 0.2, 0.9), 150))))
  })
  fit <- function(nu) sgp_fit(y ~ x, rows, kernel = kernel_matern(nu), sigma = 0.001, prior = "none")
  free <- fit(sgp_estimate())
  nu <- sgp_parameters(free)$estimate[1L]
  expect_close(nu, 0.9, 0.2)
  expect_close(logLik(fit(nu)), logLik(free), 1e-5)
  for (other in nu * c(0.9, 1.1)) expect_lt(logLik(fit(other)), logLik(free))
})

test_that("kernels stay finite where correlations underflow", {
  rows <- data.frame(x = c(0, 1e-200, 1, 40, 1e3, 1e4), y = c(1, 1.2, 3, 2, 5, 4))
  from <- sgp_estimate
  materns <- lapply(list(0.5, 1.5, 2.5, Inf, from(0.7)), kernel_matern, from(1), from(1))
  for (kernel in c(materns, list(kernel_rq(from(900), from(1), 1)))) {
    fit <- sgp_fit(y ~ x, rows, kernel = kernel, sigma = 0.3, control = sgp_control(max_iter = 0))
    expect_matches_oracle(fit, oracle_of(fit, rows), data.frame(x = c(0.5, -1e30)))
    expect_gradient_matches(fit)
  }
})
