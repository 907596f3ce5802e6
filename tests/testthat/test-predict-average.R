test_that("means and totals follow from the joint covariance under every method", {
  new <- mixed_rows(40, seed = 2)
  sums <- model.matrix(~ 0 + g, new) * new$w
  for (method in every_method) {
    kernel <- kernel_matern(1.5, c(1, 2), 1)
    fit <- fit_by(method, y ~ a + b + offset(o), mixed_rows(50), basis = ~z, kernel = kernel, sigma = 0.2)
    for (total in c(FALSE, TRUE)) {
      weights <- if (total) sums else prop.table(sums, 2L)
      found <- sgp_average(fit, new, "g", w, total = total, level = 0.8)
      expect_close(found$estimate, crossprod(weights, predict(fit, new)), info = method)
      expect_close(found$std.error^2, diag(covariance_of_sums(fit, new, weights)), info = method)
      expect_close(found$conf.high, found$estimate + qnorm(0.9) * found$std.error)
    }
  }
  expect_identical(found[c("g", "n")], data.frame(g = factor(c("p", "q", "r")), n = as.vector(table(new$g))))
})

test_that("a default fit averages over its parameters, and its own rows", {
  rows <- sine_rows(25)
  fit <- sgp_fit(y ~ x, rows)
  expected <- predict(fit, cov.fit = TRUE)
  expect_close(unlist(sgp_average(fit)[1:2]), c(mean(expected$fit), sqrt(mean(expected$cov.fit))), 1e-6)
})

test_that("a mean slope is that of a dense finite difference, and has no standard error under Matern 1/2", {
  rows <- mixed_rows(40)
  fit <- unit_fit(y ~ log(a + 1), rows, basis = ~ a:z)
  both <- rbind(transform(rows, a = a + 0.002), transform(rows, a = a - 0.002))
  weights <- rep(c(250, -250), each = 40) / 40
  found <- sgp_average(fit, slope = "a")
  expect_close(found$estimate, sum(weights * predict(fit, both)), 1e-4)
  expect_close(found$std.error^2, covariance_of_sums(fit, both, weights), 1e-3)
  expect_close(unlist(sgp_average(fit, both, weights = weights, total = TRUE)[1:2]), unlist(found[1:2]), 1e-3)
  rough <- unit_fit(y ~ a, rows, kernel = kernel_matern(0.5, 1, 1))
  expect_warning(found <- sgp_average(rough, slope = "a"), "too rough", class = "sgp_warning")
  expect_identical(found$std.error, NA_real_)
})

test_that("incomplete rows are left out with a warning, and empty groups keep their place", {
  fit <- unit_fit(y ~ x, sine_rows(30))
  new <- data.frame(
    x = c(1, 2, NA, 4, 5, 6), zone = c("b", "b", "a", NA, "c", "b"), year = c(1, 1, 1, 1, 1, 2),
    size = c(1, 1, 1, 1, 0, 1)
  )
  expect_warning(found <- sgp_average(fit, new, c("zone", "year"), size), "2 of 6 rows", class = "sgp_warning")
  expected <- data.frame(zone = c("a", "b", "b", "c"), year = c(1, 1, 2, 1), n = c(0L, 2L, 1L, 1L))
  expect_identical(found[names(expected)], expected)
  predicted <- predict(fit, new)
  expect_close(found$estimate, c(NA, mean(predicted[1:2]), predicted[6], NA))
})

test_that("bad arguments are refused", {
  rows <- mixed_rows(20)
  fit <- unit_fit(y ~ a, rows)
  expect_snapshot(error = TRUE, {
    sgp_average(fit, by = "g")
    sgp_average(fit, rows, weights = b)
    sgp_average(fit, rows, weights = 1:2)
    sgp_average(fit, rows, slope = "b")
    sgp_average(fit, rows[0, ])
    sgp_average(fit, rows, coords = c("a", "b"))
  })
})

test_that("under a family the mean and its standard error are those of draws of the response", {
  rows <- family_rows(80)
  fits <- list(
    sgp_fit(count ~ a, rows, kernel = kernel_se(1, 1), family = poisson()),
    sgp_fit(class ~ a, rows, kernel = kernel_se(1, 1), family = binomial())
  )
  new <- data.frame(a = seq(0, 2, by = 0.1))
  for (fit in fits) {
    link <- predict(fit, new, type = "link", cov.fit = TRUE)
    root <- with(eigen(link$cov.fit), vectors %*% diag(sqrt(pmax(values, 0))))
    totals <- colSums(family(fit)$linkinv(link$fit + root %*% withr::with_seed(1, matrix(rnorm(21 * 2e4), 21))))
    found <- sgp_average(fit, new, total = TRUE)
    expect_close(found$estimate, sum(predict(fit, new)))
    expect_close(found$std.error, sd(totals), 0.04)
    expect_close(c(found$conf.low, found$conf.high), quantile(totals, c(0.025, 0.975)), 0.03)
    expect_close(sgp_average(fit, new, type = "link")$std.error, sqrt(mean(link$cov.fit)))
  }
})

test_that("group effects can be left out", {
  rows <- mixed_rows(40)
  fit <- sgp_fit(y ~ a + (1 | g), rows, control = sgp_control(max_iter = 0))
  expected <- predict(fit, rows["a"], exclude = "g", cov.fit = TRUE)
  found <- sgp_average(fit, rows["a"], exclude = "g")
  expect_close(unlist(found[1:2]), c(mean(expected$fit), sqrt(mean(expected$cov.fit))))
})

test_that("one rough model among those averaged over leaves a slope without a standard error", {
  fit <- sgp_fit(y ~ x, sine_rows(25))
  expect_gt(smoothness_of(component_of(fit)$model), 0.5)
  fit <- component_of(fit)
  fit$draws[[2]][c("smoothness", "sums")] <- list(0.5, NULL)
  expect_warning(found <- sgp_average(fit, slope = "x"), "too rough")
  expect_identical(found$std.error, NA_real_)
  expect_true(all(is.na(predict(fit, type = "gradient", se.fit = TRUE)$se.fit)))
})
