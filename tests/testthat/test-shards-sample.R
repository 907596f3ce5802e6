rows <- trend_rows(70000)
unsampled <- setdiff(seq_len(70000), sample_positions(70000, sample_size, 1L))

test_that("the sample is distinct and even, up to billions of rows", {
  for (n in c(1001, 5e9)) {
    positions <- sample_positions(n, 1000, 1L)
    expect_true(all(diff(c(0, positions, n + 1)) >= 1))
    expect_lte(max(abs(positions / n - 1:1000 / 1000)), 2 / 1000)
  }
})

test_that("levels, columns and means that the sample misses are kept", {
  rows$g[unsampled[c(10, 19000)]] <- c("rare", "A")
  rows$code <- replace(rep(c(2, 10), 35000), unsampled[50], 5)
  rows$event <- replace(numeric(70000), unsampled[500], 1)
  # A level that only an incomplete row has is no level.
  rows[unsampled[7], c("g", "y")] <- list("void", NA)
  fit <- function(data) {
    fixed_fit(data, y ~ t + g, basis = ~ g + factor(code) + event + I(2 * event), reml = TRUE,
      kernel = kernel_se(2, 1) + kernel_linear(3)
    )
  }
  expect_same_fit(fit(shards_of(rows, 4)), fit(rows), rows[unsampled[c(1, 10, 50, 500)], ])
})

test_that("terms are settled once, over the whole range, whatever the split", {
  rows$u[unsampled[9]] <- 9
  fit <- function(count) fixed_fit(shards_of(rows, count), basis = ~ splines::bs(u, 4), inducing = 10)
  one <- fit(1)
  expect_same_fit(fit(5), one)
  expect_silent(predict(one, rows[unsampled[9], ]))
})

test_that("sorted parts reach the optimum of all rows", {
  fit <- function(data) sgp_fit(y ~ t, data, basis = ~ u + g, kernel = kernel_se(), method = "vfe", inducing = 12)
  sharded <- fit(shards_of(rows, 4))
  expect_lt(abs(logLik(sharded) - logLik(fit(rows))), 2)
  expect_equal(sigma(sharded), 0.2, tolerance = 0.02)
})
