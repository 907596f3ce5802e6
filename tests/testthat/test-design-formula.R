test_that("a mixed model's grouping is refused, not computed as a logical or", {
  rows <- transform(mixed_rows(20), site = rep(1:4, 5))
  expect_snapshot(error = TRUE, {
    sgp_fit(y ~ a + (1 | site), rows)
    sgp_fit(y ~ a, rows, basis = ~ b | site)
  })
  fit <- sgp_fit(y ~ a, rows, ~ I(site == 1 | site == 2), kernel_se(1, 1), sigma = 0.3)
  expect_length(coef(fit, complete = FALSE), 2L)
})
