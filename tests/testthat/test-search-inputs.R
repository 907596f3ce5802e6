test_that("among very many inputs the few that matter are found, alone or together, and the noise keeps its size", {
  signal <- function(rows) with(rows, 3 * V7 + sin(6 * V50) + 12 * (V7 - 0.5) * (V140 - 0.5))
  rows <- uniform_rows(300, 200, 1, signal, 0.2)
  fit <- sgp_fit(y ~ . - truth, rows)
  expect_lt(sum(!sgp_parameters(fit)$fixed), 20)
  expect_close(sigma(fit), 0.2, 0.2)
  expect_lt(truth_error(fit, uniform_rows(200, 200, 2, signal, 0)), 0.12)
  expect_output(print(fit), "inputs that stand out")
})

test_that("inputs that each matter a little are pooled", {
  signal <- function(rows) drop(as.matrix(rows[1:150]) %*% rep(c(-1, 1), 75))
  rows <- uniform_rows(220, 150, 1, signal, 0.3)
  fit <- sgp_fit(y ~ . - truth, rows)
  expect_lt(truth_error(fit, uniform_rows(200, 150, 2, signal, 0)), 0.25 * sd(rows$y))
  expect_restarts(fit, y ~ . - truth, rows)
})

test_that("forward regression takes what is new in a feature, and nothing from noise", {
  withr::local_seed(1)
  x <- matrix(rnorm(100 * 300), 100)
  x[, 2] <- x[, 1] + 0.1 * x[, 2]
  x <- scale(x)
  expect_setequal(forward_regression(x, 5 * x[, 1] - 4 * x[, 2] + rnorm(100, sd = 0.1))$picked, 1:2)
  expect_length(forward_regression(x, rnorm(100))$picked, 0L)
})

test_that("the points of a spectrum are stood for by some of them, and unrelated inputs are not", {
  withr::local_seed(1)
  spectra <- matrix(rnorm(200 * 10), 200) %*% outer(1:10, 1:150, function(k, at) cos(k * at / 50))
  expect_length(spanning_inputs(list(x = spectra), 1:150), input_settings$most_picked)
  expect_null(spanning_inputs(list(x = matrix(rnorm(200 * 150), 200)), 1:150))
})
