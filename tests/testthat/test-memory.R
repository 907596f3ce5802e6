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
  for (method in c("sd", "vfe", "fic", "vecchia")) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_se(2, 1), sigma = 0.1, m = if (method == "sd") 60 else 12, k = 2)
    found <- predict(fit, rows, se.fit = TRUE)
    expect_lt(mean(abs(found$fit - sin(rows$x))), 0.05, label = method)
    expect_true(all(is.finite(found$se.fit)))
  }
})
