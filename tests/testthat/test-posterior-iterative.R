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
  solved <- solve_in(100L)
  for (j in 1:3) expect_close(1e9 * solved[, j], 1e9 * solve(a, b[, j]))
  expect_null(solve_in(2L))
})

test_that("an exact mean that cannot be reached is refused", {
  control <- sgp_control(max_memory = 1.1e6)
  fit <- sgp_fit(y ~ x, sine_rows(400), kernel = kernel_se(1, 1), sigma = 1e-9, method = "fic", inducing = 5)
  fit$control <- control
  expect_snapshot(predict(fit, data.frame(x = 1), method = "exact"), error = TRUE)
})
