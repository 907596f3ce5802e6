test_that("every method's gradient matches finite differences, with weights, a factor, a trend and REML", {
  for (method in every_case) {
    rows <- mixed_rows(size_for(method, 50))
    for (reml in c(FALSE, TRUE)) {
      fit <- fit_by(
        method, y ~ a + b + g, rows,
        basis = ~ z + a, kernel = kernel_rq(), weights = w, reml = reml, control = sgp_control(max_iter = 0)
      )
      expect_gradient_matches(fit, paste(method, reml))
    }
  }
})

test_that("the objective is the dense negative log likelihood at any parameters", {
  rows <- mixed_rows(40)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, rows, basis = ~z, kernel = kernel_matern(1.5, sd = 2), reml = TRUE)
    objective <- sgp_objective(fit)
    expect_close(objective(), -logLik(fit), info = method)
    oracle <- oracle_of(fit, rows, cbind(1, rows$z), values = c(0.4, 3, 2, 0.7))
    expect_close(objective(log(c(0.4, 3, 0.7))), -oracle$reml, info = method)
    expect_named(attr(objective(), "gradient"), c("lengthscale.a", "lengthscale.b", "sigma"))
  }
})

test_that("repeated inputs give the right gradient under Matern 1/2", {
  rows <- transform(sine_rows(40), x = round(x))
  for (method in every_method) {
    fit <- fit_by(method, y ~ x, rows, kernel = kernel_matern(0.5), control = sgp_control(max_iter = 0), m = 6)
    expect_gradient_matches(fit)
  }
})

test_that("the objective is infinite where the covariance does not factorise, and recovers", {
  fit <- sgp_fit(y ~ x, sine_rows(30), kernel = kernel_se())
  objective <- sgp_objective(fit)
  expect_identical(c(objective(log(c(1e6, 1, 1e-30)))), Inf)
  expect_identical(c(objective(c(0, 1000, 0))), Inf)
  expect_close(objective(), -logLik(fit))
  expect_snapshot(objective(1), error = TRUE)
})

test_that("the search's objective has the right gradient with the prior, and sgp_objective() leaves the prior out", {
  rows <- mixed_rows(50)
  for (method in every_case) {
    fit <- if (method == "auto") large_default_fit() else fit_by(method, y ~ a + b + g, rows, kernel = kernel_rq())
    expect_close(sgp_objective(fit)(), -logLik(fit), info = method)
    problem <- fit_problem(component_of(fit))
    stage <- new_stage(fit_likelihood(component_of(fit), "This test", problem$reml), nobs(fit))
    at <- function(point) evaluate_candidate(problem, stage, at_point(problem, component_of(fit)$model, point), point)
    point <- free_point(problem, component_of(fit)$model) - 0.2
    expected <- finite_differences(function(point) at(point)$value, point)
    expect_close(candidate_gradient(problem, stage, at(point)), expected, 1e-6, method)
  }
})
