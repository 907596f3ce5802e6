# Inputs that break other Gaussian process software, from the data to the predictions, under every method.

for (method in every_case) {
  size <- function(n) size_for(method, n)
  named <- function(what) paste0(method, ": ", what)
  estimated <- function(formula, data, ...) fit_by(method, formula, data, ..., m = 40, k = 10)
  given <- function(formula, data, ...) {
    fit_by(method, formula, data, kernel = kernel_matern(1.5, 2, 1), sigma = 0.2, ..., m = 20)
  }

  test_that(named("a noise-free parabola with every row twice is fitted, without a warning"), {
    x <- rep(seq(-1, 1, length.out = size(15)), 2)
    fit <- expect_silent(estimated(y ~ x, data.frame(x, y = x^2)))
    found <- predict(fit, data.frame(x = c(-0.55, 0.9)), se.fit = TRUE)
    expect_close(found$fit, c(0.55, 0.9)^2, 1e-3)
    # Jitter alone leaves up to jitter * sd^2 of the prior variance unexplained, and "pp" does nothing to keep sd small.
    expect_lt(max(found$se.fit^2), 1e-6 + component_of(fit)$model$jitter * sgp_parameters(fit)$estimate[2]^2)
  })

  test_that(named("epoch seconds in the kernel and the basis lose nothing"), {
    small <- transform(sine_rows(size(100)), t = (seq_len(size(100)) - 1) / if (method == "auto") 16 else 1)
    small$y <- small$y - sin(small$x) + sin(small$t / 8) + small$t / 20
    large <- transform(small, t = t + 1.7e9)
    near <- estimated(y ~ t, small, basis = ~t)
    far <- estimated(y ~ t, large, basis = ~t)
    expect_close(logLik(far), logLik(near), 1e-5)
    expect_close(coef(far)[2], coef(near)[2], 1e-4)
    expect_close(predict(far, large, interval = "confidence"), predict(near, small, interval = "confidence"), 1e-4)
  })

  test_that(named("units change only the numbers that carry them"), {
    rows <- mixed_rows(size(60))
    plain <- estimated(y ~ a + b + g, rows, kernel = kernel_matern(2.5))
    for (unit in c(1e-8, 1e8)) {
      scaled <- transform(rows, y = unit * (y + 1000), a = a * 1e6)
      fit <- estimated(y ~ a + b + g, scaled, kernel = kernel_matern(2.5))
      expect_close(logLik(fit) + nobs(fit) * log(unit), logLik(plain), 1e-5)
      ratios <- sgp_parameters(fit)$estimate / sgp_parameters(plain)$estimate / c(1e6, 1, 1, unit, unit)
      expect_close(ratios, rep(1, 5), 1e-3)
      expected <- predict(plain, rows, interval = "prediction")
      expect_close(predict(fit, scaled, interval = "prediction") / unit - 1000, expected, 1e-4)
    }
  })

  test_that(named("a slow sine on a wide range is found"), {
    rows <- transform(sine_rows(size(150)), x = 500 * x, y = y - sin(x) + sin(pi * x))
    fit <- expect_silent(estimated(y ~ x, rows))
    # At the rows that were fitted: those that "sd" draws leave gaps of half a period.
    error <- (fitted(fit) - sin(pi * rows$x / 500))[component_of(fit)$order]
    expect_lt(root_mean_square(error), if (method == "sd") 0.1 else 0.06)
  })

  test_that(named("the order of the rows does not matter"), {
    rows <- mixed_rows(size(60))
    expect_equal(predict(given(y ~ a + g, rows[order(rows$a), ]), rows), fitted(given(y ~ a + g, rows)))
  })

  test_that(named("an estimated fit does not depend on the order of rows or terms, or on the columns' names"), {
    rows <- mixed_rows(size(60))
    results <- function(fit, new) c(logLik(fit), sigma(fit), predict(fit, new[1:20, ], interval = "prediction"))
    plain <- if (method == "auto") large_default_fit() else estimated(y ~ a + b + g, rows, basis = ~z)
    renamed <- with(rows, data.frame(out = y, u = g, v = b, w = a, z))
    other <- estimated(out ~ u + v + w, renamed[order(renamed$v), ], basis = ~z)
    expect_close(results(other, renamed), results(plain, rows), 1e-4)
  })

  test_that(named("a row predicts the same alone as in any batch"), {
    rows <- mixed_rows(size(50))
    fit <- given(y ~ scale(a) + I(b - mean(b)) + g, rows, basis = ~ poly(z, 2) + splines::ns(a, 3) + base::scale(o))
    together <- predict(fit, rows, interval = "confidence")
    expect_equal(predict(fit, rows[9, ], interval = "confidence"), together[9, , drop = FALSE])
    expect_equal(predict(fit, rows[c(30, 2, 17), ], interval = "confidence"), together[c(30, 2, 17), ])
    expect_error(given(y ~ rank(a), rows), "rank(a)", fixed = TRUE, class = "sgp_error")
  })

  test_that(named("levels go by label"), {
    rows <- mixed_rows(size(50))
    fit <- given(y ~ a + g, rows, basis = ~g)
    expected <- fitted(fit)
    withr::local_options(contrasts = c("contr.sum", "contr.poly"))
    expect_equal(predict(fit, transform(rows, g = factor(g, c("r", "q", "p")))), expected)
    expect_equal(predict(fit, transform(rows, g = as.character(g))), expected)
    expect_equal(predict(fit, droplevels(rows[rows$g == "r", ])), expected[rows$g == "r"])
    expect_error(predict(fit, transform(rows, g = "zebra")), "`g`.*zebra|zebra.*`g`", class = "sgp_error")
  })

  test_that(named("missing values and zero weights drop their rows, and na.exclude pads"), {
    rows <- transform(mixed_rows(size(50)), unused = replace(a, 6, NA))
    rows$y[1] <- rows$a[2] <- rows$z[3] <- rows$w[4] <- NA
    rows$w[5] <- 0
    fit <- given(y ~ a, rows, basis = ~z, weights = rows$w, na.action = na.exclude)
    clean <- given(y ~ a, rows[-(1:5), ], basis = ~z, weights = rows$w[-(1:5)])
    expect_equal(logLik(fit), logLik(clean))
    expect_length(residuals(fit), size(50))
    expect_true(all(is.na(residuals(fit)[1:4])))
    expect_equal(residuals(fit)[-(1:5)], residuals(clean))
    expect_identical(unname(is.na(predict(fit, rows[1:6, ]))), c(FALSE, TRUE, TRUE, FALSE, FALSE, FALSE))
  })

  test_that(named("a column that newdata lacks is not taken from the workspace"), {
    rows <- mixed_rows(size(30))
    b <- rows$b
    expect_error(predict(given(y ~ a + b, rows), rows["a"]), "`b`", class = "sgp_error")
  })

  test_that(named("odd names, a constant input and aliased basis columns are harmless"), {
    rows <- mixed_rows(size(50))
    odd <- stats::setNames(data.frame(rows$a, rows$z, 7, rows$y), c("depth (m)", "z", "one", "y"))
    fit <- estimated(y ~ `depth (m)` + one, odd, basis = ~ z + I(2 * z), kernel = kernel_se())
    plain <- estimated(y ~ a, rows, basis = ~z, kernel = kernel_se())
    expect_identical(unname(is.na(coef(fit))), c(FALSE, FALSE, TRUE))
    expect_close(predict(fit, cbind(extra = "x", odd[4:1])), fitted(plain), 1e-3)
    expect_identical(dim(predict(fit, odd[0, ], interval = "prediction")), c(0L, 3L))
    expect_identical(dim(predict(fit, odd[1, ], cov.fit = TRUE)$cov.fit), c(1L, 1L))
  })

  test_that(named("a constant response is predicted as that constant"), {
    for (level in c(0, 5)) {
      fit <- expect_silent(estimated(y ~ x, data.frame(x = seq_len(size(20)), y = level)))
      found <- predict(fit, data.frame(x = 7.5), se.fit = TRUE)
      expect_close(found$fit, level)
      expect_lt(found$se.fit, 1e-3)
    }
  })

  test_that(named("tibbles and data tables fit as data frames do"), {
    skip_if_not_installed("tibble")
    skip_if_not_installed("data.table")
    rows <- mixed_rows(size(30))
    for (convert in list(tibble::as_tibble, data.table::as.data.table)) {
      expect_equal(predict(given(y ~ a + g, convert(rows)), convert(rows)), fitted(given(y ~ a + g, rows)))
    }
  })

  test_that(named("bad values are refused by name"), {
    rows <- mixed_rows(size(30))
    refused <- function(code, name) expect_error(code, name, fixed = TRUE, class = "sgp_error")
    refused(given(y ~ a, transform(rows, a = replace(a, 5, Inf))), "`a`")
    refused(given(y ~ a, transform(rows, y = replace(y, 5, -Inf))), "`y`")
    refused(given(y ~ a, rows, weights = rows$z), "`weights`")
    refused(given(g ~ a, rows), "`g`")
    refused(given(y ~ a, rows[0, ]), "`data`")
    refused(given(y ~ a, transform(rows, a = sub(".", ",", a, fixed = TRUE))), "`a`")
    refused(given(y ~ a, transform(rows, a = replace(a, 3, "n/a"))), "`a`")
    refused(predict(given(y ~ a, rows), data.frame(a = Inf)), "`a`")
  })
}

