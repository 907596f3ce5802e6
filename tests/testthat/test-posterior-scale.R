scale_problem <- function(n, size, seed = 1) {
  withr::with_seed(seed, {
    x <- cbind(runif(n), rexp(n), sample(3, n, TRUE))
    mean <- rnorm(n)
    list(x = x, mean = mean, size = size(x, mean), z = size(x, mean) * rnorm(n))
  })
}

scale_of <- function(problem, ...) {
  inputs <- list(columns = 1:3, categorical = c(FALSE, FALSE, TRUE), lengthscales = c(1, 2, 1), spread = c(0.3, 1, 0.7))
  learn_scale(problem$x, problem$mean, problem$z, inputs, ...)
}

test_that("the scale follows an input, a level, the predicted value or an interaction", {
  sizes <- list(
    function(x, mean) exp(2 * x[, 1] - 1), function(x, mean) c(0.5, 1, 2)[x[, 3]],
    function(x, mean) 0.3 + plogis(2 * mean),
    function(x, mean) exp(tanh(4 * x[, 1] - 2) * tanh(2 * x[, 2] - 1.4))
  )
  for (size in sizes) {
    scale <- scale_of(scale_problem(1500, size))
    new <- scale_problem(500, size, seed = 2)
    expect_lt(root_mean_square(log(scale_at(scale, new$x, new$mean) / new$size)), 0.35 * sd(log(new$size)))
    expect_gt(scale$z_score, 4)
  }
})

test_that("its gain is what new rows show, and none where the errors are of one size", {
  size <- function(x, mean) exp(1.5 * x[, 1])
  scale <- scale_of(scale_problem(2000, size))
  new <- scale_problem(20000, size, seed = 2)
  score <- function(sd) mean(dnorm(new$z, 0, sd, log = TRUE))
  expect_equal(scale$gain, score(scale_at(scale, new$x, new$mean)) - score(root_mean_square(new$z)), tolerance = 0.2)
  for (seed in 1:5) expect_lt(scale_of(scale_problem(300, function(x, mean) 1, seed))$gain, scale_trials$asked$gain)
})

test_that("under heavy tails it is the scale of Student's t, not its sd", {
  problem <- scale_problem(2000, function(x, mean) exp(x[, 1]))
  problem$z <- problem$size * withr::with_seed(3, rt(2000, 2.5))
  expect_lt(root_mean_square(log(scale_at(scale_of(problem, df = 2.5), problem$x, problem$mean) / problem$size)), 0.12)
})

test_that("it stays level just beyond the data, fades to 1 far away, and ignores the batch", {
  scale <- scale_of(scale_problem(1000, function(x, mean) exp(-3 * x[, 1])))
  x <- cbind(c(1, 1.01, 5, 1e8), 1, 2)
  values <- scale_at(scale, x, numeric(4))
  expect_lt(values[1], 0.1)
  expect_equal(values[2], values[1], tolerance = 0.05)
  expect_equal(values[3:4], c(1, 1))
  expect_equal(scale_at(scale, x[2, , drop = FALSE], 0), values[2])
  expect_length(scale_at(scale, x[0, , drop = FALSE], numeric()), 0L)
})

test_that("outliers that may fall anywhere keep their share of the variance everywhere", {
  problem <- scale_problem(2000, function(x, mean) exp(3 * x[, 1] - 3))
  # The sample happens to have them only where the errors are large.
  problem$z[which(problem$x[, 1] > 0.7)[1:2]] <- c(-15, 15)
  quiet <- scale_at(scale_of(problem), cbind(0.05, 1, 2), 0)
  expect_gt(quiet^2, 0.5 * 2 * 15^2 / 2000)
})

test_that("a calm end of a series does not narrow its forecast, and a rough end still widens it", {
  time <- withr::with_seed(1, sample(100))
  inputs <- list(columns = 1L, categorical = FALSE, lengthscales = 50, spread = 29)
  scale <- learn_scale(cbind(time), numeric(100), exp(-time / 20) * withr::with_seed(2, rnorm(100)) / 0.3, inputs)
  values <- scale_at(scale, cbind(c(100, 104, 1, -3)), numeric(4))
  expect_lt(values[1], 0.3)
  expect_equal(values[2], 1, tolerance = 1e-3)
  expect_gt(values[3], 1.5)
  expect_equal(values[4], values[3], tolerance = 0.01)
})
