test_that("a fit and its summary read as they should", {
  rows <- mixed_rows(60)
  rows$y[3] <- NA
  fit <- sgp_fit(y ~ a + g, rows,
    basis = ~ z + I(2 * z), kernel = kernel_matern(1.5, c(1, 2), 1), sigma = 0.3, weights = w, method = "vfe",
    inducing = sgp_inducing(rows = 4:10), reml = TRUE
  )
  expect_snapshot(fit)
  expect_snapshot(print(summary(fit), signif.stars = FALSE))
})

test_that("each part of a kernel is described", {
  rows <- transform(sine_rows(30), day = as.Date("2020-01-01") + 1:30)
  kernel <- kernel_rq(2, 3, 1, ard = FALSE) + kernel_periodic(7, 1, 1, inputs = "day") * kernel_linear(5, inputs = "x")
  expect_snapshot(summary(sgp_fit(y ~ x + day, rows, basis = ~0, kernel = kernel, sigma = 0.5)))
})

test_that("the package's own choices are named as such", {
  rows <- sine_rows(40)
  expect_output(print(sgp_fit(y ~ x, rows)), "chosen by \"auto\".*chosen by likelihood")
  given <- capture.output(sgp_fit(y ~ x, rows, kernel = kernel_matern(0.5), method = "exact"))
  expect_false(any(grepl("chosen", given)))
  expect_output(print(unit_fit(y ~ x, rows, neighbors = 4, inducing = 0)), "points: none\nNeighbours: 4 to fit")
  expect_output(print(unit_fit(y ~ x, rows, method = "sd", inducing = 9)), "Rows: 9 of 40, selected by \"random\"")
})

test_that("an unfinished search and a nugget are shown", {
  expect_output(print(sgp_fit(y ~ x, sine_rows(20), control = sgp_control(max_iter = 0))), "Optimiser: not run")
  close <- data.frame(x = c(1:5, 1:5 + 1e-12), y = sin(c(1:5, 1:5)))
  expect_output(print(summary(unit_fit(y ~ x, close, sigma = 0))), "among the rows (nugget)", fixed = TRUE)
})

test_that("names are printed as they are, and the fit is returned invisibly", {
  fit <- unit_fit(y ~ ., setNames(sine_rows(10), c("{x} %s", "y")))
  expect_output(expect_invisible(print(fit)), "Length scale of {x} %s", fixed = TRUE)
})
