periods_of <- function(fit) with(sgp_parameters(fit), estimate[endsWith(parameter, "period")])

seasonal_rows <- function(n, signal, noise = 0.3) {
  rows <- data.frame(t = seq_len(n), truth = signal(seq_len(n)))
  transform(rows, y = rows$truth + withr::with_seed(1, rnorm(n, sd = noise)))
}

test_that("a monthly series gets its season and its trend, and is forecast by them", {
  rows <- seasonal_rows(120, function(t) t / 20 + sinpi(t / 6) + 1.5 * cospi(t / 2))
  rows$month <- seq(as.Date("2010-01-01"), by = "month", length.out = 120)
  fit <- sgp_fit(y ~ t, rows[1:96, ])
  expect_identical(kept_by(fit), c("cycle", "trend"))
  expect_identical(periods_of(fit), 12)
  expect_lt(truth_error(fit, rows[97:120, ]), 0.25)
  expect_output(print(fit), "kept: a cycle, a trend")
  expect_restarts(fit, y ~ t, rows[1:96, ])
  dated <- sgp_fit(y ~ month, rows[1:96, ])
  expect_close(periods_of(dated), 365.25, 2e-3)
  expect_lt(truth_error(dated, rows[97:120, ]), 0.25)
  expect_null(kept_by(sgp_fit(y ~ t, rows[1:96, ], kernel = kernel_matern())))
})

test_that("a period that is no whole number of steps stays as it is found", {
  expect_close(periods_of(sgp_fit(y ~ t, seasonal_rows(150, function(t) sinpi(2 * t / 20.4), 0.05))), 20.4, 2e-3)
})

test_that("a season that grows is let drift", {
  expect_true("drift" %in% kept_by(sgp_fit(y ~ t, seasonal_rows(120, function(t) (1 + t / 30) * sinpi(t / 6)))))
})

test_that("counts get their season too", {
  rows <- seasonal_rows(120, function(t) exp(2 + sinpi(t / 6)))
  rows$y <- withr::with_seed(1, rpois(120, rows$truth))
  expect_identical(periods_of(sgp_fit(y ~ t, rows, family = poisson())), 12)
})

test_that("a long series gets both of its cycles", {
  rows <- seasonal_rows(3200, function(t) sinpi(t / 12) + 0.5 * sinpi(t / 84))
  fit <- sgp_fit(y ~ t, rows[1:3000, ])
  expect_equal(sort(periods_of(fit)), c(24, 168))
  expect_lt(truth_error(fit, rows[-(1:3000), ]), 0.06)
})

test_that("stations keep their own levels beside a shared season", {
  withr::local_seed(1)
  rows <- merge(data.frame(a = runif(8), b = runif(8), level = rnorm(8)), data.frame(month = 1:60))
  rows$truth <- rows$level + 2 * sinpi(rows$month / 6)
  rows$y <- rows$truth + rnorm(60, sd = 0.5)[rows$month] + rnorm(480, sd = 0.2)
  fit <- sgp_fit(y ~ a + b + month, rows[rows$month <= 48, ])
  expect_identical(periods_of(fit), 12)
  expect_lt(truth_error(fit, rows[rows$month > 48, ]), 0.35)
})

test_that("beside a season, the Matern of many rows is left with the size of the weather", {
  withr::local_seed(1)
  stations <- data.frame(a = runif(40), b = runif(40), level = rnorm(40, sd = 0.3))
  shocks <- matrix(rnorm(900 * 40, sd = 0.7), 900) %*% chol(exp(-as.matrix(dist(stations[1:2])) / 10))
  weather <- as.vector(stats::filter(shocks, 0.7, "recursive"))
  rows <- merge(data.frame(day = 1:900), stations)
  rows$y <- rows$level + 3 * sinpi(rows$day / 100) + weather + rnorm(nrow(rows), sd = 0.1)
  fit <- sgp_fit(y ~ a + b + day, rows[rows$day <= 780, ])
  expect_equal(mean(predict(fit, rows[rows$day == 850, ], se.fit = TRUE)$se.fit), sd(weather), tolerance = 0.3)
})

test_that("noise and random walks get no cycle", {
  for (seed in 1:4) {
    steps <- withr::with_seed(seed, rnorm(100))
    expect_length(periods_of(sgp_fit(1:100, steps)), 0L)
    expect_length(periods_of(sgp_fit(1:100, cumsum(steps))), 0L)
  }
})

test_that("a cycle that the default has measured is not mistaken for a number of rows", {
  # Half a year in days is also a year in steps of two days.
  rows <- data.frame(day = as.Date("2020-01-01") + 2 * (1:600))
  rows$y <- sinpi(4 * as.double(rows$day) / 365) + withr::with_seed(1, rnorm(600, sd = 0.3))
  expect_true("cycle" %in% component_of(sgp_fit(y ~ day, rows, method = "vecchia"))$extensions)
  expect_error(sgp_fit(y ~ day, rows, kernel = kernel_periodic(182.5)), "Give it with its unit", class = "sgp_error")
})

test_that("a season is found beside a strong covariate, and beside groups that miss some times", {
  rows <- seasonal_rows(132, function(t) sinpi(t / 6) / 2, 0.2)
  rows$x <- withr::with_seed(2, rnorm(132))
  rows[c("y", "truth")] <- rows[c("y", "truth")] + 5 * rows$x
  expect_lt(truth_error(sgp_fit(y ~ t + x, rows[1:120, ]), rows[121:132, ]), 0.15)
  panel <- transform(expand.grid(t = 1:48, g = 1:12), truth = 0.6 * sinpi(t / 6) + 3 * cos(g))
  panel$y <- panel$truth + withr::with_seed(1, rnorm(576, sd = 0.3))
  is_seen <- panel$t <= 36 & withr::with_seed(2, runif(576)) < 0.6
  expect_lt(truth_error(sgp_fit(y ~ t + (1 | g), panel[is_seen, ]), panel[panel$t > 36, ]), 0.2)
})

test_that("a cycle that the formula has is not added again", {
  fit <- sgp_fit(y ~ t + s(t, period = 12), seasonal_rows(96, function(t) sinpi(t / 6)))
  expect_false("cycle" %in% kept_by(fit))
})
