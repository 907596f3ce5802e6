rows <- transform(mixed_rows(60), h = rep_len(1:6, 60), id = 1:60)
at_start <- function(formula, ...) sgp_fit(formula, rows, ..., control = sgp_control(max_iter = 0))

test_that("a group with one row for each level is reported where it is the noise", {
  expect_warning(fit <- at_start(y ~ s(a) + (1 | id)), "one row for each level", class = "sgp_group_warning")
  expect_output(print(fit), "Note: `(1 | id)` has one row", fixed = TRUE)
  expect_warning(at_start(y > 1 ~ s(a) + (1 | id), family = binomial()), "noise of a single class")
  expect_silent({
    at_start(y ~ (1 | id), sigma = 0.2)
    sgp_fit(y ~ (1 | id), rows, weights = w)
    at_start(y ~ (0 + z | id))
    at_start(round(exp(y)) ~ (1 | id), family = poisson())
    at_start(cbind(h, 6 - h) ~ (1 | id), family = binomial())
  })
})

test_that("a family integrates beta out where it rests on few levels, and the response fixes the link's scale", {
  restricted <- function(formula, basis, family) {
    component_of(at_start(formula, basis = basis, family = family))$observation$restricted
  }
  expect_true(restricted(round(exp(y)) ~ (1 | h), ~ z + I(h > 3), poisson()))
  expect_true(restricted(round(exp(y)) ~ (z | h), ~z, poisson()))
  expect_true(restricted(y > 1 ~ (1 | h), ~ I(h > 3), binomial()))
  expect_false(restricted(round(exp(y)) ~ (1 | h), ~z, poisson()))
  expect_false(restricted(round(exp(y)) ~ (1 | id), ~1, poisson()))
  expect_false(restricted(y > 1 ~ s(a) + (1 | h), ~ I(h > 3), binomial()))
})

test_that("large counts in eight clusters give the standard error of their logs", {
  clusters <- withr::with_seed(1, {
    clusters <- data.frame(g = gl(8, 3), arm = rep(0:1, each = 12))
    transform(clusters, y = rpois(24, exp(7 + rnorm(8, sd = 0.5))[g]))
  })
  fit <- sgp_fit(y ~ (1 | g), clusters, basis = ~arm, family = poisson())
  means <- aggregate(y ~ g + arm, clusters, mean)
  # The variance of t with 6 degrees of freedom is 6 / 4.
  expected <- sqrt(6 / 4 * vcov(lm(log(y) ~ arm, means))[2L, 2L])
  expect_equal(sqrt(vcov(fit)[2L, 2L]), expected, tolerance = 0.12)
  expect_close(sgp_objective(fit)(), -logLik(fit), 1e-5)
  expect_close(diff(predict(fit, data.frame(arm = 0:1), type = "link", exclude = "g")), coef(fit)[["arm"]], 1e-3)
})

test_that("many rows in eight clusters leave a coefficient the error of eight means", {
  clusters <- withr::with_seed(1, {
    clusters <- data.frame(g = gl(8, 1000), arm = rep(0:1, each = 4000), z = rnorm(8000))
    transform(clusters, y = rnorm(8, sd = 0.5)[g] + rnorm(8000))
  })
  fit <- sgp_fit(y ~ (1 | g), clusters, basis = ~ arm + z)
  expected <- sqrt(6 / 4 * vcov(lm(y ~ arm, aggregate(y ~ g + arm, clusters, mean)))[2L, 2L])
  expect_equal(sqrt(vcov(fit)[2L, 2L]), expected, tolerance = 0.08)
})