test_that("requests that no fit can meet are refused", {
  repeats <- data.frame(x = c(1, 2, 2), y = 1:3)
  expect_snapshot(error = TRUE, {
    sgp_fit(y ~ x, repeats, sigma = 0)
    sgp_fit(dist ~ speed, cars, sigma = 0, method = "fic")
    sgp_fit(dist ~ speed, cars, method = "fic", neighbors = 5)
    sgp_fit(y ~ x, repeats[1:2, ], basis = ~x)
  })
})

test_that("the active rows of sd set every coefficient of the basis", {
  rows <- transform(trend_rows(80), h = rep(c("u", "v"), c(78, 2)))
  rows$y[79:80] <- rows$y[79:80] + 50
  fit <- function(inducing) fixed_fit(rows, basis = ~h, method = "sd", inducing = inducing)
  for (m in 3:6) expect_equal(coef(fit(m))[["hv"]], 50, tolerance = 0.1)
  expect_error(fit(sgp_inducing(rows = 1:10)), "Add row.s. (79|80),", class = "sgp_error")
})

test_that("auto is exact on small data, and vecchia on large or when asked for its settings", {
  chosen <- function(n, ...) sgp_fit(y ~ x, sine_rows(n), kernel = kernel_se(1, 1), sigma = 0.1, ...)$method
  expect_identical(chosen(100), "exact")
  expect_identical(chosen(8000), "vecchia")
  expect_identical(chosen(100, neighbors = 5), "vecchia")
  expect_identical(chosen(1000, control = sgp_control(max_memory = 5e6)), "vecchia")
})

