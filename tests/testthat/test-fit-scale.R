fanning_rows <- function(n, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(a = runif(n), b = runif(n), o = rnorm(n))
    rows$size <- 0.05 * 15^rows$a
    cbind(rows, y = sin(6 * rows$a) + rows$b + rows$size * rnorm(n))
  })
}

without_scale <- function(fit) {
  fit$components[[1L]]$scale <- NULL
  fit
}

test_that("the default keeps a scale only on evidence, and only if kernel, sigma and prior were left to it", {
  has_scale <- function(...) !is.null(component_of(sgp_fit(...))$scale)
  rows <- fanning_rows(150)
  expect_true(has_scale(y ~ a + b, rows))
  expect_false(has_scale(y ~ x, sine_rows(150)))
  expect_false(has_scale(y ~ a + b, rows, kernel = kernel_matern()))
  expect_false(has_scale(y ~ a + b, rows, sigma = sgp_estimate(0.3)))
  expect_false(has_scale(y ~ a + b, rows, prior = "none"))
  expect_true(has_scale(y ~ s(a) + s(b), rows, prior = "none", sigma = "varying"))
  expect_output(print(sgp_fit(y ~ a + b, rows)), "Local scale: errors are 0.\\d+ to")
  expect_output(print(sgp_fit(y ~ x, sine_rows(150), sigma = "varying")), "Local scale: none")
})

test_that("the scale multiplies every deviation, and leaves the mean", {
  rows <- fanning_rows(150)
  fit <- sgp_fit(I(y + o) ~ a + b + offset(o), rows, kernel = kernel_se(), sigma = "varying")
  plain <- without_scale(fit)
  new <- fanning_rows(6, seed = 2)
  own <- predict(fit, new, cov.fit = TRUE)
  constant <- predict(plain, new, cov.fit = TRUE)
  s <- unname(predict(fit, new, type = "sigma") / constant$residual.scale)
  expect_gt(max(s) / min(s), 3)
  expect_equal(own$fit, constant$fit)
  expect_equal(own$se.fit, s * constant$se.fit)
  expect_equal(own$residual.scale, predict(fit, new, type = "sigma"))
  expect_equal(own$cov.fit, constant$cov.fit * tcrossprod(s))
  deviations <- function(use) lapply(list(fit, plain), function(fit) as.matrix(use(fit)) - own$fit)
  for (both in list(
    deviations(function(fit) predict(fit, new, interval = "prediction")),
    deviations(function(fit) simulate(fit, 3, 1, new)),
    deviations(function(fit) simulate(fit, 3, 1, new, latent = TRUE))
  )) {
    expect_equal(both[[1L]], s * both[[2L]])
  }
  errors <- function(fit, type) predict(fit, new, TRUE, type = type)$se.fit
  expect_equal(errors(fit, "gradient"), s * errors(plain, "gradient"))
  expect_equal(errors(fit, "terms"), errors(plain, "terms") * cbind(1, s, deparse.level = 0))
  average <- sgp_average(fit, new)
  expect_equal(c(average$estimate, average$std.error), c(mean(own$fit), sqrt(mean(own$cov.fit))))
  sd <- sqrt(own$se.fit^2 + own$residual.scale^2)
  expect_equal(sgp_score(fit, new)$log_score, -mean(dnorm(new$y + new$o, own$fit, sd, log = TRUE)))
  expect_equal(sgp_loo(fit)$fit, sgp_loo(plain)$fit)
  expect_gt(cor(log(sgp_loo(fit)$se), log(rows$size)), 0.9)
  expect_lt(sgp_score(fit)$log_score, sgp_score(plain)$log_score - 0.2)
  expect_equal(predict(fit, transform(new, a = 8), TRUE)$se.fit, predict(plain, transform(new, a = 8), TRUE)$se.fit)
  expect_gt(cor(log(predict(sgp_update(fit, new), rows, type = "sigma")), log(rows$size)), 0.9)
})

test_that("\"varying\" finds the noise under every method, from shards, with weights and under Student's t", {
  rows <- fanning_rows(700)
  new <- fanning_rows(200, seed = 2)
  expect_right_noise <- function(fit, info) {
    expect_lt(root_mean_square(log(predict(fit, new, type = "sigma") / new$size)), 0.25, label = info)
    expect_equal(sgp_score(fit, new, weights = 1)$coverage, 0.95, tolerance = 0.05, info = info)
  }
  kernel <- kernel_se(c(0.3, 2), 1)
  for (method in every_method) {
    m <- if (method == "sd") 400 else 30
    expect_right_noise(fit_by(method, y ~ a + b, rows, kernel = kernel, sigma = "varying", m = m), method)
  }
  weighted <- transform(rows, w = c(1, 9), y = sin(6 * a) + b + (y - sin(6 * a) - b) / c(1, 3))
  expect_right_noise(sgp_fit(y ~ a + b, weighted, weights = w, kernel = kernel, sigma = "varying"), "weights")
  for (family in list(gaussian(), family_student(30))) {
    for (data in list(rows, shards_of(rows))) {
      fit <- fit_by("fic", y ~ a + b, data, kernel = kernel, sigma = "varying", family = family, m = 30)
      expect_right_noise(fit, family$family)
    }
  }
})

