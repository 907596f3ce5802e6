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
  expect_output(print(sgp_fit(y ~ x, rows)), "chosen by \"auto\".*Prior: weak; results average over.*\\(estimated\\)")
  given <- capture.output(sgp_fit(y ~ x, rows, kernel = kernel_matern(0.5), method = "exact"))
  expect_false(any(grepl("chosen", given)))
  expect_output(print(unit_fit(y ~ x, rows, neighbors = 4, inducing = 0)), "points: none\nNeighbours: 4")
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

test_that("the prior, copies of rows and what the default kernel kept are named", {
  rows <- sine_rows(30)
  expect_output(print(sgp_fit(y ~ x, rows, prior = "none")), "Prior: none")
  expect_output(print(sgp_fit(y ~ x, rbind(rows, rows))), "Rows: 30 of 60, as copies of a row count once")
  fit <- replace(component_of(unit_fit(y ~ x, rows)), "extensions", list(c("warp", "second_scale")))
  expect_output(print(fit), "kept: warped inputs, a second scale")
})

test_that("a period in time reads in the unit that suits it", {
  rows <- transform(sine_rows(30), time = .POSIXct(3600 * 1:30, "UTC"))
  fit <- unit_fit(y ~ time, rows, kernel = kernel_periodic(86400, 1, 1) + kernel_se(5400, 1))
  expect_output(print(fit), "period 1 day \\(fixed\\).*time: 1.5 hours")
})

test_that("a summary of many inputs lists the important ones", {
  x <- withr::with_seed(1, matrix(runif(40 * 30), 40))
  fit <- sgp_fit(x, x[, 27], kernel = kernel_se(replace(rep(50, 30), 27, 1), 1), sigma = 0.01)
  text <- paste(capture.output(summary(fit)), collapse = "\n")
  expect_match(text, "10 most important of 30 inputs:\n +x27")
  expect_match(text, "and 20 more, of at most 0.00 each")
})

test_that("rotations, warps and correlations among levels are shown", {
  kernel <- kernel_se(c(1, 4), 1, inputs = c("a", "b"), rotate = TRUE, warp = TRUE) * kernel_levels("g")
  fit <- unit_fit(y ~ a + b + g, mixed_rows(40), kernel = kernel, control = sgp_control(max_iter = 0))
  expect_output(print(summary(fit)), "scale is 4, at 90 degrees from a towards b.*Warped: a, b.*among levels")
})

test_that("a family and noise that varies are described", {
  rows <- family_rows(40)
  counts <- sgp_fit(count ~ a, rows, kernel = kernel_se(1, 1), family = family_negbin(5))
  text <- paste(capture.output(summary(counts)), collapse = "\n")
  expect_match(text, "Family: .*log link.*Family parameters: size 5 \\(fixed\\)")
  expect_false(grepl("sigma", text))
  expect_output(print(unit_fit(y ~ a, rows, sigma = ~g)), "in a typical row.*Effects on log sigma: gq")
})

test_that("a fit to many inputs, with many coefficients, prints on one screen", {
  rows <- withr::with_seed(1, as.data.frame(matrix(runif(150 * 101), 150)))
  fit <- unit_fit(reformulate(names(rows)[-1], "V1"), rows, basis = "linear", kernel = kernel_se(c(rep(9, 99), 1), 1))
  lines <- capture.output(print(do.call(update, list(fit, formula(fit)))))
  expect_lte(length(lines), 40)
  expect_match(lines[grep("^Length scales", lines) + 1], "^ *V101 ")
})
