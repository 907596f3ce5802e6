rows <- trend_rows()
rows$u[4] <- NA
fit <- fixed_fit(rows)

test_that("predictions over shards are those of the rows", {
  parts <- list(a = rows[1:100, ], none = data.frame(), b = rows[101:600, ])
  scale <- 2
  found <- predict(fit, sgp_shards(parts, identity), interval = "prediction", level = 0.5, weights = w * scale)
  expect_named(found, names(parts))
  expect_equal(do.call(rbind, found), predict(fit, rows, interval = "prediction", level = 0.5, weights = w * scale))
  exact <- fixed_fit(rows[1:50, ], method = "exact", inducing = NULL)
  expect_equal(unlist(predict(exact, shards_of(rows))), predict(exact, rows))
})

test_that("`each` gets the prediction, the rows and the part", {
  shards <- sgp_shards(c(10, 20), function(count) rows[seq_len(count), ])
  found <- predict(fit, shards, each = function(prediction, data, part) if (part > 10) data$y - prediction)
  expect_equal(found, list(NULL, rows$y[1:20] - predict(fit, rows[1:20, ])))
  expect_snapshot_error(predict(fit, shards, each = function(...) stop("disk full")), class = "sgp_part_error")
  expect_snapshot_error(predict(fit, shards, each = "sum"), class = "sgp_error")
  expect_snapshot_error(predict(fit, rows, each = sum), class = "sgp_error")
})

test_that("workers predict every part once, even if one dies", {
  skip_on_cran()
  cluster <- local_cluster()
  signal_at(cluster[2], "predict", 2)
  shift <- 1
  found <- predict(fit, shards_of(rows, 5, cluster), each = function(prediction, ...) prediction + shift)
  expect_equal(unlist(found), predict(fit, rows) + 1)
  expect_clean_cluster(cluster[1])
})

test_that("a fit that averages over parameters predicts the same over shards, under a family too", {
  few <- transform(trend_rows(50), count = round(exp(y)))
  for (family in list(gaussian(), poisson())) {
    fit <- sgp_fit(count ~ t + u, few, method = "fic", inducing = 15, family = family)
    expect_gt(length(component_of(fit)$draws), 1L)
    expect_equal(unlist(predict(fit, shards_of(few))), predict(fit, few))
  }
})
