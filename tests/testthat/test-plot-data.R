test_that("the default plot follows the inputs", {
  shown <- function(formula, ...) names(panels_of(unit_fit(formula, mixed_rows(30), basis = ~z), resolution = 4, ...))
  expect_equal(shown(y ~ a + I(a^2)), "a")
  expect_equal(shown(y ~ a + b), c("mean", "se"))
  expect_equal(shown(y ~ w + sgp_sphere(a, b)), c("mean", "se"))
  expect_equal(shown(y ~ a + g + offset(o)), c("a", "g", "z"))
  expect_equal(shown(y ~ a + b, inputs = "z"), "z")
  expect_equal(shown(y ~ a + b, which = 2), "se")
})

test_that("of many inputs the most relevant are drawn", {
  x <- withr::with_seed(1, matrix(runif(360), 30))
  fit <- sgp_fit(x, x[, 1], kernel = kernel_se(c(100, 100, 100, rep(1, 8), 0.1), 1), sigma = 0.1)
  expect_named(panels_of(fit, resolution = 4), paste0("x", 4:12))
  expect_named(panels_of(fit, "curve"), "x12")
})

test_that("bad arguments are refused", {
  local_null_device()
  fit <- unit_fit(y ~ a + b + g, mixed_rows(30))
  expect_snapshot(error = TRUE, {
    plot(fit, "pie")
    plot(fit, inputs = "c")
    plot(fit, "curve", inputs = c("a", "b"))
    plot(fit, "map", inputs = c("a", "g"))
    plot(fit, xlim = c(0, 1))
    plot(fit, "curve", xlim = c(0, Inf))
    plot(fit, which = 4)
    plot(fit, at = list(a = 1:2))
    plot(fit, at = list(a = "1"))
    plot(fit, "relevance", inputs = "a")
    plot(without_rows(fit))
  })
})
