test_that("parameters are listed in the order of each constructor's arguments", {
  expect_identical(
    bound_kernel(kernel_rq(), y ~ a + g)$parameters$name, c("alpha", "lengthscale.a", "lengthscale.g", "sd")
  )
  expect_identical(
    bound_kernel(kernel_se() + kernel_periodic() + kernel_se(), y ~ a + (1 | g))$parameters$name,
    c(
      "se1.lengthscale", "se1.sd", "periodic.period", "periodic.lengthscale", "periodic.sd", "se2.lengthscale",
      "se2.sd", "(1 | g).sd"
    )
  )
})

test_that("a product estimates one amplitude, and a sum one for each summand", {
  free_amplitudes <- function(kernel) {
    table <- bound_kernel(kernel, y ~ a)$parameters
    expect_true(all(table$value[table$kind == "sd" & table$fixed] %in% c(1, 3)))
    sum(table$kind == "sd" & !table$fixed)
  }
  se <- kernel_se()
  expect_identical(free_amplitudes(se * kernel_periodic() * kernel_rq()), 1L)
  expect_identical(free_amplitudes(se + se * kernel_periodic()), 2L)
  expect_identical(free_amplitudes(kernel_se(sd = 3) * se), 1L)
  expect_identical(free_amplitudes(se * (se + se)), 2L)
  expect_identical(free_amplitudes((se + se) * (se + se)), 3L)
  expect_identical(free_amplitudes(se * kernel_linear()), 0L)
})

test_that("raising the amplitudes to their powers scales the whole kernel", {
  for (kernel in contract_kernels()) {
    bound <- moved_kernel(kernel)
    expect_true(bound$scalable)
    before <- own_covariance(bound)
    bound$model$theta <- bound$model$theta * 3^bound$parameters$power
    expect_close(own_covariance(bound), 9 * before, info = format(kernel))
  }
  expect_false(bound_kernel(kernel_se() + kernel_se(sd = 1))$scalable)
})

test_that("a term starts at the response's spread, whatever multiplies it", {
  rows <- transform(mixed_rows(200), z = 1e4 * z)
  kernels <- list(
    kernel_se(by = "z"), kernel_se(sd = 50) * kernel_se(), kernel_linear(0.01) * kernel_se(),
    kernel_se(by = "z") * kernel_levels("g"), kernel_custom(function(a, b) 400 * tcrossprod(a, b)) * kernel_se()
  )
  for (kernel in kernels) {
    expect_close(mean(diag(own_covariance(bound_kernel(kernel, rows = rows, scale = 7)))), 49, 0.05, format(kernel))
  }
})

test_that("a product of kernels on one input each starts as one kernel on all of them", {
  product <- bound_kernel(kernel_se(inputs = "a") * kernel_se(inputs = "b") * kernel_se(inputs = "g"))
  expect_close(own_covariance(product), own_covariance(bound_kernel(kernel_se())))
})

test_that("a product of many sums stays one term, and equals the product of its factors", {
  sums <- lapply(1:12, function(i) kernel_se(i, 0.8, inputs = "a") + kernel_matern(0.5, 2 * i, 0.6, inputs = "b"))
  bound <- bound_kernel(Reduce(`*`, sums), y ~ a + b)
  expect_length(bound$model$layout$terms, 1L)
  expect_close(own_covariance(bound), Reduce(`*`, lapply(sums, function(sum) own_covariance(bound_kernel(sum)))))
  expect_close(prior_variance(bound$model, c(1, 1)), 1)
})

test_that("length scales are matched to inputs by name, or follow the formula", {
  values <- function(...) bound_kernel(kernel_se(..., sd = 1), y ~ g + b + a)$model$theta
  expect_identical(values(c(a = 1, b = 2, g = 3))[1:3], c(3, 2, 1))
  expect_identical(values(c(a = 1, b = 2), inputs = c("a", "b"))[1:2], c(2, 1))
  r2 <- with(mixed_rows(37), outer(g, g, "!=") + outer(b, b, "-")^2 / 4 + outer(a, a, "-")^2 / 9)
  expect_close(own_covariance(bound_kernel(kernel_se(c(1, 2, 3), 1), y ~ g + b + a)), exp(-r2 / 2))
})

test_that("a linear kernel alone is Bayesian linear regression", {
  rows <- mixed_rows(30)
  fit <- sgp_fit(y ~ a + b, rows, kernel = kernel_linear(c(2, 4)), sigma = 0.5)
  x <- scale(cbind(rows$a, rows$b), scale = FALSE)
  slopes <- solve(crossprod(x) + diag(0.25 * c(2, 4)^2), crossprod(x, rows$y))
  expect_close(fitted(fit), mean(rows$y) + x %*% slopes)
})

test_that("a kernel that does not suit the inputs is refused", {
  bind <- function(kernel, formula = y ~ a + g) bound_kernel(kernel, formula)
  expect_snapshot(error = TRUE, {
    bind(kernel_se(inputs = "depth"))
    bind(kernel_se(c(1, 2, 3)))
    bind(kernel_se(c(a = 1, h = 2)))
    bind(kernel_periodic())
    bind(kernel_linear(inputs = "g"))
    bind(kernel_se(rotate = TRUE))
    bind(kernel_levels("a"))
    bind(kernel_se(), y ~ (1 | g))
    bind(kernel_se(1e70))
  })
})
