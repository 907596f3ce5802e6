rows <- trend_rows()
refused <- function(code) testthat::expect_snapshot_error(code, class = "sgp_error")

test_that("every low-rank method equals the fit in memory, however the rows are split", {
  for (method in c("fic", "sr", "pp", "vfe")) {
    fit <- function(data) fixed_fit(data, y ~ t + g + offset(u), basis = ~ poly(t, 2) + g, method = method, reml = TRUE)
    for (count in c(1, 7)) expect_same_fit(fit(shards_of(rows, count)), fit(rows))
  }
  expect_same_fit(fixed_fit(shards_of(rows[1:20, ], 20), basis = ~0), fixed_fit(rows[1:20, ], basis = ~0))
})

test_that("estimates equal those in memory, and auto says what it chose", {
  fit <- sgp_fit(y ~ t + u, shards_of(rows), kernel = kernel_se(), inducing = 15)
  expect_identical(c(fit$method, fit$spec$method), c("vecchia", "auto"))
  expect_same_fit(fit, sgp_fit(y ~ t + u, rows, kernel = kernel_se(), inducing = 15), tolerance = 1e-5)
  expect_output(print(fit), "Keeps: the numbers of all 600 rows")
  refused(sgp_fit(y ~ t, shards_of(rows), method = "vecchia"))
  refused(sgp_fit(y ~ t, shards_of(rows), sigma = 0))
})

test_that("weights, subset and missing values apply in every part", {
  rows$w[c(3, 400)] <- c(0, NA)
  rows$u[c(5, 590)] <- NA
  least <- 1
  fit <- function(data) {
    sgp_fit(y ~ t + u, data,
      kernel = kernel_se(2, 1), sigma = 0.3, method = "fic", inducing = sgp_inducing(rows = c(1, 590, 1:10 * 55)),
      weights = w^2, subset = t > least | w == 0
    )
  }
  sharded <- fit(shards_of(rows, 20))
  expect_same_fit(sharded, fit(rows))
  expect_equal(sharded$shards[c("parts", "rows", "omitted")], list(parts = 20, rows = 600, omitted = 2))
  expect_true(sharded$weighted)
  refused(fixed_fit(shards_of(rows), na.action = na.fail))
  refused(sgp_fit(y ~ t, shards_of(rows), subset = t > 99))
  refused(fixed_fit(shards_of(rows), inducing = sgp_inducing(rows = 601)))
})

test_that("each part is read once, and the fit holds neither rows nor the reader", {
  reads <- integer()
  unrelated <- numeric(1e6)
  read <- function(i) {
    reads <<- c(reads, i)
    rows[seq(i, 600, 3), ]
  }
  withr::local_seed(1)
  seed <- .Random.seed
  fit <- sgp_fit(y ~ t, sgp_shards(1:3, read), kernel = kernel_se(), method = "vfe", inducing = 10)
  expect_identical(reads, 1:3)
  expect_identical(.Random.seed, seed)
  expect_lt(length(serialize(fit, NULL)), 3e4)
  expect_error(fitted(fit), "each = ", class = "sgp_no_rows_error")
  expect_error(predict(fit, rows, method = "exact"), class = "sgp_no_rows_error")
})

test_that("a fit from shards averages over the parameters as the fit in memory does", {
  few <- trend_rows(60)
  fit <- function(data) sgp_fit(y ~ t + u, data, method = "vfe", inducing = 15)
  withr::local_seed(1)
  before <- .Random.seed
  sharded <- fit(shards_of(few))
  expect_gt(length(component_of(sharded)$draws), 1L)
  expect_same_fit(sharded, fit(few), tolerance = 1e-5)
  expect_identical(component_of(fit(shards_of(few)))$draws, component_of(sharded)$draws)
  expect_identical(.Random.seed, before)
})
