rows <- trend_rows()
refused <- function(code) testthat::expect_snapshot_error(code, class = "sgp_error")
with_second <- function(second) sgp_shards(list(jan = rows[1:300, ], feb = second), identity)
rest <- rows[301:600, ]

test_that("a part that is unreadable, different or repeated is named", {
  refused(fixed_fit(sgp_shards(c("a", "{b}%s"), function(name) if (name == "a") rows else stop("no such file"))))
  refused(fixed_fit(with_second(NULL)))
  refused(fixed_fit(with_second(cbind(rest[-2], v = 1))))
  refused(fixed_fit(with_second(transform(rest, u = format(u)))))
  refused(fixed_fit(with_second(transform(rest, u = replace(u, 7, Inf)))))
  refused(fixed_fit(with_second(rows[1:300, ])))
  refused(fixed_fit(shards_of(rows), y ~ t + uu))
  expect_identical(expect_error(fixed_fit(with_second(1)), class = "sgp_part_error")$part, 2L)
})

test_that("empty parts, blank columns and shuffled columns are accepted", {
  parts <- list(data.frame(), rows[1:300, ], rows[0, ], rev(rest), data.frame(), transform(rows[1:4, ], u = NA, g = NA))
  expect_same_fit(fixed_fit(sgp_shards(parts, identity), y ~ .), fixed_fit(rows, y ~ .))
  refused(fixed_fit(sgp_shards(list(rows[0, ]), identity)))
})

test_that("factors made part by part get the levels of the whole", {
  by_level <- split(rows, rows$g)[c(3, 1, 2)]
  factors <- lapply(by_level, transform, g = factor(g))
  expected <- fixed_fit(rows, y ~ t + g, basis = ~g)
  expect_same_fit(fixed_fit(sgp_shards(factors, identity), y ~ t + g, basis = ~g), expected)
  expect_same_fit(fixed_fit(sgp_shards(c(factors[1:2], by_level[3]), identity), y ~ t + g, basis = ~g), expected)
  refused(fixed_fit(sgp_shards(lapply(by_level, transform, g = ordered(g)), identity), y ~ t + g))
})

test_that("dates, times and matrices keep their meaning", {
  rows$day <- as.Date("2020-01-01") + round(rows$t * 30)
  rows$time <- as.POSIXct("2020-01-01", "Asia/Tokyo") + rows$t * 1e5
  rows$both <- cbind(a = rows$u, b = rows$w)
  fit <- function(data) fixed_fit(data, y ~ day + both, basis = ~ time + factor(format(time, "%p")), inducing = 10)
  expect_same_fit(fit(shards_of(rows)), fit(rows), rows[1:5, ])
})

test_that("weights and subsets that depend on the split are refused", {
  refused(sgp_fit(y ~ t, shards_of(rows), weights = w / mean(w)))
  for (subset in expression(t > median(t), 1:100, c(TRUE, FALSE), seq_along(t) < 50, which(t > 1), round(t))) {
    expect_error(do.call(sgp_fit, list(y ~ t, shards_of(rows), subset = subset)), "`subset`", class = "sgp_part_error")
  }
  expect_error(sgp_fit(y ~ t, shards_of(rows), weights = rep(1, 200)), "`weights`", class = "sgp_part_error")
})

test_that("sf parts fit, if they share a reference system", {
  skip_if_not_installed("sf")
  points <- sf::st_as_sf(rows, coords = c("t", "u"), crs = 3857)
  fit <- function(data) fixed_fit(data, y ~ geometry, inducing = 10)
  expect_same_fit(fit(shards_of(points)), fit(points), points[1:3, ])
  refused(fit(sgp_shards(list(points, sf::st_transform(points, 3395)), identity)))
})
