test_that("a curve and its bands are predict()'s intervals", {
  rows <- mixed_rows(30)
  fit <- unit_fit(y ~ a, rows, weights = w)
  panel <- panels_of(fit, level = 0.8, xlim = c(-5, 9))$a
  new <- data.frame(a = panel$curve$x)
  interval <- function(kind) predict(fit, new, interval = kind, level = 0.8, weights = median(rows$w))
  expect_close(as.matrix(panel$curve[c("y", "lower", "upper")]), interval("confidence"))
  expect_close(as.matrix(panel$curve[c("y", "outer_lower", "outer_upper")]), interval("prediction"))
  expect_equal(range(panel$curve$x), c(-5, 9), tolerance = 0.01)
  expect_equal(panel$points, data.frame(x = rows$a, y = rows$y))
})

test_that("with other variables held, the points are partial residuals", {
  rows <- mixed_rows(31)
  fit <- unit_fit(y ~ a + g + offset(o), rows, basis = ~z)
  panel <- panels_of(fit, inputs = "a", at = list(g = "q", z = 1, o = 0))$a
  expect_close(panel$points$y, predict(fit, transform(rows, g = "q", z = 1, o = 0)) + residuals(fit))
})

test_that("a curve and its band average over the variables that are not held", {
  rows <- mixed_rows(31)
  fit <- unit_fit(y ~ a + g + offset(o), rows, basis = ~z)
  curve <- panels_of(fit, inputs = "a", at = list(z = 1), resolution = 4, level = 0.8)$a$curve
  for (i in seq_len(nrow(curve))) {
    expected <- predict(fit, transform(rows, a = curve$x[i], z = 1), cov.fit = TRUE)
    half <- qnorm(0.9) * sqrt(mean(expected$cov.fit))
    expect_close(unlist(curve[i, c("y", "lower", "upper")]), mean(expected$fit) + c(0, -half, half))
  }
})

test_that("a curve from a sample of the rows keeps the level of all", {
  rows <- transform(mixed_rows(600), y = y + 20 * z)
  fit <- unit_fit(y ~ a, rows, basis = ~z, method = "fic", inducing = 10)
  curve <- panels_of(fit, inputs = "a", resolution = 4)$a$curve
  expect_close(curve$y, predict(fit, data.frame(a = curve$x, z = mean(rows$z))))
})

test_that("a skewed input flattens neither its own panel nor the others", {
  rows <- transform(mixed_rows(100), s = replace(w, 1, 500))
  fit <- unit_fit(y ~ a + s, rows, kernel = kernel_se(c(1, 50), 100))
  panels <- panels_of(fit, "effects")
  expect_lt(panels$s$xlim[2], 3)
  expect_lt(diff(panels$a$ylim), 2 * diff(range(rows$y)))
  expect_equal(panels_of(fit, inputs = "s")$s$xlim[2], 500)
})

test_that("a curve stops where its term is undefined", {
  fit <- unit_fit(y ~ log(x), sine_rows(20))
  expect_silent(panels_of(fit, xlim = c(0, 20)))
  expect_gt(min(suppressWarnings(panels_of(fit, xlim = c(-5, 5)))$x$curve$x), 0)
})

test_that("points are thinned among those in view", {
  points <- panels_of(unit_fit(y ~ x, sine_rows(100)), xlim = c(0, 5), max_points = 20)$x$points
  expect_equal(nrow(points), 20)
  expect_lte(max(points$x), 5)
})

test_that("the terms add up to the fit", {
  fit <- unit_fit(y ~ x, sine_rows(30), basis = ~x, kernel = kernel_se(3, 1) + kernel_periodic(6, 1, 1))
  terms <- panels_of(fit, "terms")
  expect_length(terms, 3)
  expect_close(rowSums(sapply(terms, function(panel) panel$curve$y)), panels_of(fit)$x$curve$y)
})

test_that("a curve from fewer neighbours stays close to the average, and leaves predictions as they were", {
  rows <- mixed_rows(600)
  rows$b <- round(rows$b)
  fit <- unit_fit(y ~ a + b + z, rows, method = "vecchia", inducing = 20)
  fit <- component_of(fit)
  fit$draws[[1L]]$exact_mean <- NULL
  before <- predict(fit, head(rows), se.fit = TRUE)
  curve <- panels_of(fit, type = "effects", inputs = "a", at = list(z = 0), resolution = 4)$a$curve
  grid <- expand.grid(b = rows$b, a = curve$x, z = 0)
  average <- sgp_average(fit, grid, by = "a")
  expect_lt(max(abs(curve$y - average$estimate) / (curve$upper - curve$y)), 1)
  expect_identical(predict(fit, head(rows), se.fit = TRUE), before)
})

test_that("the curve of a collinear input stays among the data", {
  rows <- transform(mixed_rows(200), near = a + b / 100)
  rows$y <- with(rows, a + 100 * (near - a) / 4)
  curve <- panels_of(unit_fit(y ~ z, rows, basis = ~ a + near, sigma = 0.01), inputs = "a")$a$curve
  expect_lt(max(abs(curve$y - curve$x)), 0.2)
})
