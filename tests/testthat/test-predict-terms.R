two_summands <- kernel_se(1, 1, inputs = "a") + kernel_matern(1.5, 2, 0.7, inputs = "b")

test_that("terms add up to the prediction under every method", {
  new <- mixed_rows(6, seed = 2)
  new$a[2] <- NA
  for (method in every_case) {
    rows <- mixed_rows(size_for(method, 50))
    fit <- fit_by(method, y ~ a + b + offset(o), rows, basis = ~ z + I(2 * z), kernel = two_summands, sigma = 0.3)
    terms <- predict(fit, new, type = "terms")
    expect_identical(dimnames(terms), list(row.names(new), c("trend", "se", "matern")))
    expect_equal(rowSums(terms), predict(fit, new), info = method)
    expect_equal(predict(fit, new, type = "terms", se.fit = TRUE)$fit, terms, info = method)
    expect_close(terms[-2, "trend"], (cbind(1, new$z) %*% coef(fit)[1:2] + new$o)[-2], info = method)
    expect_identical(dim(predict(fit, new[0, ], type = "terms")), c(0L, 3L))
  }
})

test_that("terms and their standard errors match the dense formulas", {
  rows <- mixed_rows(40)
  new <- mixed_rows(5, seed = 2)
  h <- cbind(1, new$z)
  k <- function(a, b) exp(-outer(a[, 1], b[, 1], "-")^2 / 2)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, rows, basis = ~z, kernel = two_summands, sigma = 0.3, weights = w, k = 40)
    oracle <- oracle_of(fit, rows, cbind(1, rows$z), weights = rows$w)
    cross <- k(oracle$x, new)
    prior <- 1
    if (method %in% low_rank_methods) {
      u <- component_of(fit)$inducing$points
      k_uu <- oracle$k(u, u)
      weights <- solve(k_uu + diag(component_of(fit)$model$jitter * mean(diag(k_uu)), nrow(u)), k(u, new))
      cross <- oracle$k(oracle$x, u) %*% weights
      if (method == "sr") prior <- colSums(k(u, new) * weights)
    }
    gain <- oracle$precision %*% cross
    g <- crossprod(gain, oracle$h)
    terms <- predict(fit, new, type = "terms", se.fit = TRUE)
    expect_close(terms$fit[, "se"], crossprod(gain, oracle$y) - g %*% oracle$beta, info = method)
    expect_close(terms$se.fit[, "se"]^2, prior - colSums(cross * gain) + rowSums(g %*% oracle$vcov * g), info = method)
    expect_close(terms$se.fit[, "trend"]^2, rowSums(h %*% oracle$vcov * h), info = method)
  }
})

test_that("intervals have the shape of predict.lm()'s terms", {
  fit <- sgp_fit(y ~ a + b, mixed_rows(30), ~0, two_summands, sigma = 0.3)
  terms <- predict(fit, mixed_rows(1), type = "terms", interval = "confidence", level = 0.9)
  expect_named(terms, c("fit", "se.fit", "lwr", "upr", "residual.scale"))
  expect_close(terms$upr - terms$lwr, 2 * qnorm(0.95) * terms$se.fit)
  expect_close(terms$fit[, "trend"], 0)
})

test_that("what belongs to the response is refused", {
  fit <- sgp_fit(y ~ a + b, mixed_rows(30), kernel = two_summands, sigma = 0.3)
  expect_snapshot(error = TRUE, {
    predict(fit, type = "terms", interval = "prediction")
    predict(fit, type = "gradient", cov.fit = TRUE)
  })
})
