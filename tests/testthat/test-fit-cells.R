wave <- function(rows) sin(7 * rows$a) * cos(5 * rows$b)

# In order of `a`, so that no part looks like the whole.
wave_rows <- function(n = 30000, seed = 1) {
  withr::local_seed(seed)
  rows <- data.frame(a = sort(runif(n)), b = runif(n), dose = rnorm(n), w = runif(n, 0.5, 2))
  cbind(rows, y = wave(rows) + 0.5 * rows$dose + rnorm(n) / sqrt(rows$w), present = rbinom(n, 1, plogis(wave(rows))))
}

rows <- wave_rows()
new <- transform(wave_rows(300, seed = 2), dose = 0)
# Enough for about 10,000 rows.
little <- sgp_control(max_memory = 6e6)
kind_of <- function(fit) component_of(fit)$held$kind
error_of <- function(fit) sqrt(mean((predict(fit, new, type = "link") - wave(new))^2))

wave_fit <- function(data, control = little) {
  sgp_fit(y ~ a + b, data, basis = ~dose, kernel = kernel_se(), inducing = 0, weights = w, control = control) # nolint
}

pooled <- wave_fit(shards_of(rows))

test_that("rows beyond max_memory pool into cells, and give the fit in memory", {
  whole <- wave_fit(rows, sgp_control())
  expect_identical(c(pooled$method, kind_of(pooled)), c("vecchia", "cells"))
  expect_lt(nrow(component_of(pooled)$cells$x), 5000)
  expect_equal(nobs(pooled), 30000)
  expect_lt(error_of(pooled), 1.1 * error_of(whole))
  # Only the contrasts within cells can set these so closely.
  expect_equal(sigma(pooled), sigma(whole), tolerance = 0.003)
  expect_equal(coef(pooled)[["dose"]], coef(whole)[["dose"]], tolerance = 0.003)
  expect_equal(sqrt(vcov(pooled)[2, 2] / vcov(whole)[2, 2]), 1, tolerance = 0.01)
  expect_output(print(pooled), "Keeps: the means of [0-9,]+ cells")
  expect_error(fitted(pooled), class = "sgp_no_rows_error")
})

test_that("a restart can be given to the shards again", {
  again <- do.call(sgp_fit, c(list(y ~ a + b, shards_of(rows), basis = ~dose, control = little), sgp_restart(pooled)))
  expect_identical(kind_of(again), "cells")
  expect_lt(error_of(again), 1.2 * error_of(pooled))
})

test_that("the cells of replicates lose nothing", {
  replicates <- transform(rows, a = round(a * 9) / 9, b = round(b * 9) / 9)
  fit <- function(data, ...) {
    sgp_fit(y ~ a + b, data, basis = ~dose, kernel = kernel_se(0.2, 1), sigma = 1, weights = w, ...)
  }
  sharded <- fit(shards_of(replicates), control = little)
  expect_identical(c(sharded$method, kind_of(sharded)), c("exact", "cells"))
  expect_same_fit(sharded, fit(replicates), new)
  more <- function(fit) sgp_update(fit, new, weights = 1)
  expect_same_fit(more(sharded), more(fit(replicates)), new)
})

test_that("the cells depend on neither the parts nor the workers, and outlast one that dies", {
  cluster <- local_cluster()
  signal_at(cluster[1], "pool")
  shared <- wave_fit(shards_of(rows, 5, cluster))
  expect_identical(shared$shards$lost, 1L)
  expect_equal(nobs(shared), 30000)
  expect_same_fit(shared, wave_fit(shards_of(rows, 5)), new, tolerance = 1e-5)
})

test_that("classes pool into counted copies", {
  fit <- function(data, ...) {
    sgp_fit(present ~ a + b, data, kernel = kernel_se(0.3, 1), inducing = 0, family = binomial(), ...)
  }
  sharded <- fit(shards_of(rows), control = sgp_control(max_memory = 2e7))
  cells <- component_of(sharded)$cells
  expect_identical(kind_of(sharded), "cells")
  expect_equal(c(sum(cells$given_weights), sum(cells$y * cells$given_weights)), c(30000, sum(rows$present)))
  expect_equal(nobs(sharded), 30000)
  expect_lt(error_of(sharded), 1.1 * error_of(fit(rows)))
})

test_that("structure too fine for a spread sample is not pooled away", {
  withr::local_seed(1)
  series <- data.frame(t = 1:60000 / 60000)
  series$y <- sin(6000 * series$t) + rnorm(60000, sd = 0.5)
  fit <- sgp_fit(y ~ t, shards_of(series), kernel = kernel_se(), control = sgp_control(max_memory = 1e7))
  expect_identical(kind_of(fit), "cells")
  at <- runif(200)
  expect_lt(sqrt(mean((predict(fit, data.frame(t = at)) - sin(6000 * at))^2)), 0.2)
})

test_that("rows that cannot pool are sampled, unless a low-rank fit to all predicts as well", {
  withr::local_seed(1)
  wide <- data.frame(matrix(runif(4 * 9000), ncol = 4), g = factor(c(rep("common", 8998), "rare", "rare")))
  fit <- function(y, lengthscale) {
    sgp_fit(y ~ X1 + X2 + X3 + X4, shards_of(cbind(wide, y)),
      basis = ~g, kernel = kernel_matern(2.5, lengthscale, 1), sigma = 0.02, inducing = 40,
      control = sgp_control(max_memory = 6e6)
    )
  }
  rough <- fit(sin(9 * wide$X1) * cos(9 * wide$X2) + sin(9 * wide$X3 * wide$X4) + rnorm(9000, sd = 0.02), 0.3)
  expect_identical(c(rough$method, kind_of(rough)), c("vecchia", "sample"))
  expect_true(nobs(rough) > 3000 && nobs(rough) < 4500)
  expect_true(all(is.finite(vcov(rough))))
  expect_output(print(rough), "Keeps: a sample of")
  smooth <- fit(wide$X1 * wide$X2 + wide$X3 + rnorm(9000, sd = 0.02), 5)
  expect_identical(smooth$method, "vfe")
  expect_equal(nobs(smooth), 9000)
})
