test_that("every method draws every type", {
  local_null_device()
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, mixed_rows(40), kernel = kernel_se(1, 1), sigma = 0.2)
    for (type in setdiff(plot_types, "warp")) expect_silent(plot(fit, type, resolution = 5))
  }
})

test_that("par() and the random numbers are left as they were", {
  local_null_device()
  withr::local_seed(1)
  fit <- unit_fit(y ~ a + b + g, mixed_rows(40))
  par(mfrow = c(2, 2), cex = 1.3, mar = c(3, 3, 3, 1))
  settings <- c("mfrow", "cex", "mex", "mar", "oma", "mgp", "xpd", "las")
  before <- list(par(settings), .Random.seed)
  for (type in setdiff(plot_types, "warp")) plot(fit, type, max_points = 10, resolution = 5, main = "Title")
  expect_identical(list(par(settings), .Random.seed), before)
})

test_that("a single panel takes the next place in mfrow", {
  local_null_device()
  fit <- unit_fit(y ~ a + b, mixed_rows(30))
  par(mfrow = c(2, 2))
  plot(fit, "curve")
  plot(fit, "importance")
  plot(fit, which = "se", resolution = 5)
  expect_equal(par("mfg"), c(2, 1, 2, 2))
})

test_that("graphical arguments reach the plot", {
  local_null_device()
  fit <- unit_fit(y ~ x, sine_rows(20))
  plot(fit, xlim = c(20, -5), ylim = c(-3, 3), xaxs = "i", yaxs = "i", main = quote(alpha), col = 2, pch = 1)
  expect_equal(par("usr"), c(20, -5, -3, 3))
  plot(fit, log = "x", axes = FALSE)
  expect_true(par("xlog"))
})

test_that("an axis of dates has several tick marks, whatever its span", {
  for (days in c(3, 20, 100, 400, 800, 1500, 9000)) {
    limits <- as.numeric(as.Date("2019-02-10")) + c(0, days)
    ticks <- guide_ticks(list(class = Sys.Date()[0]), limits)
    expect_gte(sum(ticks$at >= limits[1] & ticks$at <= limits[2]), 3)
  }
})

test_that("families and noise that varies draw every type", {
  local_null_device()
  rows <- family_rows(50)
  fits <- list(
    sgp_fit(class ~ a + b, rows, kernel = kernel_se(1, 1), family = binomial()),
    sgp_fit(count ~ a + b + offset(log(w)), rows, kernel = kernel_se(1, 1), family = poisson()),
    unit_fit(y ~ a + b, rows, sigma = ~g)
  )
  for (fit in fits) for (type in setdiff(plot_types, "warp")) expect_silent(plot(fit, type, resolution = 5))
  curve <- plot(fits[[1]], inputs = "a", resolution = 4, scale = "response")$a$curve
  expect_close(curve$y[2], mean(predict(fits[[1]], transform(rows, a = curve$x[2]))))
  calibration <- plot(fits[[1]], "loo")$calibration$points
  expect_close(colMeans(calibration), c(mean(sgp_loo(fits[[1]])$fit), mean(rows$class == "yes")))
})
