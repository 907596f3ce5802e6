starting_parameters <- function(kernel, formula = y ~ a) {
  sgp_parameters(sgp_fit(formula, mixed_rows(20), kernel = kernel, control = sgp_control(max_iter = 0)))
}

test_that("parameters are listed in the order of each constructor's arguments, and then sigma", {
  expect_identical(
    starting_parameters(kernel_rq(), y ~ a + g)$parameter, c("alpha", "lengthscale.a", "lengthscale.g", "sd", "sigma")
  )
  expect_identical(
    starting_parameters(kernel_se() + kernel_periodic() + kernel_se())$parameter,
    c(
      "se1.lengthscale", "se1.sd", "periodic.period", "periodic.lengthscale", "periodic.sd", "se2.lengthscale",
      "se2.sd", "sigma"
    )
  )
})

test_that("a product estimates one amplitude, and a sum one for each summand", {
  free_amplitudes <- function(kernel) {
    parameters <- starting_parameters(kernel)
    amplitudes <- parameters[endsWith(parameters$parameter, ".sd"), ]
    expect_true(all(amplitudes$estimate[amplitudes$fixed] %in% c(1, 3)))
    sum(!amplitudes$fixed)
  }
  se <- kernel_se()
  expect_identical(free_amplitudes(se * kernel_periodic() * kernel_rq()), 1L)
  expect_identical(free_amplitudes(se + se * kernel_periodic()), 2L)
  expect_identical(free_amplitudes(kernel_se(sd = 3) * se), 1L)
  expect_identical(free_amplitudes(se * (se + se)), 2L)
  expect_identical(free_amplitudes((se + se) * (se + se)), 3L)
  expect_identical(free_amplitudes(se * kernel_linear()), 0L)
})

test_that("length scales are matched to inputs by name, or follow the formula", {
  estimates <- function(...) starting_parameters(kernel_se(..., sd = 1), y ~ g + b + a)$estimate
  expect_identical(estimates(c(a = 1, b = 2, g = 3))[1:3], c(3, 2, 1))
  expect_identical(estimates(c(1, 2, 3))[1:3], c(1, 2, 3))
  expect_identical(estimates(c(a = 1, b = 2), inputs = c("a", "b"))[1:2], c(2, 1))
  rows <- mixed_rows(30)
  fit <- sgp_fit(y ~ g + b + a, rows, kernel = kernel_se(c(1, 2, 3), 1), sigma = 0.3)
  expect_matches_oracle(fit, oracle_of(fit, rows), mixed_rows(4, seed = 2))
})

test_that("a kernel that does not suit the inputs is refused", {
  fit <- function(kernel) sgp_fit(y ~ a + g, mixed_rows(20), kernel = kernel)
  pair <- kernel_se() + kernel_se()
  expect_snapshot(error = TRUE, {
    fit(kernel_se(inputs = "depth"))
    fit(kernel_se(c(1, 2, 3)))
    fit(kernel_se(c(a = 1, h = 2)))
    fit(kernel_periodic())
    fit(kernel_linear(inputs = "g"))
    fit(Reduce(`*`, rep(list(pair), 9)))
  })
})
