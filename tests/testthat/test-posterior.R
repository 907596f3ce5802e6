test_that("four observations at one input give the textbook variances", {
  rows <- data.frame(x = 0, y = c(1, 2, 3, 6))
  new <- data.frame(x = c(0, 0))
  for (method in every_method) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(1, 1), sigma = 1, m = sgp_inducing(rows = 1:4))
    joint <- predict(fit, new, cov.fit = TRUE)
    # The default jitter moves these by 1e-8.
    expect_close(joint$fit, c(3, 3), info = method)
    expect_close(joint$cov.fit, rep(0.25, 4), 1e-7, method)
    expect_close(predict(fit, new, se.fit = TRUE, trend_uncertainty = FALSE)$se.fit^2, c(0.2, 0.2), 1e-7, method)
    expect_close(predict(fit, new, interval = "prediction")[1, "upr"], 3 + qnorm(0.975) * sqrt(1.25), 1e-7, method)
  }
})

test_that("trend_uncertainty = FALSE takes beta as known", {
  rows <- mixed_rows(40)
  new <- transform(mixed_rows(5, seed = 2), z = z + 30)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, rows, basis = ~z, kernel = kernel_se(1, 1), sigma = 0.3)
    expected <- oracle_predict(oracle_of(fit, rows, cbind(1, rows$z)), new, cbind(1, new$z), trend = FALSE)
    expect_close(predict(fit, new, cov.fit = TRUE, trend_uncertainty = FALSE)$cov.fit, expected$covariance)
  }
})

test_that("far from the data the variance returns to the prior's, except under sr", {
  for (method in every_method) {
    fit <- fit_by(method, y ~ x, sine_rows(30), basis = ~0, kernel = kernel_se(1, 2), sigma = 0.1)
    found <- predict(fit, data.frame(x = c(100, 1e300)), se.fit = TRUE)
    expect_close(found$se.fit, rep(if (method == "sr") 0 else 2, 2), info = method)
  }
})

test_that("vecchia predicts from any number of neighbours", {
  rows <- mixed_rows(50)
  new <- mixed_rows(6, seed = 2)
  for (m in c(0, 8)) {
    fit <- fit_by("vecchia", y ~ a + b, rows, kernel = kernel_matern(1.5, 1, 1), sigma = 0.2, weights = w, m = m)
    for (k in c(0, 1, 13, 80)) {
      expected <- oracle_predict(oracle_of(fit, rows, weights = rows$w), new, neighbors = k)
      found <- predict(fit, new, cov.fit = TRUE, neighbors = k)
      expect_close(found$fit, expected$mean)
      expect_close(found$cov.fit, expected$covariance)
    }
  }
})

test_that("sigma = 0 interpolates", {
  rows <- data.frame(x = c(0.5, 0.8, 2, 2.2, 3), y = c(1, -1, 0.5, 0.7, 2))
  for (method in c("exact", "sd", "vecchia")) {
    for (kernel in list(kernel_se(1, 1), kernel_matern())) {
      fit <- fit_by(method, y ~ x, rows[c(1:5, 2), ], kernel = kernel, sigma = 0, m = if (method == "sd") 6 else 2)
      found <- predict(fit, rows, se.fit = TRUE)
      expect_close(found$fit, rows$y, 1e-6, method)
      expect_lt(max(found$se.fit), 1e-4)
    }
  }
})

test_that("remembered posteriors are never mixed up between fits", {
  rows <- sine_rows(30)
  new <- data.frame(x = c(1, 5))
  variants <- list(rows, transform(rows, y = -y), transform(rows, x = x + 1), transform(rows, y = y + 1), rows[-1, ])
  for (method in c("exact", "fic", "vecchia")) {
    fits <- lapply(variants, function(data) fit_by(method, y ~ x, data, kernel = kernel_se(1, 1), sigma = 0.1))
    for (i in c(1:5, 5:1)) {
      expect_close(predict(fits[[i]], new), oracle_predict(oracle_of(fits[[i]], variants[[i]]), new)$mean)
    }
  }
})

test_that("without noise, repeating the rows adds nothing", {
  rows <- data.frame(x = 1:8, y = sin(1:8))
  between <- function(data) {
    predict(sgp_fit(y ~ x, data, kernel = kernel_matern(2.5), sigma = 0), data.frame(x = 1:7 + 0.5), se.fit = TRUE)
  }
  expect_equal(between(rbind(rows, rows)), between(rows), tolerance = 1e-3)
})

map_problem <- function(method = "vecchia") {
  withr::local_seed(1)
  a <- runif(1500)
  b <- runif(1500)
  data <- data.frame(a, b, y = sin(9 * a) * cos(7 * b) + rnorm(1500, sd = 0.1))[(a - 0.5)^2 + (b - 0.5)^2 > 0.04, ]
  engine_problem(data, kernel = kernel_matern(1.5, c(0.3, 0.2), 1), method = method, sigma = 0.1)
}

test_that("points of a map share neighbours, whatever the batch, and stay near the exact model", {
  x <- unname(as.matrix(expand.grid(seq(-0.1, 1.1, length.out = 70), seq(-0.1, 1.1, length.out = 70))))
  request <- new_request(x, matrix(1, nrow(x)), variance = TRUE)
  posterior <- posterior_of(map_problem())
  found <- posterior$predict(request)
  exact <- posterior_of(map_problem("exact"))$predict(request)
  expect_lt(mean(abs(found$mean - exact$mean) / sqrt(exact$variance)), 0.03)
  expect_lt(mean(abs(log(found$variance / exact$variance))), 0.01)

  for (some in list(2000, c(4000, 17, 2001), 1000:1400)) {
    expect_equal(posterior$predict(request_at(request, some))[1:2], subset_of(found[1:2], some), tolerance = 1e-10)
  }
  expect_identical(posterior_of(map_problem(), control = sgp_control(threads = 2))$predict(request), found)
  sets <- posterior$predict(replace(request_at(request, 1051:1330), "joint", TRUE))$neighbors
  expect_lt(ncol(unique(sets, MARGIN = 2L)), 100)
})

test_that("a curve crosses a gap as the exact one does", {
  data <- withr::with_seed(1, data.frame(t = c(1:400, 701:1100), y = cumsum(rnorm(800, sd = 0.1)) + 3 * (1:800 > 400)))
  request <- new_request(cbind(401:700 + 0), matrix(1, 300), variance = TRUE)
  by_method <- lapply(c("vecchia", "exact"), function(method) {
    posterior_of(engine_problem(data, y ~ t, kernel_matern(0.5, 2000, 3), method, sigma = 0.1))$predict(request)[1:2]
  })
  expect_equal(by_method[[1L]], by_method[[2L]], tolerance = 1e-6)
})
