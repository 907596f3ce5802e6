signals <- list(
  rotate = function(rows) sin(12 * (rows$V1 + rows$V2)) + (rows$V1 - rows$V2) / 2,
  warp = function(rows) sin(30 * rows$V1^4),
  second_scale = function(rows) 4 * sin(5 * rows$V1) + sin(150 * rows$V1) / 3
)

signal_rows <- function(name, n, seed = 1) uniform_rows(n, if (name == "rotate") 2 else 1, seed, signals[[name]], 0.1)

for (name in names(signals)) {
  test_that(paste(name, "is kept where the data needs it, and predicts new rows better"), {
    rows <- signal_rows(name, 300)
    new <- signal_rows(name, 500, seed = 2)
    fit <- sgp_fit(y ~ . - truth, rows)
    named <- sgp_fit(y ~ . - truth, rows, kernel = kernel_matern())
    expect_true(name %in% component_of(fit)$extensions)
    expect_null(component_of(named)$extensions)
    expect_lt(truth_error(fit, new), truth_error(named, new))
    again <- do.call(sgp_fit, c(list(y ~ . - truth, rows, control = sgp_control(max_iter = 0)), sgp_restart(fit)))
    expect_close(logLik(again), logLik(fit))
  })
}

test_that("nothing is kept on draws from the plain kernel, or on noise", {
  for (seed in 1:4) {
    rows <- uniform_rows(150, 2, seed, function(rows) {
      k <- oracle_profile(list(type = "matern", nu = 2.5), as.matrix(dist(t(t(rows) / c(0.2, 0.5))))^2, list())
      drop(rnorm(150) %*% chol(k + diag(1e-10, 150)))
    }, 0.2)
    expect_null(component_of(sgp_fit(y ~ V1 + V2, rows))$extensions)
    expect_null(component_of(sgp_fit(y - truth ~ V1 + V2, rows))$extensions)
  }
})

test_that("on many rows the evidence comes from other rows, for and against", {
  expect_true("rotate" %in% component_of(sgp_fit(y ~ V1 + V2, signal_rows("rotate", 6500)))$extensions)
  plain <- uniform_rows(6500, 2, 1, function(rows) sin(9 * rows$V1) * cos(7 * rows$V2), 0.3)
  expect_null(component_of(sgp_fit(y ~ V1 + V2, plain))$extensions)
})

# A draw from a rational quadratic with a heavy tail.
many_scales_signal <- function(rows) {
  k <- (1 + as.matrix(dist(rows / 0.05))^2 / 0.2)^-0.1
  drop(rnorm(nrow(rows)) %*% chol(k + diag(1e-10, nrow(rows))))
}

test_that("a map with detail at many scales gets a rational quadratic, which predicts new rows better", {
  ratios <- vapply(1:3, function(seed) {
    rows <- split(uniform_rows(2000, 2, seed, many_scales_signal, 0.01), 1:2000 > 1000)
    fit <- sgp_fit(y ~ V1 + V2, rows[[1L]])
    expect_identical(component_of(fit)$extensions, "many_scales")
    expect_output(print(fit), "kept: many scales")
    truth_error(fit, rows[[2L]]) / truth_error(sgp_fit(y ~ V1 + V2, rows[[1L]], kernel = kernel_matern()), rows[[2L]])
  }, 0)
  expect_lt(mean(ratios), 1)
})

test_that("a slow extension has more to prove on large data only", {
  least <- function(n, name) least_evidence(list(n = n), list(effective_n = 500), kernel_extensions[[name]])
  expect_identical(least(500, "warp"), least(500, "rotate"))
  expect_identical(least(1e5, "rotate"), least(500, "rotate"))
  expect_gt(least(1e5, "warp"), 4 * least(1e5, "rotate"))
})