test_that("the default approximation predicts about as well as the exact model", {
  rows <- mixed_rows(1200)
  new <- mixed_rows(100, seed = 2)
  kernel <- kernel_matern(2.5, c(1.5, 3, 5, 10), 2)
  fit <- sgp_fit(y ~ a + b + g + z, rows, kernel = kernel, sigma = 0.2, method = "vecchia")
  approximate <- predict(fit, new, se.fit = TRUE)
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((approximate$fit - exact$fit) / exact$se.fit)^2)), 0.3)
  expect_close(approximate$se.fit, exact$se.fit, 0.05)
})

test_that("the default approximation averages out heavy noise as the exact model does", {
  fit <- sgp_fit(y ~ x, sine_rows(3000, noise = 2), kernel = kernel_se(1.5, 1), sigma = 2)
  new <- data.frame(x = seq(0, 10, 0.1))
  exact <- predict(fit, new, se.fit = TRUE, method = "exact")
  expect_lt(sqrt(mean(((predict(fit, new) - exact$fit) / exact$se.fit)^2)), 0.3)
})

test_that("copies of rows count once under the weak prior, and are left out together", {
  rows <- sine_rows(60, noise = 0.3)
  drawn <- c(1:60, withr::with_seed(1, sample(60, 50, TRUE)))
  for (method in every_method) {
    once <- fit_by(method, y ~ x, rows)
    fit <- fit_by(method, y ~ x, rows[drawn, ])
    expect_equal(logLik(fit), logLik(once), info = method)
    expect_close(predict(fit, interval = "prediction"), predict(once, rows[drawn, ], interval = "prediction"))
    expect_close(as.matrix(sgp_loo(fit)), as.matrix(sgp_loo(once))[drawn, ], info = method)
  }
  by_copies <- fit_by("sd", y ~ x, rows[drawn, ], m = sgp_inducing(rows = 61:110))
  expect_equal(logLik(by_copies), logLik(fit_by("sd", y ~ x, rows, m = sgp_inducing(rows = drawn[61:110]))))
  expect_equal(nobs(sgp_fit(y ~ x, rows[drawn, ], prior = "none")), 110)
  expect_equal(nobs(sgp_fit(y ~ x, rows[drawn, ], sigma = 0.3)), 110)
})

test_that("replicates, and ties of a coarse response, are not taken for copies", {
  replicates <- transform(sine_rows(90, noise = 0.3), y = y - sin(x) + sin(round(x)), x = round(x))
  expect_equal(nobs(sgp_fit(y ~ x, replicates)), 90)
  expect_equal(nobs(sgp_fit(y ~ x, transform(replicates, y = round(y)))), 90)
  expect_equal(nobs(sgp_fit(y ~ x, transform(replicates, y = as.numeric(x > 7)))), 90)
})
