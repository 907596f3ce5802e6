test_that("a trend of any size leaves the rest of the fit as it was", {
  for (method in every_case) {
    rows <- mixed_rows(size_for(method, 50))
    # Both slopes are steep enough to put the responses, and so the shuffled rows, in the same order.
    rows$i <- seq_len(nrow(rows))
    fit <- function(data) fit_by(method, y ~ a + b, data, basis = ~i, kernel = kernel_se(1, 1), sigma = 0.2)
    plain <- fit(transform(rows, y = y + 10 * i))
    slope <- 5e6 / nrow(rows)
    steep <- fit(transform(rows, y = y + 1e7 + (10 + slope) * i))
    expect_close(logLik(steep), logLik(plain), 1e-7, method)
    expect_close(coef(steep) - c(1e7, slope), coef(plain), 1e-7, method)
  }
})

test_that("aliased columns are those that lm() finds, and count for nothing", {
  rows <- mixed_rows(40)
  fit <- function(basis) sgp_fit(y ~ a, rows, basis = basis, kernel = kernel_se(1, 1), sigma = 0.3, reml = TRUE)
  aliased <- fit(~ z + I(0 * z) + I(z + 1) + b)
  expect_identical(is.na(coef(aliased)), is.na(coef(lm(y ~ z + I(0 * z) + I(z + 1) + b, rows))))
  expect_equal(logLik(aliased), logLik(fit(~ z + b)))
  expect_equal(vcov(aliased, complete = FALSE), vcov(fit(~ z + b)))
})

test_that("a basis without an intercept is taken as it is", {
  rows <- mixed_rows(40)
  fit <- sgp_fit(y ~ a, rows, basis = ~ 0 + g + o, kernel = kernel_se(1, 1), sigma = 0.3, reml = TRUE)
  h <- model.matrix(~ 0 + g + o, rows)
  expect_matches_oracle(fit, oracle_of(fit, rows, h), rows[1:4, ], h[1:4, ])
})
