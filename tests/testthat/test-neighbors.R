neighbor_fit <- function(formula, rows, kernel, k = 6) {
  sgp_fit(formula, rows, kernel = kernel, sigma = 0.3, method = "vecchia", inducing = 0, neighbors = k)
}

test_that("a row's neighbours are the most correlated of the rows before it", {
  rows <- mixed_rows(120)
  kernels <- list(
    kernel_matern(0.5, c(0.3, 4, 1), 1),
    kernel_periodic(0.7, 1, 1, inputs = "a") * kernel_se(5, 1),
    kernel_se(2, 1, inputs = "a") + kernel_rq(1, 0.5, 0.7, inputs = c("b", "g")),
    kernel_periodic(1.3, 2, 1, inputs = c("a", "b"))
  )
  for (kernel in kernels) {
    fit <- neighbor_fit(y ~ a + b + g, rows, kernel)
    oracle <- oracle_of(fit, rows)
    expected <- oracle_neighbors(oracle$k, oracle$x, oracle$x, 6, limits = 0:119)
    expect_identical(sets_as_list(fit$neighbors$sets), expected, info = format(kernel))
  }
})

# By squared distance, which is exact for whole numbers. order() leaves ties in the order of the rows.
nearest_by_distance <- function(x, points, limits, k) {
  lapply(seq_along(limits), function(i) {
    utils::head(order(colSums((t(x[seq_len(limits[i]), , drop = FALSE]) - points[i, ])^2)), k)
  })
}

test_that("ties on a grid and among repeats go to the earlier row, whatever the rounding", {
  grid <- expand.grid(a = 1:9, b = 1:9)[c(1:81, 1:40, rep(5, 12)), ]
  fit <- neighbor_fit(y ~ a + b, transform(grid / 10 + 3, y = sin(seq_along(a))), kernel_se(0.37, 1))
  x <- as.matrix(grid)[fit$order, ]
  expect_identical(sets_as_list(fit$neighbors$sets), nearest_by_distance(x, x, seq_len(nrow(x)) - 1L, 6))
})

test_that("rows are still ranked when their correlation underflows", {
  rows <- sine_rows(60)
  fit <- neighbor_fit(y ~ x, rows, kernel_se(1e-4, 1))
  x <- matrix(rows$x[fit$order])
  expect_identical(sets_as_list(fit$neighbors$sets), nearest_by_distance(x, x, 0:59, 6))
})

test_that("the tree finds what a full search finds", {
  withr::local_seed(1)
  n <- 26000
  inputs <- list(
    scattered = data.frame(a = rnorm(n), b = rexp(n)),
    line = data.frame(a = runif(n)),
    grid = expand.grid(a = 1:200, b = 1:130),
    repeats = data.frame(a = sample(300, n, TRUE))
  )
  for (name in names(inputs)) {
    rows <- cbind(inputs[[name]], y = rnorm(n))
    fit <- neighbor_fit(y ~ ., rows, kernel_matern(0.5, 3, 1))
    x <- unname(data.matrix(inputs[[name]])[fit$order, , drop = FALSE]) + 0
    probes <- c(sample(n, 40), n)
    expected <- nearest_by_distance(x, x[probes, , drop = FALSE], probes - 1L, 6)
    expect_identical(sets_as_list(fit$neighbors$sets[, probes]), expected, info = name)

    points <- x[1:2100, , drop = FALSE] + 0.5
    found <- nearest_neighbors(fit$model, x, points, 9L, fit$control)
    expected <- nearest_by_distance(x, points[1:30, , drop = FALSE], rep(n, 30), 9)
    expect_identical(sets_as_list(found[, 1:30]), expected, info = name)
    expect_identical(found[, 1:500], nearest_neighbors(fit$model, x, points[1:500, , drop = FALSE], 9L, fit$control))
  }
})

test_that("the tree follows factors and periods", {
  rows <- mixed_rows(42000)
  cases <- list(
    list(y ~ a + g, kernel_se(c(0.1, 2000), 1)),
    list(y ~ a, kernel_periodic(0.3, 0.01, 1))
  )
  for (case in cases) {
    model <- neighbor_fit(case[[1L]], rows[1:20, ], case[[2L]])$model
    x <- data.matrix(rows[all.vars(case[[1L]][[3L]])])
    points <- x[1:2000, , drop = FALSE]
    points[, 1] <- points[, 1] + 1e-3
    by_tree <- nearest_neighbors(model, x, points, 7L, sgp_control())
    expect_identical(by_tree[, 1:300], nearest_neighbors(model, x, points[1:300, , drop = FALSE], 7L, sgp_control()))
  }
})

test_that("neighbours in a periodic series bring the likelihood near the exact one", {
  withr::local_seed(1)
  rows <- data.frame(t = runif(400, 0, 16))
  lag <- outer(rows$t, rows$t, "-")
  rows$y <- drop(rnorm(400) %*% chol(exp(-lag^2 / 200 - 2 * sin(pi * lag)^2 / 0.04) + diag(0.01, 400)))
  kernel <- kernel_se(10, 1) * kernel_periodic(1, 0.2, 1)
  loglik <- function(method) c(logLik(fit_by(method, y ~ t, rows, kernel = kernel, sigma = 0.1, m = 0, k = 30)))
  expect_lt(abs(loglik("vecchia") - loglik("exact")), 10)
})

test_that("a factor with hundreds of levels keeps its effects", {
  withr::local_seed(1)
  rows <- data.frame(g = factor(sample(200, 600, TRUE)), x = runif(600))
  rows$y <- rnorm(200)[as.integer(rows$g)] + sin(6 * rows$x) + rnorm(600, sd = 0.1)
  fit <- function(method) sgp_fit(y ~ x + g, rows, kernel = kernel_matern(2.5), method = method)
  approximate <- fit("vecchia")
  expect_gt(logLik(approximate), logLik(fit("exact")) - 25)
  sets <- sets_as_list(approximate$neighbors$sets)
  expect_true(all(mapply(function(set, row) !anyDuplicated(set) && all(set < row), sets, seq_along(sets))))
})
