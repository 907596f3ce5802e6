test_that("the coefficient table holds z tests, without aliased columns", {
  fit <- unit_fit(y ~ a, mixed_rows(40), basis = ~ z + I(2 * z))
  table <- coef(summary(fit))
  z <- coef(fit)[1:2] / sqrt(diag(vcov(fit))[1:2])
  expect_equal(table[, "z value"], z)
  expect_equal(table[, "Pr(>|z|)"], pchisq(z^2, 1, lower.tail = FALSE))
  expect_equal(unname(summary(fit)$aliased), c(FALSE, FALSE, TRUE))
  expect_equal(dim(coef(summary(unit_fit(y ~ a, mixed_rows(40), basis = ~0)))), c(0L, 4L))
})

test_that("length scales follow the formula's order, with their units", {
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

test_that("a low-rank method has a summary that needs no rows", {
  for (method in c("fic", "sr", "pp", "vfe")) {
    fit <- fit_by(method, y ~ x, sine_rows(40), kernel = kernel_se(1, 1), sigma = 0.1)
    kept <- c("coefficients", "kernels", "sigma", "logLik", "unexplained", "notes")
    expect_equal(summary(without_rows(fit))[kept], summary(fit)[kept])
    expect_output(print(summary(without_rows(fit))), paste("Method:", method))
  }
})

test_that("the prior variance is the mean of the kernel's diagonal", {
  rows <- sine_rows(30)
  kernel <- kernel_se(1, 2) + kernel_se(1, 3) * kernel_linear(4)
  fit <- unit_fit(y ~ x, rows, kernel = kernel)
  fit <- component_of(fit)
  expect_equal(prior_variance(fit$model, fit$spread), 4 + 9 * mean((rows$x - mean(rows$x))^2) / 16)
})

test_that("too few inducing points get a note, unless neighbours make up for them", {
  notes <- function(...) summary(unit_fit(y ~ x, sine_rows(60), ...))$notes
  expect_match(notes(method = "vfe", inducing = 3), "Raise `inducing`")
  expect_length(notes(method = "vfe", inducing = 20), 0)
  expect_length(notes(method = "vecchia", inducing = 3), 0)
  expect_length(notes(method = "vfe", inducing = 3, weights = rep(1e-4, 60)), 0)
})

test_that("a sigma that FIC has pushed down is explained", {
  rows <- sine_rows(60, noise = 0.01)
  fit <- unit_fit(y ~ x, rows, sigma = NULL, method = "fic", inducing = 4)
  expect_match(summary(fit)$notes[1], "no estimate of the noise")
  fit <- component_of(fit)
  fit$convergence$sigma_at_floor <- FALSE
  expect_match(summary(fit)$notes[1], "small beside the unexplained variance")
  expect_false(any(grepl("sigma", summary(unit_fit(y ~ x, rows, method = "fic", inducing = 4))$notes)))
})

test_that("noise-free data is said to be so", {
  expect_match(summary(sgp_fit(y ~ x, sine_rows(20, noise = 0), kernel = kernel_se()))$notes, "free of noise")
})

test_that("a fit from shards is not sent to a method that shards refuse", {
  shards <- sgp_shards(1:2, function(part) sine_rows(30, seed = part, noise = 0.01))
  about <- summary(sgp_fit(y ~ x, shards, kernel = kernel_se(1, 1), method = "fic", inducing = 4))
  expect_length(about$notes, 2)
  expect_false(any(grepl("vecchia", about$notes)))
  expect_output(print(about), "Rows: 60, from 2 shard")
})

test_that("a summary has the importance of several inputs", {
  fit <- unit_fit(y ~ a + b, mixed_rows(40), basis = ~z)
  expect_equal(summary(fit)$importance, sgp_importance(fit))
  expect_null(summary(unit_fit(y ~ a, mixed_rows(40)))$importance)
})
