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
