# marginaleffects 1.0.0 uses base R's `%||%`, which arrived in R 4.4.
local_marginaleffects <- function(env = parent.frame()) {
  testthat::skip_if_not_installed("marginaleffects", "1.0.0")
  withr::local_options(marginaleffects_safe = FALSE, .local_envir = env)
  if (getRversion() < "4.4") {
    withr::local_environment(list2env(list(`%||%` = rlang::`%||%`)), name = "null-default", .local_envir = env)
  }
}

# Each element on its own scale, where expect_equal() would let large ones hide small ones.
expect_ratio_near_one <- function(object, expected, tolerance, info = NULL) {
  testthat::expect_length(object, length(expected))
  testthat::expect_lt(max(abs(as.vector(object) / as.vector(expected) - 1)), tolerance, label = info)
}

# The covariance of weighted sums of predictions, with a column of `weights` for each sum.
covariance_of_sums <- function(fit, rows, weights) {
  unname(crossprod(weights, predict(fit, rows, cov.fit = TRUE)$cov.fit %*% weights))
}
