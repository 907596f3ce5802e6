three_curves <- function(rows) with(rows, sin(9 * V1) + 2 * V2^3 + exp(-40 * (V3 - 0.4)^2))

# The default fit to n rows, with its error as a share of the plain Matern's.
beside_plain <- function(signal, n, noise = 0.3) {
  rows <- uniform_rows(n, 4, 1, signal, noise)
  new <- uniform_rows(500, 4, 2, signal, 0)
  fit <- sgp_fit(y ~ . - truth, rows)
  plain <- sgp_fit(y ~ . - truth, rows, kernel = kernel_matern())
  list(fit = fit, rows = rows, ratio = truth_error(fit, new) / truth_error(plain, new))
}

summands <- function(fit) names(component_of(fit)$model$layout$summands)

test_that("a sum of curves takes the Matern's place, on few rows and on many", {
  for (n in c(7000, 300)) {
    result <- beside_plain(three_curves, n)
    expect_true(all(paste0("curve(V", 1:3, ")") %in% summands(result$fit)))
    expect_false("matern" %in% summands(result$fit))
    expect_lt(result$ratio, 0.7)
  }
  expect_output(print(result$fit), "kept: curves")
  expect_restarts(result$fit, y ~ . - truth, result$rows)
})

test_that("curves in the few of many weak inputs that happen to fit do not take the Matern's place", {
  rows <- withr::with_seed(3, {
    x <- matrix(rnorm(60 * 20), 60)
    data.frame(x, y = rowSums(x) / sqrt(20) + rnorm(60))
  })
  expect_false("curves" %in% component_of(sgp_fit(y ~ ., rows))$extensions)
})

test_that("the Matern stays beside the curves where inputs interact", {
  result <- beside_plain(function(rows) three_curves(rows) + 4 * (rows$V2 - 0.5) * (rows$V4 - 0.5), 300)
  expect_true(all(c("matern", "curve(V1)") %in% summands(result$fit)))
  expect_lt(result$ratio, 0.85)
})

test_that("a covariate's slope is not forgotten far from a map's rows", {
  signal <- function(rows) sin(9 * rows$V1) * cos(8 * rows$V2) + 4 * rows$V3
  fit <- sgp_fit(y ~ . - truth, uniform_rows(300, 3, 1, signal, 0.2))
  expect_close(diff(predict(fit, data.frame(V1 = 5, V2 = 5, V3 = 0:1))), 4, 0.1)
})

test_that("the look's error is that of least squares, whatever columns repeat", {
  rows <- uniform_rows(60, 3, 1, function(rows) rows$V1, 0.5)
  x <- cbind(1, as.matrix(rows[1:3]))
  expect_close(cross_validated_square(cbind(x, x[, 2]), rows$y), mean(lm.fit(x, rows$y)$residuals^2) / (1 - 4 / 60)^2)
})

test_that("curves are found beside large group effects", {
  rows <- uniform_rows(900, 4, 1, three_curves, 0.3)
  rows$g <- gl(60, 1, 900)
  rows$y <- rows$y + 2 * cos(as.integer(rows$g))
  fit <- sgp_fit(y ~ V1 + V2 + V3 + V4 + (1 | g), rows)
  expect_true(all(paste0("curve(V", 1:3, ")") %in% summands(fit)))
})

test_that("a slope that the basis has gets no second one, which would swamp its standard error", {
  lake <- data.frame(t = c(time(LakeHuron)), y = c(LakeHuron))
  fit <- sgp_fit(y ~ t, lake, basis = ~t)
  expect_false("trend" %in% kept_by(fit))
  expect_lt(sqrt(vcov(fit)["t", "t"]), 0.02)
  rows <- uniform_rows(80, 3, 1, function(rows) with(rows, 6 * V1 + 3 * V2 - 3 * V3), 0.3)
  slopes <- grep("^linear", sgp_parameters(sgp_fit(y ~ . - truth, rows, basis = ~V1))$parameter, value = TRUE)
  expect_identical(sub(".*V", "V", slopes), c("V2", "V3"))
})
