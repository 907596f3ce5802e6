gappy_rows <- function(n = 80) {
  withr::with_seed(1, {
    rows <- data.frame(u = runif(n, 1, 3), w = runif(n), g = sample(c("a", "b"), n, TRUE))
    is_hidden <- seq_len(n) %% 5 == 0
    rows$y <- sin(3 * rows$u) * (!is_hidden) + 3 * is_hidden + rows$w + (rows$g == "b") + rnorm(n, sd = 0.1)
    rows$u[is_hidden] <- NA
    rows$g[c(3, 14, 27)] <- NA
    rows
  })
}

filled_by_hand <- function(rows, center) {
  rows$mark <- 1 * is.na(rows$u)
  rows$u[is.na(rows$u)] <- center
  rows$g[is.na(rows$g)] <- "none"
  rows
}

test_that("na.pass is the fit with the median, a mark and a level put in by hand", {
  rows <- gappy_rows()
  rows$y[1] <- NA
  by_hand <- filled_by_hand(rows, median(rows$u[-1], na.rm = TRUE))
  fit <- sgp_fit(y ~ u + w + g, rows, basis = ~ u + g, kernel = kernel_se(), na.action = na.pass)
  expected <- sgp_fit(y ~ u + w + g + mark, by_hand, basis = ~ u + g, kernel = kernel_se())
  expect_equal(nobs(fit), 79)
  expect_identical(class(na.action(fit)), "omit")
  expect_equal(logLik(fit), logLik(expected))
  expect_equal(predict(fit, rows, interval = "prediction"), predict(expected, by_hand, interval = "prediction"))
  expect_equal(sgp_loo(fit), sgp_loo(expected))
  expect_equal(sgp_score(fit, rows), sgp_score(expected, by_hand))
  expect_equal(simulate(fit, 2, 1, rows), simulate(expected, 2, 1, by_hand))
  expect_equal(sgp_average(fit, rows), sgp_average(expected, by_hand))
  expect_equal(logLik(sgp_update(fit, rows[1:15, ])), logLik(sgp_update(expected, by_hand[1:15, ])))
  expect_equal(logLik(update(fit, reml = TRUE)), logLik(update(expected, reml = TRUE)))
  slopes <- predict(expected, by_hand, type = "gradient")[, c("u", "w")]
  expect_equal(predict(fit, rows, type = "gradient"), replace(slopes, which(is.na(rows$u)), NA))
  expect_identical(sgp_importance(fit)$input[1L], "u")
  expect_identical(nrow(model.frame(fit)), 79L)
})

test_that("a term is settled on the rows that have it, and a kernel that names an input sees its mark", {
  rows <- gappy_rows()
  rows$both <- cbind(p = rows$u, q = replace(rows$w, 2:3, NA))
  rows$day <- as.Date("2020-01-01") + round(100 * rows$u)
  rows$step <- cut(rows$u, 6, letters[1:6], ordered_result = TRUE)
  for (term in c("log(u)", "poly(u, 2)", "scale(u)", "both", "day", "step", "s(u)", "I(u > 2)")) {
    fit <- sgp_fit(reformulate(c(term, "w"), "y"), rows, na.action = na.pass, prior = "none")
    expect_equal(nobs(fit), 80, info = term)
    expect_equal(mean(residuals(fit)[is.na(rows$u)]), 0, tolerance = 0.1, info = term)
    expect_equal(predict(fit, rows[5, ]), fitted(fit)[5], info = term)
  }
  fit <- sgp_fit(y ~ u + w, rows, kernel = kernel_se(inputs = "u") + kernel_linear(inputs = "w"), na.action = na.pass)
  expect_true("se.lengthscale.is.na(u)" %in% sgp_parameters(fit)$parameter)
})

test_that("what was never missing in the fit is predicted at its centre, or as a new level", {
  rows <- na.omit(gappy_rows())
  fit <- sgp_fit(y ~ u + g, rows, na.action = na.pass)
  expect_equal(predict(fit, data.frame(u = NA, g = "a")), predict(fit, data.frame(u = median(rows$u), g = "a")))
  expect_warning(new <- predict(fit, data.frame(u = 2, g = NA)), class = "sgp_new_level_warning")
  expect_true(is.finite(new))
  expect_true(is.na(predict(sgp_fit(y ~ u + g, rows), data.frame(u = NA, g = "a"))))
})

test_that("shards keep missing inputs, though only rows outside the sample have them", {
  rows <- gappy_rows(200)
  fit_to <- function(data) {
    sgp_fit(y ~ u + w + g, data,
      kernel = kernel_se(1, 1), sigma = 0.1, method = "fic", inducing = sgp_inducing(rows = 1:30), na.action = na.pass
    )
  }
  expect_equal(predict(fit_to(sgp_shards(split(rows, gl(2, 100)), identity)), rows), predict(fit_to(rows), rows))

  rows <- gappy_rows(52000)
  rows$w[-sample_positions(52000, sample_size, sgp_control()$seed)][50] <- NA
  fit <- fit_to(sgp_shards(split(rows, gl(2, 26000)), identity))
  expect_equal(nobs(fit), 52000)
  expect_true("is.na(w)" %in% fit$design$columns$name)
})
