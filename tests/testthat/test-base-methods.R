test_that("every method agrees with the dense model, with weights, an offset, a factor and a trend", {
  rows <- mixed_rows(60)
  new <- mixed_rows(9, seed = 2)
  kernel <- kernel_matern(1.5, c(0.8, 1.3, 2), sd = 1.2)
  for (method in every_method) {
    for (reml in c(FALSE, TRUE)) {
      fit <- fit_by(
        method, y ~ a + b + g + offset(o), rows,
        basis = ~ z + a, kernel = kernel, sigma = 0.3, weights = w, reml = reml
      )
      oracle <- oracle_of(fit, rows, cbind(1, rows$z, rows$a), rows$y - rows$o, rows$w)
      expect_matches_oracle(fit, oracle, new, cbind(1, new$z, new$a), new$o)
    }
  }
})

test_that("every method agrees with the dense model without a basis", {
  rows <- mixed_rows(40)
  new <- mixed_rows(5, seed = 2)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, rows, basis = ~0, kernel = kernel_se(c(0.7, 1), 2), sigma = 0.3, reml = TRUE)
    expect_matches_oracle(fit, oracle_of(fit, rows, matrix(0, 40, 0)), new, matrix(0, 5, 0))
  }
})

test_that("an estimated fit is the dense model at the parameters that it reports", {
  rows <- mixed_rows(70)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b + g, rows, weights = w, m = 25, prior = "none")
    expect_matches_oracle(fit, oracle_of(fit, rows, weights = rows$w), mixed_rows(5, seed = 2))
  }
})

test_that("jitter is relative to the prior variance, and the same in likelihood, gradient and prediction", {
  rows <- mixed_rows(40)
  kernel <- kernel_se(sgp_estimate(1), sgp_estimate(30))
  control <- sgp_control(jitter = 0.01, max_iter = 0)
  for (method in setdiff(every_method, c("exact", "sd"))) {
    fit <- fit_by(method, y ~ a + b, rows, kernel = kernel, sigma = sgp_estimate(5), control = control)
    expect_identical(component_of(fit)$model$jitter, 0.01)
    expect_matches_oracle(fit, oracle_of(fit, rows), mixed_rows(5, seed = 2))
    expect_gradient_matches(fit)
  }
})

test_that("vecchia runs from fic, with no neighbours, to exact, with all", {
  rows <- mixed_rows(40)
  new <- mixed_rows(5, seed = 2)
  results <- function(by, ...) {
    fit <- fit_by(method = by, y ~ a + b, rows, kernel = kernel_matern(1.5, 1, 1), sigma = 0.2, weights = w, ...)
    c(logLik(fit), coef(fit), unlist(predict(fit, new, se.fit = TRUE)))
  }
  expect_close(results("vecchia", k = 0), results("fic"))
  expect_close(results("vecchia", k = 39), results("exact"))
  expect_close(results("vecchia", k = 500, m = 0), results("exact"))
})

test_that("random problems agree with the dense model and obey its inequalities", {
  leaves <- list(
    function() kernel_se(runif(3, 0.3, 1.5), runif(1, 0.5, 3)),
    function() kernel_matern(sample(c(0.5, 1.5, 2.5), 1), runif(3, 0.3, 3), runif(1, 0.5, 3)),
    function() kernel_rq(runif(1, 0.2, 5), runif(1, 0.3, 2), runif(1, 0.5, 3), ard = FALSE)
  )
  for (seed in 1:12) {
    withr::local_seed(seed)
    rows <- mixed_rows(sample(20:110, 1), seed)
    new <- mixed_rows(7, seed + 100)
    kernel <- Reduce(sample(c(`+`, `*`), 1)[[1]], lapply(sample(leaves, sample(2, 1)), do.call, list()))
    sigma <- 10^runif(1, -1.3, 0)
    chosen <- sgp_inducing(rows = sample(nrow(rows), sample(15, 1)))
    fits <- lapply(stats::setNames(nm = every_method), function(method) {
      fit_by(method, y ~ a + b + g, rows, kernel = kernel, sigma = sigma, weights = w, m = chosen, k = seed)
    })
    for (fit in fits) {
      info <- paste(fit$method, "with seed", seed)
      expect_close(logLik(fit), oracle_of(fit, rows, weights = rows$w)$loglik, info = info)
      covariance <- predict(fit, new, cov.fit = TRUE)$cov.fit
      expect_gt(min(eigen(covariance, only.values = TRUE)$values), -1e-10)
    }
    expect_lte(logLik(fits$vfe), min(logLik(fits$exact), logLik(fits$pp)))
    expect_true(all(predict(fits$sr, new, se.fit = TRUE)$se.fit <= predict(fits$pp, new, se.fit = TRUE)$se.fit))
  }
})

test_that("methods go by any letter case and by their other names", {
  names <- c(FITC = "fic", dtc = "pp", Vecchia = "vecchia", SR = "sr")
  for (name in names(names)) expect_identical(check_method(name), names[[name]])
})

test_that("work beyond max_memory is refused, with the size and the alternative", {
  large <- data.frame(x = seq_len(2e5), y = sin(seq_len(2e5)))
  fit <- sgp_fit(y ~ x, large[1:50, ], kernel = kernel_se(1, 1), sigma = 0.1)
  expect_snapshot(error = TRUE, {
    sgp_fit(y ~ x, large, method = "exact")
    predict(fit, large, cov.fit = TRUE)
  })
  for (method in setdiff(every_method, "exact")) {
    expect_error(fit_by(method, y ~ x, large, m = 1e5), "max_memory", class = "sgp_memory_error")
  }
})

test_that("the sparse methods fit and predict rows whose covariance could never be held", {
  rows <- sine_rows(2e5)
  for (method in c("sd", "vfe", "fic", "vecchia", "auto")) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(2, 1), sigma = 0.1, m = if (method == "sd") 60 else 12, k = 2)
    found <- predict(fit, rows, se.fit = TRUE)
    expect_lt(mean(abs(found$fit - sin(rows$x))), 0.05, label = method)
    expect_true(all(is.finite(found$se.fit)))
  }
})

test_that("a Matern on many rows has the dense likelihood, and predicts as the exact model does", {
  rows <- mixed_rows(size_for("auto"))
  fit <- sgp_fit(y ~ a + b + g, rows, basis = ~z, kernel = kernel_matern())
  new <- mixed_rows(50, seed = 2)
  expect_identical(fit$method, "vecchia")
  oracle <- oracle_of(fit, rows, cbind(1, rows$z))
  expect_close(logLik(fit), oracle$loglik)
  expect_close(coef(fit), oracle$beta)
  expect_close(vcov(fit), oracle$vcov)
  found <- predict(fit, new, se.fit = TRUE)
  expect_close(found$se.fit^2, oracle_predict(oracle, new, cbind(1, new$z))$variance, 1e-6)
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((found$fit - exact$fit) / exact$se.fit)^2)), 0.3)
  expect_close(found$se.fit, exact$se.fit, 0.05)
})

test_that("so does the default kernel, which finds that these rows are a sum of curves", {
  fit <- large_default_fit()
  new <- mixed_rows(50, seed = 2)
  expect_identical(fit$method, "additive")
  default <- predict(fit, new, se.fit = TRUE)
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((default$fit - exact$fit) / exact$se.fit)^2)), 0.3)
  expect_close(default$se.fit, exact$se.fit, 0.05)
})
