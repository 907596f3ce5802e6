skewed_rows <- function(n, draw = function(n) exp(3 * rnorm(n))) {
  withr::with_seed(1, data.frame(x = draw(n), y = rnorm(n)))
}

warped_values <- function(bound, x = bound$x) kernel_features(bound$model, x)[, 1L]

test_that("a rotation and a warp start by changing nothing, and keep the other parameters as they were", {
  plain <- bound_kernel(kernel_matern(1.5))
  extended <- bound_kernel(kernel_matern(1.5, rotate = TRUE, warp = TRUE))
  expect_close(own_covariance(extended), own_covariance(plain), 1e-12)
  expect_identical(subset_parameters(extended$parameters, 1:4), plain$parameters)
  expect_identical(extended$parameters$penalized, extended$parameters$kind == "warp")
})

test_that("a warp rises, has a continuous slope, and is straight beyond the data", {
  bound <- moved_kernel(kernel_se(warp = TRUE), y ~ x, skewed_rows(200, rexp))
  knots <- bound$model$layout$leaves[[1L]]$settings$knots[[1L]]
  slope <- function(x, step) (warped_values(bound, cbind(x + step)) - warped_values(bound, cbind(x))) / step
  expect_true(all(slope(seq(-2, 10, 0.01), 0.01) > 0))
  expect_close(slope(knots, 1e-7), slope(knots, -1e-7), 1e-4)
  expect_close(slope(range(knots) + c(-50, 50), 1), slope(range(knots), c(-1, 1)))
})

test_that("the second start makes any input about uniform", {
  draws <- list(
    function(n) exp(3 * rnorm(n)), function(n) -rexp(n), runif, rnorm, function(n) c(-9999, runif(n - 1)),
    function(n) rnorm(n, 8 * rbinom(n, 1, 0.5))
  )
  for (draw in draws) {
    bound <- bound_kernel(kernel_se(warp = TRUE), y ~ x, skewed_rows(1000, draw))
    bound$model$theta <- warp_start(bound$model$layout, bound$parameters)
    bulk <- rank(bound$x) > 20 & rank(bound$x) <= 980
    expect_gt(cor(warped_values(bound)[bulk], rank(bound$x)[bulk]), 0.98)
  }
})

test_that("a skewed input is fitted about as well as its logarithm", {
  rows <- withr::with_seed(2, transform(skewed_rows(400), y = sin(log(x)) + rnorm(400, sd = 0.1)))
  error <- function(formula, ...) {
    fit <- sgp_fit(formula, rows[1:100, ], kernel = kernel_matern(2.5, ...))
    median(abs(predict(fit, rows[-(1:100), ]) - sin(log(rows$x[-(1:100)]))))
  }
  expect_lt(error(y ~ x, warp = TRUE), 1.5 * error(y ~ log(x)))
  expect_gt(error(y ~ x), 3 * error(y ~ log(x)))
})

test_that("the curves for a plot are the warps in the inputs' own units, and two values need none", {
  bound <- moved_kernel(kernel_se(rotate = TRUE, warp = TRUE), y ~ a + I(1 * (b > 0)) + g)
  curves <- described(bound)[[1L]]$warps
  expect_named(curves, "a")
  leaf <- bound$model$layout$leaves[[1L]]
  slopes <- exp(drop(leaf$settings$basis[[1L]] %*% bound$model$theta[leaf$parameters$warp]))
  expect_close(diff(curves$a$warped), diff(oracle_warp(curves$a$x, leaf$settings$knots[[1L]], slopes)))
  expect_identical(range(curves$a$x), range(bound$x[, 1L]))
})

test_that("named inputs alone are warped, with the parameters that they have among all", {
  names_of <- function(warp) bound_kernel(kernel_se(warp = warp))$parameters$name
  expect_identical(names_of("b"), grep("warp.a", names_of(TRUE), value = TRUE, invert = TRUE, fixed = TRUE))
  expect_identical(names_of(character()), names_of(FALSE))
  expect_error(names_of(c("a", "g")), "`g` in `warp` is not among", class = "sgp_error")
})

test_that("a wild value costs the others no precision", {
  for (wild in c(-3.4e38, -9999, 3.4e38)) {
    bound <- bound_kernel(kernel_se(warp = TRUE), y ~ x, skewed_rows(60, function(n) c(wild, runif(n - 1))))
    expect_close(diff(warped_values(bound)[-1L]) * bound$model$theta[1L], diff(bound$x[-1L]))
  }
})
