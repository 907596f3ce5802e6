signals <- list(
  rotate = function(rows) sin(12 * (rows$V1 + rows$V2)) + (rows$V1 - rows$V2) / 2,
  warp = function(rows) sin(30 * rows$V1^4),
  second_scale = function(rows) 4 * sin(5 * rows$V1) + sin(150 * rows$V1 + 6 * sin(11 * rows$V1)) / 3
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
    expect_restarts(fit, y ~ . - truth, rows)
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
  least <- function(n, cost) least_evidence(list(n = n, method = "vecchia"), 500, list(cost = cost))
  expect_identical(least(500, "slow"), least(500, "usual"))
  expect_identical(least(1e5, "usual"), least(500, "usual"))
  expect_gt(least(1e5, "slow"), 4 * least(1e5, "usual"))
})

test_that("doses on a geometric ladder are warped, however few", {
  withr::local_seed(1)
  for (doses in list(c(0, 0.1, 0.3, 1, 3, 10, 30, 100), c(0, 10^(-2:2)))) {
    rows <- data.frame(dose = rep(doses, each = 3))
    rows$y <- 100 * rows$dose / (rows$dose + 1) + rnorm(nrow(rows), sd = 4)
    fits <- list(sgp_fit(y ~ dose, rows), sgp_fit(y ~ dose, rows, kernel = kernel_matern()))
    expect_identical(kept_by(fits[[1L]]), "warp")
    at_60 <- lapply(fits, predict, data.frame(dose = 60), se.fit = TRUE)
    expect_lt(abs(at_60[[1L]]$fit - 98.4), 2 * at_60[[1L]]$se.fit)
    expect_lt(at_60[[1L]]$se.fit, at_60[[2L]]$se.fit / 3)
  }
})

test_that("the formula's terms keep their own parameters while the kernel is extended", {
  rows <- uniform_rows(300, 3, 1, function(rows) signals$rotate(rows) + sin(6 * rows$V3), 0.1)
  rows$g <- gl(10, 1, 300)
  rows$y <- rows$y + 2 * qnorm(ppoints(10))[rows$g]
  fit <- sgp_fit(y ~ V1 + V2 + s(V3) + (1 | g), rows)
  expect_true("rotate" %in% kept_by(fit))
  expect_close(sigma(fit), 0.1, 0.3)
  expect_restarts(fit, y ~ V1 + V2 + s(V3) + (1 | g), rows)
})

test_that("without noise the default stops short of the squared exponential, and its intervals hold", {
  signal <- function(rows) with(rows, exp(V1 * V2) / (2 + V3) + sin(2 * V4) * V1)
  rows <- uniform_rows(80, 4, 1, signal, 0)
  fit <- sgp_fit(y ~ . - truth, rows, sigma = 0)
  expect_identical(max(smoothness_of(component_of(fit)$model)), 3.5)
  expect_gt(sgp_score(fit, uniform_rows(500, 4, 2, signal, 0))$coverage, 0.85)
  named <- sgp_fit(y ~ . - truth, rows, sigma = 0, kernel = kernel_matern())
  expect_identical(smoothness_of(component_of(named)$model), Inf)
})
