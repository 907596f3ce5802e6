curved_rows <- function(n, seed = 1) {
  withr::with_seed(seed, {
    x <- matrix(stats::rnorm(6 * n), n)
    signal <- sin(x[, 1] + x[, 2]) + cos(x[, 3] - x[, 4]) + x[, 5] * x[, 6] / 2
    cbind(as.data.frame(x), y = signal + stats::rnorm(n, sd = 0.05))
  })
}

fit_curved <- function(rows, ...) sgp_fit(y ~ ., rows, basis = ~V1, kernel = kernel_se(2.2, 2), sigma = 0.05, ...)

test_that("a default vecchia fit has the exact mean, and its own standard errors", {
  rows <- curved_rows(900)
  new <- curved_rows(50, 2)
  fit <- fit_curved(rows, method = "vecchia")
  exact <- predict(fit_curved(rows, method = "exact"), new, se.fit = TRUE)
  found <- predict(fit, new, se.fit = TRUE)
  by_neighbors <- predict(fit, new, se.fit = TRUE, neighbors = fit$neighbors$predict)

  distance <- function(mean) sqrt(mean(((mean - exact$fit) / exact$se.fit)^2))
  expect_lt(distance(found$fit), 0.02)
  expect_gt(distance(by_neighbors$fit), 0.1)
  expect_identical(found$se.fit, by_neighbors$se.fit)
  expect_equal(predict(fit, new), found$fit)
  expect_equal(predict(fit, new[7, ]), found$fit[7])
})

test_that("terms, slopes and added rows follow the exact mean", {
  rows <- curved_rows(900)
  new <- curved_rows(5, 2)
  fit <- sgp_update(fit_curved(rows[1:700, ], method = "vecchia"), rows[701:900, ])
  expect_length(fit$exact_mean$weights, 900)
  expect_equal(predict(fit, new), predict(fit_curved(rows, method = "exact"), new), tolerance = 5e-3)
  expect_equal(rowSums(predict(fit, new, type = "terms")), predict(fit, new))
  shifted <- function(by) predict(fit, transform(new, V1 = V1 + by))
  expect_equal(predict(fit, new, type = "gradient")[, "V1"], (shifted(1e-4) - shifted(-1e-4)) / 2e-4, tolerance = 1e-6)
})

test_that("given sizes mean the plain formulas", {
  expect_null(fit_curved(curved_rows(300), method = "vecchia", inducing = 50)$exact_mean)
  expect_null(fit_curved(curved_rows(300), method = "vecchia", neighbors = 30)$exact_mean)
})

test_that("the mean of noise-free data is no worse for it", {
  rows <- withr::with_seed(1, data.frame(a = stats::runif(1300), b = stats::runif(1300)))
  rows$y <- sin(3 * rows$a) + rows$b^2
  fit <- sgp_fit(y ~ a + b, rows[1:1200, ], kernel = kernel_se(), method = "vecchia")
  expect_lt(max(abs(predict(fit, rows[1201:1300, ]) - rows$y[1201:1300])), 1e-4)
})
