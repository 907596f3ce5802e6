curved_rows <- function(n, seed = 1) {
  withr::with_seed(seed, {
    x <- matrix(stats::rnorm(6 * n), n)
    signal <- sin(x[, 1] + x[, 2]) + cos(x[, 3] - x[, 4]) + x[, 5] * x[, 6] / 2
    cbind(as.data.frame(x), y = signal + stats::rnorm(n, sd = 0.05))
  })
}

fit_curved <- function(rows, ...) sgp_fit(y ~ ., rows, basis = ~V1, kernel = kernel_se(2.2, 2), sigma = 0.05, ...)

# Too little memory for the exact factor of 900 rows.
fit_iterated <- function(rows, ...) {
  fit_curved(rows, method = "vecchia", control = sgp_control(max_memory = 1.29e7), ...)
}

test_that("in many inputs a small vecchia fit finishes with the exact factor", {
  rows <- curved_rows(900)
  new <- curved_rows(20, 2)
  results <- function(fit) list(coef(fit), vcov(fit), predict(fit, new, cov.fit = TRUE), sgp_loo(fit))
  fit <- fit_curved(rows, method = "vecchia")
  expect_equal(results(fit), results(fit_curved(rows, method = "exact")))
  expect_gt(mean(abs(predict(fit, new, neighbors = 20) - predict(fit, new))), 0.01)
})

test_that("a larger one has the exact mean, and nearly the exact errors", {
  rows <- curved_rows(900)
  new <- curved_rows(50, 2)
  fit <- fit_iterated(rows)
  exact_fit <- fit_curved(rows, method = "exact")
  exact <- predict(exact_fit, new, se.fit = TRUE)
  found <- predict(fit, new, se.fit = TRUE)
  by_neighbors <- predict(fit, new, se.fit = TRUE, neighbors = 150)

  distance <- function(mean) sqrt(mean(((mean - exact$fit) / exact$se.fit)^2))
  expect_lt(distance(found$fit), 0.05)
  expect_gt(distance(by_neighbors$fit), 0.1)
  bias <- function(se) abs(mean(log(se / exact$se.fit)))
  expect_lt(bias(found$se.fit), min(0.1, bias(by_neighbors$se.fit)))
  expect_equal(predict(fit, new), found$fit)
  expect_equal(predict(fit, new[7, ]), found$fit[7])
  expect_close(diag(predict(fit, new, cov.fit = TRUE)$cov.fit), found$se.fit^2)

  expect_lt(max(abs(coef(fit) - coef(exact_fit)) / sqrt(diag(vcov(exact_fit)))), 0.02)
  expect_equal(vcov(fit), vcov(exact_fit), tolerance = 0.01)
  left_out <- cbind(sgp_loo(fit)$residual, sgp_loo(exact_fit)$residual)
  expect_gt(stats::cor(left_out)[1, 2], 0.95)
  expect_lt(abs(diff(log(colMeans(left_out^2)))) / 2, log(1.15))
})

test_that("terms, slopes and added rows follow the exact mean", {
  rows <- curved_rows(900)
  new <- curved_rows(5, 2)
  fit <- sgp_update(fit_iterated(rows[1:700, ]), rows[701:900, ])
  expect_length(component_of(fit)$draws[[1L]]$exact_mean$weights, 900)
  expect_equal(predict(fit, new), predict(fit_curved(rows, method = "exact"), new), tolerance = 5e-3)
  expect_equal(rowSums(predict(fit, new, type = "terms")), predict(fit, new))
  shifted <- function(by) predict(fit, transform(new, V1 = V1 + by))
  expect_equal(predict(fit, new, type = "gradient")[, "V1"], (shifted(1e-4) - shifted(-1e-4)) / 2e-4, tolerance = 1e-6)
})

test_that("typing the default changes nothing, and fewer neighbours mean the plain formulas", {
  rows <- curved_rows(900)
  expect_identical(component_of(fit_iterated(rows, neighbors = 30))$draws, component_of(fit_iterated(rows))$draws)
  expect_null(component_of(fit_curved(rows, method = "vecchia", neighbors = 10))$draws[[1L]]$exact_mean)
})

test_that("the mean of noise-free data is no worse for it", {
  rows <- withr::with_seed(1, data.frame(a = stats::runif(1300), b = stats::runif(1300)))
  rows$y <- sin(3 * rows$a) + rows$b^2
  fit <- sgp_fit(y ~ a + b, rows[1:1200, ], kernel = kernel_se(), method = "vecchia")
  expect_lt(max(abs(predict(fit, rows[1201:1300, ]) - rows$y[1201:1300])), 1e-4)
})

# The 600 x 600 covariance takes 2.9 MB.
cramped_fit <- function(method, rows) {
  fit_by(
    method, y ~ a + b + g + offset(o), rows,
    basis = ~z, kernel = kernel_matern(1.5, c(1, 2, 3), 1), sigma = 0.2, weights = rows$w,
    control = sgp_control(max_memory = 2e6)
  )
}

test_that("beyond max_memory, conjugate gradients give the exact mean", {
  rows <- mixed_rows(600)
  new <- mixed_rows(20, seed = 2)
  oracle <- oracle_of(cramped_fit("fic", rows), rows, cbind(1, rows$z), rows$y - rows$o, rows$w, method = "exact")
  expected <- oracle_predict(oracle, new, cbind(1, new$z))$mean + new$o
  for (method in c("sd", "sr", "fic", "vecchia")) {
    expect_close(predict(cramped_fit(method, rows), new, method = "exact"), expected, 1e-5, method)
  }
})

test_that("standard errors that cannot be had are refused with the reason", {
  fit <- cramped_fit("fic", mixed_rows(600))
  expect_snapshot(predict(fit, mixed_rows(2), method = "exact", se.fit = TRUE), error = TRUE)
})

test_that("conjugate gradients solve several columns at once, or say that they could not", {
  a <- exp(-abs(outer(1:30, 1:30, "-")) / 3)
  b <- cbind(sin(1:30), 0, 1e-9 * (1:30))
  solve_in <- function(most) {
    conjugate_gradients(b, function(v) a %*% v, identity, sgp_control(progress = FALSE), 1e-12, 1e-10, most)
  }
  solved <- solve_in(100L)$x
  for (j in 1:3) expect_close(1e9 * solved[, j], 1e9 * solve(a, b[, j]))
  expect_null(solve_in(2L))
})

test_that("an exact mean that cannot be reached is refused", {
  control <- sgp_control(max_memory = 1.1e6)
  fit <- sgp_fit(y ~ x, sine_rows(400), kernel = kernel_se(1, 1), sigma = 1e-9, method = "fic", inducing = 5)
  fit$control <- control
  expect_snapshot(predict(fit, data.frame(x = 1), method = "exact"), error = TRUE)
})