test_that("the scale depends on neither the order of rows and inputs nor on units and labels", {
  rows <- transform(fanning_rows(120), g = ifelse(b > 0.5, "p", "q"))
  other <- transform(rows, y = 1e3 * y + 7, a = 1.7e9 + 1e4 * a, g = ifelse(b > 0.5, "z", "c"))
  noise <- function(formula, data, at) {
    predict(sgp_fit(formula, data, kernel = kernel_se(), sigma = "varying"), at, type = "sigma")
  }
  expect_equal(noise(y ~ g + b + a, other[120:1, ], other) / 1e3, noise(y ~ a + b + g, rows, rows), tolerance = 1e-3)
})

test_that("the leading rows left out are those of all rows", {
  rows <- fanning_rows(300)
  rows <- rbind(rows, transform(rows[1:100, ], y = y + o / 10))
  for (method in every_method) {
    fit <- component_of(fit_by(method, y ~ a + b, rows, kernel = kernel_se(0.5, 1), sigma = 0.3, m = 60))
    with_posterior(fit, method, rows = likelihood_rows(fit, ""), function(posterior) {
      leading <- function(...) lapply(posterior$leave_one_out(...)[c("residual", "variance")], head, 40)
      expect_equal(leading(count = 40), leading(), info = method)
    })
  }
})

test_that("a row's own residual does not reach the scale through the mean of its replicates", {
  for (seed in 1:4) {
    rows <- withr::with_seed(seed, data.frame(dose = 1:3, y = c(0, 2, 3) + rnorm(90)))
    expect_null(component_of(sgp_fit(y ~ dose, rows))$scale)
  }
})

test_that("a contrast or slope in a covariate keeps the error of its coefficient, where the errors are small too", {
  rows <- transform(fanning_rows(200), arm = gl(2, 100), y = y + rep(0:1, each = 100) + o)
  fit <- sgp_fit(y ~ a + b, rows, ~ arm + o, kernel_se(c(0.3, 2), 1), sigma = "varying", prior = "none")
  errors <- sqrt(diag(vcov(fit)))
  new <- data.frame(a = 0.05, b = 0.5, arm = gl(2, 1), o = 0)
  expect_lt(max(predict(fit, new, type = "sigma")), sigma(fit) / 3)
  joint <- predict(fit, new, cov.fit = TRUE)
  expect_equal(joint$fit, predict(without_scale(fit), new))
  expect_equal(sqrt(sum(joint$cov.fit * c(1, -1, -1, 1))), errors[["arm2"]], tolerance = 0.03)
  draws <- as.matrix(simulate(fit, 2000, 1, new, latent = TRUE))
  expect_equal(rowMeans(draws), joint$fit, tolerance = 0.01)
  expect_equal(cov(t(draws)), joint$cov.fit, tolerance = 0.1)
  expect_equal(sgp_average(fit, new)$std.error, sqrt(mean(joint$cov.fit)))
  expect_equal(predict(fit, new, TRUE, type = "gradient")$se.fit[[1L, "o"]], errors[["o"]])
  expect_equal(sgp_average(fit, new, slope = "o")$std.error, errors[["o"]])
})

test_that("the default finds the scale from shards, whether it holds their rows or pools them", {
  rows <- fanning_rows(6000)[c("a", "y", "size")]
  for (kind in c("all", "cells")) {
    fit <- sgp_fit(y ~ a, shards_of(rows), control = sgp_control(max_memory = c(all = 4e9, cells = 2e6)[[kind]]))
    expect_identical(component_of(fit)$held$kind, kind)
    truth <- sqrt(rows$size^2 + 1 / 12)
    expect_lt(root_mean_square(log(predict(fit, rows, type = "sigma") / truth)), 0.1)
  }
})

test_that("the input of an excluded curve is neither far from the data nor read by the scale", {
  rows <- transform(fanning_rows(150), year = 2000 + 10 * b)
  fit <- sgp_fit(y ~ s(a) + s(year), rows, prior = "none", sigma = "varying")
  sigmas <- expect_silent(predict(fit, data.frame(a = c(0.1, 0.9)), type = "sigma", exclude = "s(year)"))
  expect_gt(sigmas[[2L]] / sigmas[[1L]], 3)
})

test_that("the model's variogram scales the process as it does the noise", {
  rows <- fanning_rows(150)
  fit <- component_of(sgp_fit(y ~ a + b, rows, kernel = kernel_se(), sigma = "varying"))
  s <- unname(predict(fit, rows[1:2, ], type = "sigma")) / sigma(fit)
  covariance <- (kernel_matrix(fit$model, as.matrix(rows[1:2, 1:2])) + diag(sigma(fit)^2, 2L)) * tcrossprod(s)
  expect_equal(unname(detrended_rows(fit, 1:2)$semivariances), mean(diag(covariance)) - covariance[1L, 2L])
})
