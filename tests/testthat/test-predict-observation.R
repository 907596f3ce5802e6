test_that("the response's mean, intervals and draws agree, and stay in range", {
  for (name in names(family_draws)) {
    rows <- response_rows(name, 60)
    fit <- response_fit(name, rows, tol = 1e-3)
    new <- rbind(rows[1:3, ], transform(rows[4, ], a = 3), NA)
    band <- predict(fit, new, interval = "prediction", level = 0.8)
    draws <- as.matrix(simulate(fit, 6000, seed = 1, newdata = new))
    expect_true(all(is.na(band[5, ])) && all(is.na(draws[5, ])))
    draws <- draws[1:4, ]
    band <- band[1:4, ]
    expect_lt(max(abs(rowMeans(draws) - band[, "fit"]) / apply(draws, 1, sd)), 4 / sqrt(6000))
    expect_true(all(rowMeans(draws < band[, "lwr"]) < 0.115 & rowMeans(draws <= band[, "lwr"]) > 0.085))
    expect_true(all(rowMeans(draws > band[, "upr"]) < 0.115 & rowMeans(draws >= band[, "upr"]) > 0.085))

    link <- predict(fit, new[1:4, ], type = "link", interval = "confidence")
    limits <- predict(fit, new[1:4, ], interval = "confidence")[, -1]
    expect_equal(c(limits), family(fit)$linkinv(c(link[, -1])))
    expect_identical(dim(predict(fit, new[0, ], interval = "prediction")), c(0L, 3L))
  }
})

test_that("classes are 0 and 1, logical, a factor, counts or a proportion", {
  rows <- transform(response_rows("logit", 40), found = c("no", "yes")[y + 1])
  fit <- function(response, data = rows, ...) {
    sgp_fit(reformulate(c("a", "b"), response), data, kernel = kernel_se(0.3, 1), family = "binomial", ...)
  }
  expected <- sgp_score(fit("y"), rows)
  for (response in expression(y == 1, found, cbind(y, 1 - y))) {
    expect_equal(sgp_score(fit(response), rows), expected)
  }
  rows <- transform(rows, trials = 5, y = 1:40 %% 6)
  counted <- fit(quote(cbind(y, trials - y)))
  expect_equal(sgp_score(counted, rows), sgp_score(fit(quote(y / trials), weights = trials), rows, weights = trials))
  expect_error(predict(counted, rows, interval = "prediction"), "trials", class = "sgp_error")
  expect_true(all(vapply(simulate(counted, 5, seed = 1), rowSums, numeric(40)) == 5))
  twice <- sgp_update(sgp_update(counted, rows[1:20, ]), rows[21:40, ])
  expect_equal(fitted(twice)[1:40], fitted(fit(quote(cbind(2 * y, 2 * (trials - y))))), tolerance = 0.02)
})

test_that("the scores of presences follow their definitions", {
  rows <- response_rows("logit", 120)
  fit <- response_fit("logit", rows[1:60, ])
  new <- rows[61:120, ]
  p <- predict(fit, new)
  expected <- list(
    log_score = -mean(dbinom(new$y, 1, p, log = TRUE)), brier = mean((new$y - p)^2),
    auc = mean(outer(p[new$y == 1], p[new$y == 0], ">"))
  )
  expect_equal(as.list(sgp_score(fit, new)[names(expected)]), expected, tolerance = 1e-6)
  expect_identical(area_under_roc(c(0.2, 0.2, 0.9), c(1, 0, 2), c(0, 1, 0)), 2.5 / 3)
})

test_that("leaving a row out is very nearly fitting without it", {
  for (name in c("logit", "poisson")) {
    rows <- response_rows(name, 50)
    fit <- response_fit(name, rows)
    refits <- vapply(1:5, function(i) predict(response_fit(name, rows[-i, ]), rows[i, ], type = "link"), 0)
    expect_lt(with(sgp_loo(fit)[1:5, ], max(abs(link - refits) / link_se)), 0.1)
    out <- 1:50 %% 10 == 1
    refit <- unname(predict(response_fit(name, rows[!out, ]), rows[out, ]))
    expect_equal(sgp_loo(fit, groups = 1:50 %% 10)$fit[out], refit, tolerance = 0.03)
  }
})

test_that("quantile residuals are standard normal under the right family, and leave R's generator alone", {
  withr::local_seed(1)
  before <- .Random.seed
  for (name in c("logit", "negbin", "tweedie", "student")) {
    fit <- response_fit(name, response_rows(name, 300), max_iter = 50, tol = 0.01)
    expect_gt(ks.test(residuals(fit, "quantile"), pnorm)$p.value, 0.05)
  }
  expect_identical(.Random.seed, before)
  overdispersed <- transform(response_rows("poisson", 300), y = rnbinom(300, 0.5, mu = 5))
  expect_gt(sd(rstandard(response_fit("poisson", overdispersed))), 1.5)
})

test_that("new rows get their own noise in intervals, scores and draws", {
  rows <- withr::with_seed(1, data.frame(a = runif(900), wide = rep(c(FALSE, TRUE), 450), e = rnorm(900)))
  for (case in list(list(~wide, ifelse(rows$wide, 1, 0.1)), list("varying", 0.1 * 10^rows$a))) {
    rows$y <- sin(6 * rows$a) + case[[2]] * rows$e
    fit <- sgp_fit(y ~ a, rows[1:300, ], sigma = case[[1]])
    new <- rows[-(1:300), ]
    truth <- case[[2]][-(1:300)]
    expect_lt(sqrt(mean(log(predict(fit, new, type = "sigma") / truth)^2)), 0.2)
    expect_lt(sgp_score(fit, new)$log_score, -mean(dnorm(truth * new$e, 0, truth, log = TRUE)) + 0.08)
    expect_equal(sgp_score(fit)$coverage, 0.95, tolerance = 0.04)
    draws <- simulate(fit, 400, seed = 1, newdata = new[1:6, ])
    band <- predict(fit, new[1:6, ], interval = "prediction")
    expect_equal(apply(draws, 1, sd), (band[, "upr"] - band[, "lwr"]) / 3.92, tolerance = 0.1)
    expect_length(predict(fit, new["a"]), 600)
  }
})

test_that("varying noise is nearly constant where the noise is", {
  for (seed in 1:3) {
    fit <- sgp_fit(I(link + 0.3 * z) ~ a + b, response_rows("student", 200, seed), sigma = "varying")
    expect_lt(sd(log(predict(fit, type = "sigma"))), 0.15)
  }
})
