test_that("the prior variance is the mean of k(x, x)", {
  rows <- mixed_rows(2000)
  for (kernel in contract_kernels()) {
    bound <- moved_kernel(kernel, rows = rows)
    spread <- input_spread(bound$x, bound$model$layout$categorical)
    x <- bound$x[1:400, ]
    expect_close(prior_variance(bound$model, spread), mean(diag(kernel_matrix(bound$model, x))), 0.15, format(kernel))
  }
})

test_that("each input has the shortest of its length scales, and is rough where any leaf is", {
  kernel <- kernel_matern(1, 5, inputs = "a") + kernel_se(c(2, 3), inputs = c("a", "b")) +
    kernel_periodic(2 * pi, 0.5, inputs = "b")
  model <- bound_kernel(kernel, y ~ a + b + z)$model
  expect_close(input_lengthscales(model, c(1, 1, 1)), c(2, 0.5, Inf))
  expect_identical(is_rough_along(model, diag(3)), c(TRUE, FALSE, FALSE))
})

test_that("leaves are described by their own parameters", {
  kernel <- kernel_rq(2, c(3, 4), 5, by = "z") + kernel_matern(inputs = "a")
  bound <- bound_kernel(kernel, y ~ a + b + (1 | g))
  about <- described(bound)
  expect_identical(vapply(about, `[[`, "", "name"), c("rational quadratic", "Matern", "group effect"))
  expect_identical(about[[1L]]$by, "z")
  expect_identical(about[[1L]]$parameters[1:2], data.frame(parameter = c("sd", "alpha"), estimate = c(5, 2)))
  expect_close(about[[1L]]$lengthscales$relevance, input_spread(bound$x[, 1:2], c(FALSE, FALSE)) / c(3, 4))
  expect_true(about[[2L]]$nu_chosen)
  expect_identical(nrow(about[[3L]]$lengthscales), 0L)
})
