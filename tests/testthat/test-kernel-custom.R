gaussian_bump <- function(x1, x2, reach, height) height^2 * exp(-outer(x1[, "x"], x2[, "x"], "-")^2 / (2 * reach^2))

test_that("a kernel written in R is estimated as the built-in one is, by default threads and methods", {
  rows <- sine_rows(60)
  own <- kernel_custom(gaussian_bump, reach = sgp_estimate(2), height = NULL)
  at <- sgp_inducing(at = data.frame(x = 0:10))
  for (method in c("exact", "vfe")) {
    fits <- lapply(list(own, kernel_se()), function(kernel) {
      fit_by(method, y ~ x, rows, kernel = kernel, prior = "none", m = at)
    })
    expect_close(sgp_parameters(fits[[1L]])$estimate, sgp_parameters(fits[[2L]])$estimate, 1e-2, method)
  }
})

test_that("it stays on R's thread for work that others would share out", {
  rows <- sine_rows(900)
  for (method in c("fic", "vecchia")) {
    fits <- lapply(list(kernel_custom(gaussian_bump, reach = 1, height = 2), kernel_se(1, 2)), function(kernel) {
      fit_by(method, y ~ x, rows, kernel = kernel, sigma = 0.1, control = sgp_control(threads = 2), k = 30)
    })
    expect_close(predict(fits[[1L]], rows), predict(fits[[2L]], rows), 1e-3, method)
    expect_close(sgp_loo(fits[[1L]])$se, sgp_loo(fits[[2L]])$se, 1e-3, method)
  }
})

test_that("it sees named columns in the formula's order, and vector parameters whole", {
  seen <- function(x1, x2, weights) {
    stopifnot(identical(colnames(x1), c("g", "a")), all(x2[, 1] %in% 1:3))
    x1 %*% (weights * t(x2))
  }
  bound <- bound_kernel(kernel_custom(seen, weights = c(2, 5)), y ~ g + a)
  expect_close(own_covariance(bound), 2 * tcrossprod(bound$x[, "g"]) + 5 * tcrossprod(bound$x[, "a"]))
  expect_identical(bound$parameters$name, c("weights.1", "weights.2"))
})

test_that("a saved fit keeps what the function names, and nothing else of its author's frame", {
  make_fit <- function() {
    unrelated <- runif(1e5)
    width <- 1.5
    bump <- function(gap) exp(-(gap / width)^2)
    kernel <- kernel_custom(function(x1, x2) bump(outer(x1[, 1], x2[, 1], "-")))
    width <- length(unrelated)
    sgp_fit(y ~ x, sine_rows(20), kernel = kernel, sigma = 0.1)
  }
  saved <- serialize(make_fit(), NULL)
  expect_lt(length(saved), 2e5)
  same <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_se(1.5 / sqrt(2), 1), sigma = 0.1)
  expect_close(predict(unserialize(saved), data.frame(x = 1:3)), predict(same, data.frame(x = 1:3)))
})

test_that("a function that is no kernel gets an error that says why", {
  bind <- function(fun, ...) bound_kernel(kernel_custom(fun, ...), y ~ a)
  gaps <- function(x1, x2) outer(x1[, 1], x2[, 1], "-")
  expect_snapshot(error = TRUE, {
    bind("se")
    bind(gaps, 2)
    bind(gaps, reach = 2)
    bind(function(x1, x2) stop("no luck"))
    bind(function(x1, x2) x1[, "depth"])
    bind(function(x1, x2) 1)
    bind(function(x1, x2) t(gaps(x1, x2)))
    bind(function(x1, x2) 1 / gaps(x1, x2))
    bind(gaps)
    bind(function(x1, x2) abs(gaps(x1, x2)) < 1)
  })
})

test_that("an error in the middle of the core's work reaches the user, and leaves the fit usable", {
  picky <- function(x1, x2) if (max(x1, x2) > 50) stop("too far") else gaussian_bump(x1, x2, 1, 1)
  fit <- sgp_fit(y ~ x, sine_rows(20), kernel = kernel_custom(picky), sigma = 0.1)
  before <- predict(fit, data.frame(x = 1))
  expect_error(predict(fit, data.frame(x = 99)), "too far", class = "sgp_error")
  expect_identical(predict(fit, data.frame(x = 1)), before)
})

test_that("a function without a slope gives slopes no standard error", {
  mixed <- function(x1, x2) exp(-abs(outer(x1[, "a"], x2[, "a"], "-")) - outer(x1[, "b"], x2[, "b"], "-")^2)
  expect_identical(is_rough_along(bound_kernel(kernel_custom(mixed))$model, diag(3)), c(TRUE, FALSE, FALSE))
})

test_that("estimates at which the function is no kernel are refused", {
  powered <- function(x1, x2, power) exp(-(abs(outer(x1[, 1], x2[, 1], "-")) / 1.5)^power)
  fit <- function(...) {
    sgp_fit(y ~ x, sine_rows(40), kernel = kernel_custom(powered, power = sgp_estimate(1, ...)), sigma = 0.5)
  }
  expect_error(fit(), "not positive definite.*at the estimates power = 2", class = "sgp_error")
  expect_close(sgp_parameters(fit(upper = 2))$estimate[1L], 2)
})

test_that("a kernel keeps the values of an enclosing function's dots, and not that function's caller", {
  kernel <- local({
    note <- paste0("NOTE", 17)
    wrapper <- function(...) kernel_custom(function(a, b) ..2 * exp(-abs(outer(a[, 1], b[, 1], "-")) / sum(...)))
    wrapper(1, nchar(note) / 3)
  }, new.env(parent = globalenv()))
  expect_length(grepRaw("NOTE17", serialize(kernel, NULL), fixed = TRUE), 0L)
  expect_equal(unserialize(serialize(kernel, NULL))$fun(cbind(0), cbind(3)), matrix(2 * exp(-1)))
})
