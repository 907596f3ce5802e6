test_that("a basis of several blocks of rows is conditioned as lm() would", {
  withr::local_seed(1)
  h <- cbind(1, matrix(rnorm(3e4 * 38, 5), 3e4))
  h <- cbind(h, h[, 2] - 2 * h[, 3])
  y <- drop(h %*% rnorm(40)) + rnorm(3e4)
  expect_gt(length(row_blocks(h)), 1)
  basis <- condition_basis(h, y, TRUE)
  r <- conditioned_rows(basis, NULL, h, y, NULL)$r
  expect_identical(basis$kept, 1:39)
  expect_close(crossprod(r[, 1:39]) / 3e4, diag(39))
  expect_close(r[, 40], lm.fit(h, y)$residuals)
  expect_close(r[, 1:39] %*% basis$aliases, h[, 40] - mean(h[, 40]))
})

test_that("a block of rows may lack hundreds of the levels", {
  withr::local_seed(1)
  level <- factor(rep(1:500, each = 10))
  h <- unname(model.matrix(~level))
  y <- rnorm(5000)
  expect_gt(length(row_blocks(h)), 2)
  basis <- condition_basis(h, y, TRUE)
  expect_identical(basis$kept, 1:500)
  expect_close(response_of(conditioned_rows(basis, NULL, h, y, NULL)), y - ave(y, level))
})
