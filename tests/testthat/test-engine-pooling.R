noisy_line <- function(signal, n = 20000, sd = 1) {
  withr::local_seed(1)
  a <- runif(n)
  data.frame(a, y = signal(a) + rnorm(n, sd = sd))
}

cells_of <- function(problem) arranged_count(arrange_rows(problem$model, problem$rows, NULL, one_thread), problem$rows)

test_that("rows that the kernel cannot tell apart are pooled, and the posterior stays", {
  problem <- engine_problem(noisy_line(function(a) sin(30 * a)), y ~ a, kernel_matern(0.5, 0.3, 1), sigma = 1)
  pooled <- posterior_of(problem)
  expect_lt(arranged_count(pooled$arrangement, problem$rows), 5000)
  # In one input this kernel is Markov, so a few hundred neighbours are all that count.
  unpooled <- list(blocks = find_blocks(problem$model, problem$rows, 150, one_thread))
  plain <- new_posterior(problem$model, problem$rows, unpooled, NULL, 600, one_thread)
  request <- new_request(cbind(1:19 / 20), matrix(1, 19), variance = TRUE)
  found <- pooled$predict(request)
  expected <- plain$predict(request)
  expect_lt(max(abs(found$mean - expected$mean) / sqrt(expected$variance)), 0.2)
  expect_lt(max(abs(log(found$variance / expected$variance))), 0.1)
  expect_lt(abs(pooled$likelihood$value - plain$likelihood$value), 15)
  expect_length(pooled$leave_one_out()$residual, 20000)
})

test_that("pooling hides no structure that the parameters do not yet know of", {
  smooth <- kernel_se(1, 1)
  expect_lt(cells_of(engine_problem(noisy_line(sin), y ~ a, smooth, sigma = 1)), 5000)
  expect_gt(cells_of(engine_problem(noisy_line(function(a) sin(6000 * a), sd = 0.1), y ~ a, smooth, sigma = 1)), 15000)
})

test_that("cells never mix levels, and do not depend on the order of the inputs", {
  data <- transform(noisy_line(sin), b = rev(a)^2, g = factor(seq_along(a) %% 3))
  cells <- function(formula) {
    problem <- engine_problem(data, formula, kernel_se(3, 1, ard = FALSE), sigma = 1)
    arrange_rows(problem$model, problem$rows, NULL, one_thread)$cell
  }
  cell <- cells(y ~ a + b + g)
  expect_lt(max(cell), 10000)
  expect_identical(nrow(unique(data.frame(cell, data$g))), max(cell))
  expect_identical(cells(y ~ g + b + a), cell)
})

test_that("the gradients of pooled rows are those of their value", {
  problem <- engine_problem(transform(noisy_line(sin, 8000), w = 1 + a), y ~ a, kernel_matern(0.5, 0.3, 1), sigma = 1)
  arrangement <- arrange_rows(problem$model, problem$rows, 10, one_thread)
  expect_gt(max(arrangement$blur), 0)
  expect_gradients_match(problem, arrangement, TRUE, "pooled")
})

test_that("an input that must be equal within cells may take any values", {
  data <- transform(noisy_line(sin), b = seq_along(a) %% 3 / 10)
  problem <- engine_problem(data, y ~ a + b, kernel_se(3, 1, ard = FALSE), sigma = 1)
  cell <- core_near_cells(problem$model, problem$rows, 2L, one_thread)$cell
  expect_identical(nrow(unique(cbind(cell, problem$rows$x[, 2]))), max(cell))
})

test_that("cells and blocks do not depend on the number of threads", {
  data <- transform(noisy_line(sin, 140000), b = rev(a))
  problem <- engine_problem(data, y ~ a + b, kernel_matern(1.5, 0.2, 1), sigma = 1)
  arrange <- function(threads) arrange_rows(problem$model, problem$rows, NULL, sgp_control(threads = threads))
  arrangement <- arrange(1)
  expect_lt(max(arrangement$cell), 70000)
  expect_identical(arrange(2), arrangement)
  expect_identical(pool_rows(problem$rows, arrangement, threads = 2L), pool_rows(problem$rows, arrangement))
})
