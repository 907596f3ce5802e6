test_that("the spread is the standard deviation, which wild values cannot move", {
  spread <- function(x) input_spread(cbind(x), FALSE)
  plain <- function(x) sqrt(mean((x - mean(x))^2))
  ordinary <- withr::with_seed(1, list(
    rnorm(500), rexp(500), runif(12), c(1, numeric(99)), c(1, 1, numeric(5e4)), rep(0:2, c(300, 4, 3)), 1:2 + 0
  ))
  for (x in ordinary) {
    expect_close(spread(x), plain(x))
    if (length(x) > 2L) for (wild in c(-9999, 3.4e38)) expect_close(spread(c(x, wild)), plain(x))
  }
  expect_identical(input_spread(cbind(rep(-7, 5), 0, 1:5), c(FALSE, FALSE, TRUE)), c(7, 1, sqrt(0.5)))
})

test_that("the spacing is that of all rows, though a sample is sorted", {
  spacing <- function(x) bound_kernel(kernel_se(), y ~ x, data.frame(x, y = 0))$parameters$spacing[1L]
  expect_identical(spacing(c(1, 1, 4, 7, 10, 50)), 3)
  expect_close(spacing(withr::with_seed(1, sample(rep(1:300, 300)))), 1)
  x <- withr::with_seed(1, runif(1e5))
  expect_close(spacing(x) / median(diff(sort(x))), 1, 0.1)
})

timed_rows <- transform(data.frame(i = 1:30, y = 0),
  day = as.Date("2020-01-01") + i, when = as.POSIXct("2020-01-01", tz = "UTC") + 3600 * i,
  wait = as.difftime(i, units = "hours")
)

test_that("a duration is converted to the input's units, or refused by name", {
  week <- as.difftime(1, units = "weeks")
  period <- function(given, formula) bound_kernel(kernel_periodic(given), formula, timed_rows)$model$theta[1L]
  expect_close(c(period(week, y ~ day), period(week, y ~ when), period(week, y ~ wait)), c(7, 604800, 168))
  expect_close(bound_kernel(kernel_se(week), y ~ day + wait, timed_rows)$model$theta[1:2], c(7, 168))
  expect_snapshot(error = TRUE, {
    period(week, y ~ i)
    period(week, y ~ day + wait)
    sgp_estimate(week)
    kernel_se(sd = week)
  })
  withr::local_timezone("UTC")
  skip_if_not_installed("lubridate")
  expect_close(period(lubridate::period(days = 1, hours = 12), y ~ day), 1.5)
  expect_close(period(lubridate::dminutes(90), y ~ wait), 1.5)
})

test_that("a units value is converted to the input's units, or refused by name", {
  skip_if_not_installed("units")
  rows <- timed_rows
  rows$depth <- units::set_units(rows$i, "m")
  given <- function(unit, formula) bound_kernel(kernel_se(units::as_units(2, unit)), formula, rows)$model$theta[1L]
  expect_close(c(given("km", y ~ depth), given("h", y ~ when), given("h", y ~ day)), c(2e3, 7200, 1 / 12))
  expect_error(given("kg", y ~ depth), "`lengthscale` is given in kg", class = "sgp_error")
  expect_error(given("km", y ~ i), "units of `i`", class = "sgp_error")
})

test_that("a plain period that counts the rows of dates or times is refused", {
  fit_with <- function(when, period) {
    unit_fit(y ~ when, data.frame(when = when, y = sin(seq_along(when))), kernel = kernel_periodic(period, 1, 1))
  }
  dates <- function(by) seq(as.Date("2020-01-01"), by = by, length.out = 40)
  expect_error(fit_with(dates("month"), 12), "365.25", class = "sgp_error")
  expect_error(fit_with(dates("week"), 52), "365.25", class = "sgp_error")
  expect_error(fit_with(.POSIXct(3600 * 1:40, "UTC"), 12), "12 seconds", class = "sgp_error")
  expect_s3_class(fit_with(dates("day"), 7), "sgp_fit")
  expect_s3_class(fit_with(dates("month"), 365.25), "sgp_fit")
  expect_s3_class(fit_with(dates("week"), as.difftime(52, units = "days")), "sgp_fit")
})
