error_from <- function(fit, truth) sqrt(mean((fitted(fit) - truth)^2))

test_that("forty cycles in the range are found", {
  rows <- transform(sine_rows(500, noise = 0.2), y = y - sin(x) + sin(8 * pi * x))
  for (method in c("exact", "vfe", "vecchia")) {
    fit <- expect_silent(fit_by(method, y ~ x, rows, kernel = kernel_se(), m = if (method == "vfe") 150, k = NULL))
    expect_lt(error_from(fit, sin(8 * pi * rows$x)), 0.13, label = method)
  }
})

test_that("two relevant inputs of twenty are found, and the rest give no warning", {
  withr::local_seed(1)
  rows <- data.frame(matrix(runif(200 * 20, -2, 2), 200))
  truth <- sin(2 * rows$X3) * cos(rows$X17)
  rows$y <- truth + rnorm(200, sd = 0.1)
  for (method in every_method) {
    fit <- expect_silent(fit_by(method, y ~ ., rows, kernel = kernel_se(), m = if (method == "sd") 150 else 40))
    expect_setequal(order(sgp_parameters(fit)$estimate[1:20])[1:2], c(3, 17))
    expect_lt(error_from(fit, truth), 0.1, label = method)
  }
})

test_that("default starts do as well as starting from the truth", {
  for (seed in 1:8) {
    withr::local_seed(seed)
    d <- sample(3, 1)
    units <- 10^runif(d, -3, 3)
    truth <- c(units * runif(d, 0.1, 1), 10^runif(1, -3, 3) * c(1, runif(1, 0.05, 0.5)))
    nu <- sample(c(0.5, 1.5, 2.5, Inf), 1)
    x <- matrix(runif(90 * d), 90) * rep(units, each = 90)
    k <- oracle_kernel(kernel_matern(nu), truth, logical(d), NULL)
    y <- drop(rnorm(90) %*% chol(k(x, x) + diag(truth[d + 2]^2, 90)))
    kernel <- kernel_matern(nu, sgp_estimate(truth[1:d]), sgp_estimate(truth[d + 1]))
    informed <- sgp_fit(x, y, kernel = kernel, sigma = sgp_estimate(truth[d + 2]))
    expect_gt(logLik(expect_silent(sgp_fit(x, y))), logLik(informed) - 1, label = paste("seed", seed))
  }
})

test_that("the search ends at an optimum on all rows, having started on subsets", {
  rows <- mixed_rows(3000)
  for (method in c("vfe", "fic", "vecchia")) {
    fit <- fit_by(method, y ~ a + b, rows, kernel = kernel_se(), m = 20)
    objective <- sgp_objective(fit)
    polished <- nlminb(log(sgp_parameters(fit)$estimate), objective, function(at) attr(objective(at), "gradient"))
    expect_identical(nobs(fit), 3000L)
    expect_lt(-c(logLik(fit)) - polished$objective, 0.5, label = method)
  }
})

test_that("an unknown period is found", {
  rows <- transform(sine_rows(150), y = y - sin(x) + exp(sin(2 * pi * x / 0.83)))
  expect_close(sgp_parameters(sgp_fit(y ~ x, rows, kernel = kernel_periodic()))$estimate[1], 0.83, 1e-2)
})

test_that("two summands of one kind take different scales", {
  rows <- transform(sine_rows(200, noise = 0.05), y = y - sin(x) + 5 * sin(x / 2) + 0.4 * sin(9 * x))
  lengthscales <- sgp_parameters(sgp_fit(y ~ x, rows, kernel = kernel_se() + kernel_se()))$estimate[c(1, 3)]
  expect_gt(max(lengthscales) / min(lengthscales), 5)
})

test_that("a far-off row, or two distant bursts of rows, do not hide the signal", {
  rows <- sine_rows(80)
  layouts <- list(
    sentinel = rbind(rows, data.frame(x = -9999, y = 0)),
    bursts = transform(rows, x = x + 1e6 * (seq_along(x) %% 2))
  )
  for (name in names(layouts)) {
    for (method in c("exact", "fic", "vecchia")) {
      fit <- fit_by(method, y ~ x, layouts[[name]], m = 30)
      expect_lt(sqrt(mean((fitted(fit)[1:80] - sin(rows$x))^2)), 0.1, label = paste(name, method))
    }
  }
})
