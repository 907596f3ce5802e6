fixed_kernel <- kernel_se(1.5, 1, ard = FALSE)

expect_same_fit <- function(fit, expected) {
  testthat::expect_equal(logLik(fit), logLik(expected))
  testthat::expect_equal(fitted(fit), fitted(expected))
}

test_that("update() changes the formula and the arguments where it is called", {
  rows <- mixed_rows(30)
  power <- 2
  fit <- sgp_fit(y ~ I(a^power), rows, kernel = fixed_kernel, sigma = 0.3, weights = w, subset = b < 1)
  half <- function(x) x / 2
  expect_same_fit(
    update(fit, . ~ . + half(b), basis = ~z, subset = NULL, na.action = NULL),
    sgp_fit(y ~ I(a^2) + I(b / 2), rows, ~z, fixed_kernel, sigma = 0.3, weights = w)
  )
  expect_identical(update(fit, sigma = 1, evaluate = FALSE)$sigma, 1)
  expect_identical(nobs(update(fit, data = rows[1:20, ])), sum(rows$b[1:20] < 1))
})

test_that("a fit from do.call() is updated on the rows that it holds", {
  rows <- mixed_rows(40)
  rows$a[3] <- NA
  by_call <- function(sigma, inducing) {
    shrink <- function(x) x / 2
    do.call(sgp_fit, list(
      y ~ a + b, rows, ~ shrink(z), fixed_kernel, "fic", inducing,
      sigma = sigma, weights = rows$w, subset = rows$b < 1, na.action = na.exclude
    ))
  }
  for (inducing in list(sgp_inducing(rows = 10:20), sgp_inducing(6, "random"), sgp_inducing(at = rows[5:9, ]))) {
    expect_same_fit(update(update(by_call(0.3, inducing), sigma = 1), sigma = 0.5), by_call(0.5, inducing))
  }
  fit <- by_call(0.3, 5)
  expect_identical(formula(update(fit, . ~ . + z))[[3]], quote(a + b + z))
  expect_snapshot(error = TRUE, {
    update(fit, subset = 1:20)
    update(fit, data = rows)
    update(fit, "exact")
    update(fit, . ~ ., "exact")
  })
})

test_that("a fit to x and y is updated too", {
  rows <- mixed_rows(30)
  x <- cbind(a = rows$a, b = rows$b)
  by_formula <- function(formula) sgp_fit(formula, rows, kernel = fixed_kernel, sigma = 0.5)
  fits <- list(
    sgp_fit(x, rows$y, kernel = fixed_kernel, sigma = 0.3),
    do.call(sgp_fit, list(x, rows$y, kernel = fixed_kernel, sigma = 0.3)),
    do.call(sgp_fit, list(y = rows$y, x = x, kernel = fixed_kernel, sigma = 0.3))
  )
  for (fit in fits) {
    expect_same_fit(update(fit, sigma = 0.5), by_formula(y ~ a + b))
    expect_same_fit(update(fit, y = rows$z, sigma = 0.5), by_formula(z ~ a + b))
    smaller <- update(update(fit, . ~ . - b), sigma = 0.5)
    expect_same_fit(smaller, by_formula(y ~ a))
    expect_close(predict(smaller, unname(x)), fitted(smaller))
  }
})

test_that("rows added by sgp_update() stay in the fit", {
  rows <- mixed_rows(30)
  first <- sgp_fit(y ~ a, rows[1:20, ], ~z, fixed_kernel, sigma = 0.3, weights = w)
  expect_same_fit(update(sgp_update(first, rows[21:30, ]), sigma = 1), update(first, data = rows, sigma = 1))
})

test_that("a fit made through lapply(), a wrapper's dots or a function is updated", {
  rows <- mixed_rows(30)
  wrapper <- function(...) sgp_fit(...)
  within_function <- function(model, df) sgp_fit(model, df, kernel = fixed_kernel, sigma = 0.3, weights = w)
  fits <- c(
    lapply(list(y ~ a), sgp_fit, data = rows, kernel = fixed_kernel, sigma = 0.3, weights = w),
    lapply(list(rows), sgp_fit, formula = y ~ a, kernel = fixed_kernel, sigma = 0.3, weights = w),
    by(rows, rep(1, 30), sgp_fit, formula = y ~ a, kernel = fixed_kernel, sigma = 0.3, weights = w),
    list(wrapper(y ~ a, rows, kernel = fixed_kernel, sigma = 0.3, weights = w), within_function(y ~ a, rows))
  )
  expected <- sgp_fit(y ~ a, rows, kernel = fixed_kernel, sigma = 1, weights = w)
  for (fit in fits) {
    expect_same_fit(update(fit, sigma = 1), expected)
    expect_identical(nobs(sgp_update(fit, rows[1:2, ])), 32L)
  }
  expect_identical(fits[[1]]$call, replace(expected$call, "sigma", 0.3))
})

test_that("every argument that is out of reach takes the value that the fit holds", {
  rows <- transform(mixed_rows(30), count = round(exp(y / 2)))
  rows$a[2] <- NA
  make <- function(f, d, b = ~z, k = fixed_kernel, how = "vecchia", m = sgp_inducing(at = rows[5:9, ]), nn = 4, s = 0.3,
                   action = na.exclude, restricted = TRUE, settings = sgp_control(seed = 3), fam = gaussian(),
                   belief = "none") {
    sgp_fit(f, d, b, k, how, m, nn, s,
      na.action = action, reml = restricted, control = settings, family = fam, prior = belief
    )
  }
  fits <- list(
    make(y ~ log(a) + g, rows), make(y ~ a, rows, how = "auto", m = NULL, nn = NULL, s = ~o),
    make(count ~ a, rows, s = NULL, fam = poisson())
  )
  for (fit in fits) expect_same_fit(update(fit), fit)
  expect_identical(update(fits[[2]])$method, "exact")
  call <- update(fits[[1]], sigma = 1, evaluate = FALSE)
  expect_equal(logLik(eval(call)), logLik(make(y ~ log(a) + g, rows, s = 1)))
})

test_that("a refit on the held rows does not count the trials of successes and failures twice", {
  rows <- transform(mixed_rows(30), wins = 1 + (y > 0), copies = 1:3)
  make <- function(d) {
    sgp_fit(cbind(wins, 4 - wins) ~ a, d, kernel = kernel_se(1, 1), family = binomial(), weights = copies)
  }
  fit <- make(rows)
  expect_equal(logLik(update(fit)), logLik(fit))
  expect_equal(stats::model.weights(model.frame(fit)), as.double(rows$copies))
})
