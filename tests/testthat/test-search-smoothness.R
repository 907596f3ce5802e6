matern_draw <- function(nu, n = 150) {
  withr::with_seed(3, {
    x <- runif(n, 0, 10)
    data.frame(x, y = drop(rnorm(n) %*% chol(oracle_matern(abs(outer(x, x, "-")), nu) + diag(1e-4, n))))
  })
}

test_that("the smoothness that is chosen is the likeliest of the four", {
  choices <- c(0.5, 1.5, 2.5, Inf)
  for (truth in choices) {
    rows <- matern_draw(truth)
    each <- vapply(choices, function(nu) c(logLik(sgp_fit(y ~ x, rows, kernel = kernel_matern(nu)))), 0)
    fit <- sgp_fit(y ~ x, rows)
    expect_identical(leaf_smoothness(fit$model$layout$leaves[[1L]]), choices[which.max(each)])
    expect_close(logLik(fit), max(each), 1e-4)
  }
})

test_that("vecchia tells rough from smooth", {
  chosen <- function(rows) leaf_smoothness(fit_by("vecchia", y ~ x, rows, m = 0, k = 20)$model$layout$leaves[[1L]])
  expect_identical(chosen(matern_draw(0.5)), 0.5)
  expect_gte(chosen(matern_draw(Inf)), 2.5)
})

test_that("each Matern kernel in a model chooses for itself, and a given smoothness stays", {
  rows <- transform(matern_draw(0.5), u = sine_rows(150)$x)
  rows$y <- rows$y + 4 * sin(rows$u)
  smoothness <- function(nu) {
    fit <- sgp_fit(y ~ x + u, rows, kernel = kernel_matern(inputs = "x") + kernel_matern(nu, inputs = "u"))
    vapply(fit$model$layout$leaves, leaf_smoothness, 0)
  }
  expect_identical(smoothness(NULL), c(0.5, Inf))
  expect_identical(smoothness(1.5), c(0.5, 1.5))
})

test_that("the smoothness is chosen when nothing else is left to estimate", {
  rows <- matern_draw(1.5)
  loglik <- function(nu) c(logLik(sgp_fit(y ~ x, rows, kernel = kernel_matern(nu, 1, 1), sigma = 0.01)))
  expect_close(loglik(NULL), max(vapply(c(0.5, 1.5, 2.5, Inf), loglik, 0)))
})
