test_that("equivalent rows have the mean cross-products of the real ones", {
  x <- cbind(1, as.matrix(trend_rows(50)[c("t", "u", "y")]), 0)
  measure <- function(part) list(n = nrow(part), x = 0, corners = column_ranges(part), factor = core_upper_factor(part))
  total <- add_measures(measure(x[1:2, ]), measure(x[3:50, ]))
  rows <- equivalent_rows(total$factor, total$n, TRUE)
  expect_equal(crossprod(rows) / nrow(rows), crossprod(x) / 50, ignore_attr = TRUE)
})

test_that("far-off, constant and aliased columns are treated as in memory", {
  rows <- transform(trend_rows(), epoch = t + 1.7e9, constant = 0.1, y = y + 1e6)
  for (basis in c(~ epoch + constant + u + I(u + 1), ~ 0 + g + constant)) {
    fit <- function(data) fixed_fit(data, basis = basis)
    expect_same_fit(fit(shards_of(rows, 5)), fit(rows), rows[1:5, ], tolerance = 1e-7)
  }
})
