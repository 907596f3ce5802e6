rows <- trend_rows(150)
old <- rows[seq(1, 150, 2), ]
new <- rows[seq(2, 150, 2), ]
both <- rbind(old, new)
refused <- function(code) testthat::expect_snapshot_error(code, class = "sgp_error")
dense_fit <- function(data, ..., method = "exact") fixed_fit(data, ..., method = method, inducing = NULL)

test_that("adding rows equals fitting them all", {
  for (method in c("fic", "sr", "pp", "vfe", "exact", "sd")) {
    for (reml in c(FALSE, TRUE)) {
      make <- if (method %in% c("exact", "sd")) dense_fit else fixed_fit
      fit <- function(data) make(data, y ~ t + g + offset(u), basis = ~ t + g, method = method, reml = reml)
      before <- fit(old)
      predict(before, new)
      updated <- sgp_update(sgp_update(before, new[1, ]), new[-1, ])
      expect_same_fit(updated, fit(both))
      expect_equal(residuals(updated), residuals(fit(both)))
    }
  }
})

test_that("vecchia conditions the new rows on all before them", {
  full <- sgp_update(dense_fit(old[1:10, ], method = "vecchia", neighbors = 100), new[1:30, ])
  expect_same_fit(full, dense_fit(rbind(old[1:10, ], new[1:30, ])), tolerance = 1e-7)

  before <- fixed_fit(old, method = "vecchia", neighbors = 5)
  updated <- sgp_update(before, new)
  expect_identical(component_of(updated)$order[1:75], component_of(before)$order)
  expect_matches_oracle(updated, oracle_of(updated, both), trend_rows(5, seed = 3))
  expect_equal(c(sgp_objective(updated)()), -c(logLik(updated)))
})

test_that("a fit without rows is updated under the low-rank methods only", {
  updated <- sgp_update(fixed_fit(shards_of(old)), new)
  expect_same_fit(updated, fixed_fit(both))
  expect_null(updated$data)
  expect_error(sgp_update(replace(dense_fit(old), "data", list(NULL)), new), class = "sgp_no_rows_error")
})

test_that("weights come from the argument or from the fit's own columns", {
  fit <- function(data, weights) do.call(fixed_fit, list(data, weights = weights))
  by_column <- function(data) sgp_fit(y ~ t, data, kernel = kernel_se(1, 1), sigma = 0.3, weights = 1 / w^2)
  expect_same_fit(sgp_update(by_column(old), new), by_column(both))
  expect_same_fit(sgp_update(fit(old, old$w), new, weights = w), fit(both, both$w))
  halves <- do.call(dense_fit, list(both, weights = rep(1:2, each = 75)))
  expect_same_fit(sgp_update(dense_fit(old), new, weights = 2), halves)
  refused(sgp_update(fit(old, old$w), new))
  refused(sgp_update(fit(old, old$w), new, weights = -w))
})

test_that("missing values follow the fit's na.action", {
  both$u[c(3, 80)] <- NA
  both$y[150] <- NA
  for (action in c(na.omit, na.exclude)) {
    fit <- function(data) fixed_fit(data, na.action = action)
    expect_equal(residuals(sgp_update(fit(both[1:75, ]), both[76:150, ])), residuals(fit(both)))
  }
  refused(sgp_update(fixed_fit(old, na.action = na.fail), both[76:150, ]))
  expect_same_fit(sgp_update(dense_fit(old), new[0, ]), dense_fit(old))
  expect_identical(names(fitted(sgp_update(fixed_fit(rows[1:3, ]), rows[1:2, ]))), as.character(1:5))
})

test_that("rows that the fit's basis or levels cannot hold are refused", {
  fit <- function(data) fixed_fit(data, basis = ~ u + I(2 * u + 1) + I(t > 20) + I(0 * t + 0.1))
  expect_same_fit(sgp_update(fit(old), new), fit(both))
  refused(sgp_update(fit(old), transform(new, t = t + 15)))
  refused(sgp_update(fixed_fit(old, basis = ~g), transform(new, g = "z")))
  refused(sgp_update(fixed_fit(old), new[c("t", "u")]))
})

test_that("sigma = 0 interpolates the new rows, and refuses a clash", {
  fit <- dense_fit(old[1:10, ], sigma = 0)
  expect_equal(unname(predict(sgp_update(fit, new[1:5, ]), new[1:5, ])), new$y[1:5], tolerance = 1e-6)
  refused(sgp_update(fit, transform(old[2, ], y = 9)))
})

test_that("a new level of a kernel input joins the fit", {
  new$g[1:20] <- "z"
  fit <- function(data) dense_fit(data, y ~ t + g)
  expect_same_fit(expect_silent(sgp_update(fit(old), new)), fit(rbind(old, new)), new[18:22, ])
})

test_that("a default fit to many rows takes new rows into the same predictor", {
  fit <- large_default_fit()
  far <- transform(mixed_rows(100, seed = 2), a = a + pi * 2)
  updated <- sgp_update(fit, far)
  expect_identical(sgp_parameters(updated), sgp_parameters(fit))
  expect_identical(component_of(updated)$predictor, component_of(fit)$predictor)
  exact <- predict(updated, far, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((predict(updated, far) - exact$fit) / exact$se.fit)^2)), 0.3)
})

test_that("rows beyond the inducing points bring more points, or a warning where they cannot", {
  near <- sine_rows(200)
  far <- transform(sine_rows(200, seed = 2), x = x + 6 * pi)
  for (method in low_rank_methods) {
    fit <- function(data, m = 15) fit_by(method, y ~ x, data, kernel = kernel_se(1.5, 1), sigma = 0.1, m = m)
    updated <- expect_silent(sgp_update(fit(near), far))
    expect_lt(sqrt(mean((predict(updated, far) - sin(far$x))^2)), 0.05, label = method)
    oracle <- oracle_of(updated, rbind(near, far))
    expect_matches_oracle(updated, oracle, far[1:5, ])
    expect_close(component_of(updated)$inducing$unexplained, mean(oracle$omega), 1e-6)
    points <- function(fit) component_of(fit)$inducing$points
    expect_identical(points(sgp_update(fit(near), sine_rows(50, seed = 3))), points(fit(near)))
  }
  expect_warning(sgp_update(fit(near, sgp_inducing(rows = 1:30)), far), class = "sgp_inducing_warning")
  expect_warning(updated <- sgp_update(fit(shards_of(near)), far), class = "sgp_inducing_warning")
  expect_gt(component_of(updated)$inducing$unexplained, 0.4)
})

test_that("an averaged fit is updated alike with its rows and without", {
  rows <- mixed_rows(40)
  more <- mixed_rows(20, seed = 2)
  fit <- averaged_fit("vfe", rows)
  expect_same_fit(sgp_update(without_rows(fit), more, w), sgp_update(fit, more, w), more)
})
