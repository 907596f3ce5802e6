curve_fit <- function(data, kernel, sigma) sgp_fit(y ~ s(x, kernel = kernel), data, sigma = sigma, method = "vecchia")

knot_count <- function(fit) nrow(component_of(fit)$model$forms[[1L]]$points)

expect_as_exact <- function(fit, new, info = NULL) {
  ours <- predict(fit, new, se.fit = TRUE)
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  testthat::expect_lt(max(abs(ours$fit - exact$fit) / exact$se.fit), 0.25, label = paste("the gap", info))
  testthat::expect_lt(max(abs(log(ours$se.fit / exact$se.fit))), 0.1, label = paste("the ratio", info))
}

test_that("knots follow the length scale, the smoothness and the noise", {
  data <- withr::with_seed(1, transform(data.frame(x = runif(700)), y = sin(9 * x) + rnorm(700, sd = 0.3)))
  fits <- list(
    long = curve_fit(data, kernel_matern(2.5, 0.5, 1), 0.3), short = curve_fit(data, kernel_matern(2.5, 0.05, 1), 0.3),
    rough = curve_fit(data, kernel_matern(1.5, 0.05, 1), 0.3), quiet = curve_fit(data, kernel_matern(2.5, 0.05, 1), 0.1)
  )
  counts <- vapply(fits, knot_count, 0L)
  expect_true(counts[["long"]] < counts[["short"]] && counts[["short"]] < min(counts[c("rough", "quiet")]))
  for (name in names(fits)) expect_as_exact(fits[[name]], data.frame(x = -20:120 / 100), name)
  expect_identical(curve_fit(data, kernel_matern(0.5, 0.01, 1), 0.1)$method, "vecchia")
})

test_that("knots go where a skewed input has its rows, and bridge a gap", {
  x <- withr::with_seed(1, c(rlnorm(600, sdlog = 1.5), 300 + runif(100), 1e5))
  data <- withr::with_seed(2, data.frame(x, y = sin(2 * log(x)) + rnorm(701, sd = 0.3)))
  fit <- curve_fit(data, kernel_matern(2.5, 2, 1), 0.3)
  expect_identical(fit$method, "additive")
  expect_as_exact(fit, data.frame(x = c(exp(-40:60 / 10), 299:302, 1e5 + -2:2)))
})

test_that("a cycle's knots go round its period, far from zero too", {
  data <- withr::with_seed(1, data.frame(x = 1.7e9 + runif(600, 0, 900), y = rnorm(600, sd = 0.3)))
  data$y <- data$y + sin(2 * pi * data$x / 7)^3
  fit <- curve_fit(data, kernel_periodic(7, 0.6, 1), 0.3)
  expect_lt(knot_count(fit), 100L)
  expect_as_exact(fit, data.frame(x = 1.7e9 + 2000 + 0:70 / 10))
  problem <- list(model = component_of(fit)$model, rows = likelihood_rows(component_of(fit)))
  expect_close(logLik(fit), oracle_at(problem$model, problem$rows, NULL)$loglik, 1e-6)
})

test_that("on random sums of terms, the default method agrees with the exact one", {
  ring <- lapply(1:30, function(i) c(i %% 30 + 1, (i - 2) %% 30 + 1))
  for (seed in 1:8) {
    withr::local_seed(seed)
    rows <- function(n) {
      data.frame(
        a = runif(n), b = runif(n), c = rexp(n), e = rnorm(n), day = runif(n, 0, 40), sex = gl(2, 1, n),
        g = factor(sample(60, n, TRUE), 1:60), h = factor(sample(9, n, TRUE), 1:9), area = sample(30, n, TRUE)
      )
    }
    draw <- function() kernel_matern(sample(c(1.5, 2.5, Inf), 1L), runif(1L, 0.3, 1.5), runif(1L, 0.4, 1.5))
    kernels <- replicate(4L, draw(), simplify = FALSE)
    terms <- c(
      "s(a, b, kernel = kernels[[1]])", "s(c, kernel = kernels[[2]])", "s(e, by = sex, kernel = kernels[[3]])",
      "s(a, by = e, kernel = kernels[[4]])", "s(day, period = 7)", "(1 | g)", "(e | h)", "s(area, neighbors = ring)",
      "s(b, e, kernel = kernel_linear())"
    )
    formula <- stats::reformulate(sample(terms, sample(2:4, 1L)), "y")
    fit <- function(data, method) {
      sgp_fit(formula, data, sigma = 0.5, method = method, control = sgp_control(max_iter = 0, max_memory = 2e8))
    }
    data <- transform(rows(800), y = sin(4 * a) * b + cos(2 * c) + e / 2 + rnorm(60)[g] / 2 + rnorm(800, sd = 0.5))
    # Above 2,000 rows "auto" is this, and the exact model would take long.
    ours <- fit(data, "vecchia")
    exact <- fit(data, "exact")
    expect_as_exact(ours, rows(60), deparse1(formula))
    expect_lt(abs(coef(ours) - coef(exact)) / sqrt(drop(vcov(exact))), 0.25)
    expect_close(sqrt(vcov(ours)), sqrt(vcov(exact)), 0.1)
  }
})
