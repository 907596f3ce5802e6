test_that("predictions and slopes agree with predict(), near the data and far from it", {
  local_marginaleffects()
  rows <- mixed_rows(60)
  new <- transform(rows[1:4, ], a = c(1, 2, 5, 40))
  for (method in every_method) {
    fit <- fit_by(
      method, y ~ a + b + g + offset(o), rows,
      basis = ~z, kernel = kernel_matern(2.5, c(1, 2, 3), 1), weights = w, sigma = 0.2
    )
    expected <- predict(fit, new, cov.fit = TRUE)
    found <- marginaleffects::predictions(fit, newdata = new)
    expect_close(found$estimate, expected$fit, info = method)
    expect_ratio_near_one(found$std.error, expected$se.fit, 1e-8, method)
    expect_close(vcov(found), expected$cov.fit, info = method)

    expected <- predict(fit, new, type = "gradient", se.fit = TRUE)
    found <- marginaleffects::slopes(fit, newdata = new, variables = c("a", "b", "z"))
    expect_close(found$estimate, expected$fit[, c("a", "b", "z")], 1e-5, method)
    # Under "sr" the slope far away has no variance at all, which marginaleffects may show as NA.
    varying <- expected$se.fit[, c("a", "b", "z")] > 1e-12
    expect_ratio_near_one(found$std.error[varying], expected$se.fit[, c("a", "b", "z")][varying], 1e-3, method)
    # Every slope in z is its coefficient, so they are perfectly correlated.
    expect_close(vcov(found)[9:12, 9:12], rep(vcov(fit)["z", "z"], 16), 1e-3, method)
  }
})

test_that("the data and variables are the fit's own, with those of the basis", {
  local_marginaleffects()
  rows <- transform(mixed_rows(40), code = as.integer(g))
  rows$a[3] <- NA
  degree <- 2
  fit <- sgp_fit(
    y ~ a + factor(code), rows,
    basis = ~ poly(z, degree), kernel = kernel_se(1, 1), sigma = 0.3, na.action = na.exclude
  )
  rows <- NULL
  found <- expect_silent(marginaleffects::avg_slopes(fit))
  expect_identical(paste(found$term, found$contrast), c("a dY/dX", "code 2 - 1", "code 3 - 1", "z dY/dX"))
  expect_close(marginaleffects::predictions(fit)$estimate, na.omit(fitted(fit)))
  expect_close(marginaleffects::hypotheses(fit)$std.error, sqrt(diag(vcov(fit))), 1e-5)
})

test_that("an empty or aliased basis, a missing input and a fit without rows work", {
  local_marginaleffects()
  rows <- transform(sine_rows(40), twice = 2 * x)
  new <- data.frame(x = c(1, NA, 30), twice = c(2, 2, 60))
  for (basis in list(~0, ~ x + twice)) {
    fit <- fit_by("fic", y ~ x, rows, basis = basis, kernel = kernel_se(1, 1), sigma = 0.1)
    fit <- marginaleffects::set_modeldata(axe_data.sgp_fit(fit), rows)
    found <- marginaleffects::predictions(fit, newdata = new)
    expect_close(found$std.error, predict(fit, new, se.fit = TRUE)$se.fit)
    found <- marginaleffects::slopes(fit, newdata = new[1, ], variables = "x")
    expect_close(found$std.error, predict(fit, new[1, ], type = "gradient", se.fit = TRUE)$se.fit[, "x"], 1e-4)
  }
})

test_that("many estimates keep their standard errors, and refuse a covariance", {
  local_marginaleffects()
  new <- data.frame(x = seq(-2, 12, length.out = 520))
  for (method in c("exact", "vecchia")) {
    fit <- fit_by(method, y ~ x, sine_rows(60), kernel = kernel_se(1, 1), sigma = 0.1)
    expect_close(marginaleffects::predictions(fit, newdata = new)$std.error, predict(fit, new, se.fit = TRUE)$se.fit)
    found <- marginaleffects::slopes(fit, newdata = new)
    expect_ratio_near_one(found$std.error, predict(fit, new, type = "gradient", se.fit = TRUE)$se.fit, 1e-3, method)
  }
  expect_error(marginaleffects::hypotheses(found, "b1 = b2"), class = "sgp_error")
  expect_snapshot(vcov(found), error = TRUE)
})

test_that("routes that vary beta alone give no standard errors", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_se(1, 1), sigma = 0.1)
  expect_null(marginaleffects::avg_slopes(fit, vcov = FALSE)$std.error)
  expect_snapshot(error = TRUE, {
    marginaleffects::avg_slopes(fit, vcov = "HC3")
    marginaleffects::get_predict(fit, type = "gradient")
  })
  withr::local_options(marginaleffects_analytic_jacobian = FALSE)
  expect_identical(marginaleffects::avg_predictions(fit)$std.error, NA_real_)
})
