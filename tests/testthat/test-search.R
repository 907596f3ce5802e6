error_from <- function(fit, truth) sqrt(mean((fitted(fit) - truth)^2))

matern_among <- function(x, nu) oracle_profile(list(type = "matern", nu = nu), as.matrix(dist(x))^2, list())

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
    k <- truth[d + 1]^2 * matern_among(t(t(x) / truth[1:d]), nu)
    y <- drop(rnorm(90) %*% chol(k + diag(truth[d + 2]^2, 90)))
    kernel <- kernel_matern(nu, sgp_estimate(truth[1:d]), sgp_estimate(truth[d + 1]))
    informed <- sgp_fit(x, y, kernel = kernel, sigma = sgp_estimate(truth[d + 2]), prior = "none")
    found <- expect_silent(sgp_fit(x, y, kernel = kernel_matern(), prior = "none"))
    expect_gt(logLik(found), logLik(informed) - 1, label = paste("seed", seed))
  }
})

test_that("the search ends at an optimum on all rows, having started on subsets", {
  rows <- mixed_rows(3000)
  for (method in c("vfe", "fic", "vecchia", "auto")) {
    fit <- fit_by(method, y ~ a + b, rows, kernel = kernel_se(), m = 20, prior = "none")
    objective <- sgp_objective(fit)
    polished <- nlminb(log(sgp_parameters(fit)$estimate), objective, function(at) attr(objective(at), "gradient"))
    expect_identical(nobs(fit), 3000L)
    expect_lt(-c(logLik(fit)) - polished$objective, 0.5, label = method)
  }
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

matern_draw <- function(nu, n = 150) {
  withr::with_seed(3, {
    x <- runif(n, 0, 10)
    data.frame(x, y = drop(rnorm(n) %*% chol(matern_among(x, nu) + diag(1e-4, n))))
  })
}

test_that("the smoothness that is chosen is the likeliest of the four", {
  choices <- c(0.5, 1.5, 2.5, Inf)
  for (truth in choices) {
    rows <- matern_draw(truth)
    fit_at <- function(nu) sgp_fit(y ~ x, rows, kernel = kernel_matern(nu), prior = "none")
    each <- vapply(choices, function(nu) c(logLik(fit_at(nu))), 0)
    fit <- fit_at(NULL)
    expect_identical(smoothness_of(component_of(fit)$model), choices[which.max(each)])
    expect_close(logLik(fit), max(each), 1e-4)
  }
})

test_that("vecchia tells rough from smooth", {
  chosen <- function(rows) {
    smoothness_of(component_of(fit_by("vecchia", y ~ x, rows, kernel = kernel_matern(), m = 0, k = 20))$model)
  }
  expect_identical(chosen(matern_draw(0.5)), 0.5)
  expect_gte(chosen(matern_draw(Inf)), 2.5)
})

test_that("each Matern kernel in a model chooses for itself, and a given smoothness stays", {
  rows <- transform(matern_draw(0.5), u = sine_rows(150)$x)
  rows$y <- rows$y + 4 * sin(rows$u)
  smoothness <- function(nu) {
    fit <- sgp_fit(y ~ x + u, rows, kernel = kernel_matern(inputs = "x") + kernel_matern(nu, inputs = "u"))
    vapply(component_of(fit)$model$layout$leaves, `[[`, 0, "nu")
  }
  expect_identical(smoothness(NULL), c(0.5, Inf))
  expect_identical(smoothness(1.5), c(0.5, 1.5))
})

test_that("the smoothness is chosen when nothing else is left to estimate", {
  rows <- matern_draw(1.5)
  loglik <- function(nu) c(logLik(sgp_fit(y ~ x, rows, kernel = kernel_matern(nu, 1, 1), sigma = 0.01)))
  expect_close(loglik(NULL), max(vapply(c(0.5, 1.5, 2.5, Inf), loglik, 0)))
})

test_that("replicates are searched as closely as their means", {
  problem <- list(parameters = list(fixed = logical(7L)))
  tolerance <- function(n, cells) {
    stage_tolerance(problem, list(plan = list(method = "vecchia", final = FALSE), n = n, effective_n = cells))
  }
  expect_identical(tolerance(30000, 600), tolerance(600, 600))
  expect_gt(tolerance(30000, 30000), tolerance(600, 600))
})
