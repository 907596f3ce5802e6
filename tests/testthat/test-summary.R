test_that("the coefficient table holds z tests, without aliased columns", {
  fit <- unit_fit(y ~ a, mixed_rows(40), basis = ~ z + I(2 * z))
  table <- coef(summary(fit))
  z <- coef(fit)[1:2] / sqrt(diag(vcov(fit))[1:2])
  expect_equal(table[, "z value"], z)
  expect_equal(table[, "Pr(>|z|)"], pchisq(z^2, 1, lower.tail = FALSE))
  expect_equal(unname(summary(fit)$aliased), c(FALSE, FALSE, TRUE))
  expect_equal(dim(coef(summary(unit_fit(y ~ a, mixed_rows(40), basis = ~0)))), c(0L, 4L))
})

test_that("length scales follow the formula's order, with their units and relevance", {
  rows <- transform(mixed_rows(30),
    day = as.Date("2020-01-01") + 1:30, time = .POSIXct(60 * 1:30, "UTC"), wait = as.difftime(a, units = "hours")
  )
  fit <- unit_fit(y ~ g + day + time + wait + sgp_sphere(a, b), rows, kernel = kernel_se(c(2, 3, 4, 5, 6), 1))
  scales <- summary(fit)$kernels[[1]]$lengthscales
  expect_equal(scales$input, c("g", "day", "time", "wait", "sgp_sphere(a, b)"))
  expect_equal(scales$estimate, 2:6)
  expect_equal(scales$unit, c("", "days", "seconds", "hours", "km"))
  spread <- function(x) sqrt(sum(scale(x, scale = FALSE)^2) / 30)
  expect_equal(scales$relevance[c(1, 2, 5)], c(sqrt(0.5) / 2, spread(1:30) / 3, spread(sgp_sphere(rows$a, rows$b)) / 6))
})

test_that("every method has a summary that needs no rows", {
  for (method in every_method) {
    fit <- fit_by(method, y ~ x, sine_rows(40), kernel = kernel_se(1, 1), sigma = 0.1)
    kept <- c("coefficients", "kernels", "sigma", "logLik", "unexplained", "notes")
    expect_equal(summary(without_rows(fit))[kept], summary(fit)[kept])
    expect_output(print(summary(without_rows(fit))), paste("Method:", method))
  }
})
