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

test_that("hypotheses() tests coefficients, and estimates, one at a time or together", {
  local_marginaleffects()
  fit <- unit_fit(y ~ a, mixed_rows(40), basis = ~ z + b)
  wald <- function(estimate, covariance) drop(estimate %*% solve(covariance, estimate))
  found <- marginaleffects::hypotheses(fit, joint = c("z", "b"), joint_test = "chisq")
  expect_close(found$statistic, wald(coef(fit)[2:3], vcov(fit)[2:3, 2:3]))

  new <- data.frame(a = 1:3, z = 0, b = 0)
  expected <- predict(fit, new, cov.fit = TRUE)
  estimates <- marginaleffects::predictions(fit, newdata = new)
  found <- marginaleffects::hypotheses(estimates, joint = TRUE, joint_test = "chisq")
  expect_close(found$statistic, wald(expected$fit, expected$cov.fit), 1e-6)
})

test_that("inferences() simulates the process as well as the coefficients", {
  local_marginaleffects()
  skip_if_not_installed("mvtnorm")
  withr::local_seed(1)
  fit <- unit_fit(y ~ x, sine_rows(30))
  new <- data.frame(x = c(5, 30))
  simulated <- function(x) marginaleffects::inferences(x, "simulation", R = 400, conf_type = "wald")$std.error
  expected <- predict(fit, new, se.fit = TRUE)$se.fit
  expect_ratio_near_one(simulated(marginaleffects::predictions(fit, newdata = new)), expected, 0.12)
  expected <- predict(fit, new, type = "gradient", se.fit = TRUE)$se.fit
  expect_ratio_near_one(simulated(marginaleffects::slopes(fit, newdata = new)), expected, 0.12)
  expect_ratio_near_one(simulated(marginaleffects::slopes(fit, newdata = new, vcov = FALSE)), expected, 0.12)
})

test_that("a default fit, which averages over its parameters, has the standard errors of predict()", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ x, sine_rows(25), kernel = kernel_matern(2.5))
  expect_gt(length(component_of(fit)$draws), 1)
  expect_close(marginaleffects::predictions(fit)$std.error, predict(fit, se.fit = TRUE)$se.fit, 1e-6)
  expect_close(marginaleffects::avg_slopes(fit)$std.error, sgp_average(fit, slope = "x")$std.error, 0.01)
})

test_that("routes that vary beta alone give no standard errors", {
  local_marginaleffects()
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_se(1, 1), sigma = 0.1)
  expect_null(marginaleffects::avg_slopes(fit, vcov = FALSE)$std.error)
  expect_snapshot(error = TRUE, {
    marginaleffects::avg_slopes(fit, vcov = "HC3")
    marginaleffects::get_predict(fit, type = "gradient")
  })
  # As a version of marginaleffects that does not prepare the model would.
  withr::defer(register_marginaleffects_model())
  registerS3method("sanitize_model_specific", "sgp_fit", function(model, ...) model, asNamespace("marginaleffects"))
  expect_warning(found <- marginaleffects::avg_predictions(fit), class = "sgp_no_errors_warning")
  expect_true(is.na(found$std.error))
})

test_that("under a family, estimates are on the scale of the response or of the link", {
  local_marginaleffects()
  fit <- sgp_fit(count ~ a, family_rows(80), kernel = kernel_se(1, 1), family = poisson())
  new <- data.frame(a = 1:3)
  for (type in c("response", "link")) {
    expected <- predict(fit, new, type = type, se.fit = TRUE)
    found <- marginaleffects::predictions(fit, newdata = new, type = type)
    expect_close(found$estimate, expected$fit)
    expect_ratio_near_one(found$std.error, expected$se.fit, 0.02)
  }
  expected <- (predict(fit, new + 1e-3) - predict(fit, new - 1e-3)) / 2e-3
  expect_close(marginaleffects::slopes(fit, newdata = new)$estimate, expected, 1e-4)
})

test_that("a fit to sf points has slopes in its covariates", {
  local_marginaleffects()
  skip_if_not_installed("sf")
  fit <- unit_fit(y ~ geometry, sf::st_as_sf(mixed_rows(30), coords = c("a", "b"), crs = 32631), basis = ~z)
  found <- marginaleffects::avg_slopes(fit, variables = "z")
  expect_close(c(found$estimate, found$std.error), coef(summary(fit))["z", 1:2], 1e-4)
})

test_that("a wide link gives the standard errors of predict()", {
  local_marginaleffects()
  fit <- sgp_fit(class ~ a + offset(o), family_rows(60), kernel = kernel_se(1, 3), family = binomial())
  new <- data.frame(a = c(1, 30, 30), o = c(0, 0, -12))
  expect_ratio_near_one(marginaleffects::predictions(fit, new)$std.error, predict(fit, new, se.fit = TRUE)$se.fit, 1e-4)
})

test_that("the fit's weights and the population can be asked for", {
  local_marginaleffects()
  rows <- transform(trial_rows(), id = as.integer(id), w = 1:3)
  fit <- sgp_fit(y ~ x + (x | id), rows, basis = ~arm, weights = w^2, kernel = kernel_se(1, 1), prior = "none")
  expect_close(marginaleffects::avg_predictions(fit, wts = TRUE)$estimate, weighted.mean(fitted(fit), rows$w^2))
  expect_setequal(marginaleffects::avg_slopes(fit)$term, c("arm", "x"))
  population <- function(verb, ...) suppressWarnings(verb(fit, ..., re.form = NA), "simpleWarning")
  expected <- predict(fit, rows, se.fit = TRUE, exclude = "id")
  expect_close(population(marginaleffects::predictions)$std.error, expected$se.fit)
  expected <- predict(fit, rows, type = "gradient", se.fit = TRUE, exclude = "id")
  slopes <- population(marginaleffects::slopes, variables = "x")
  expect_close(c(slopes$estimate, slopes$std.error), c(expected$fit, expected$se.fit), 1e-3)
})
