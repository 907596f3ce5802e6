test_that("moving the points tightens the variational bound almost to the exact likelihood", {
  rows <- sine_rows(100)
  loglik <- function(...) {
    c(logLik(fit_by(formula = y ~ x, data = rows, kernel = kernel_se(), prior = "none", ...)))
  }
  bunched <- data.frame(x = seq(3, 7, length.out = 9))
  moved <- loglik("vfe", m = sgp_inducing(at = bunched, optimize = TRUE))
  exact <- loglik("exact")
  expect_gt(moved, loglik("vfe", m = sgp_inducing(at = bunched)))
  expect_lt(moved, exact + 1e-6)
  expect_gt(moved, exact - 1)
})

test_that("points move at fixed parameters too, keep their levels, and are the ones that the fit uses", {
  rows <- mixed_rows(50)
  kernel <- kernel_matern(2.5, c(0.8, 1.5, 2), 1)
  for (method in c("sr", "vfe", "fic", "vecchia")) {
    fit <- function(optimize) {
      inducing <- sgp_inducing(rows = 1:4, optimize = optimize)
      fit_by(method, y ~ a + b + g, rows, kernel = kernel, sigma = 0.3, m = inducing)
    }
    moved <- fit(TRUE)
    expect_gt(logLik(moved), logLik(fit(FALSE)))
    expect_close(component_of(moved)$inducing$points[, 3], as.integer(rows$g[1:4]))
    expect_matches_oracle(moved, oracle_of(moved, rows), mixed_rows(4, seed = 2))
  }
})

test_that("a run keeps the status in which it ended", {
  fit <- component_of(sgp_fit(y ~ x, sine_rows(60), kernel = kernel_se()))
  problem <- fit_problem(fit)
  likelihood <- fit_likelihood(fit, "This test", problem$reml)
  start <- list(model = at_point(problem, fit$model, free_point(problem, fit$model) + 1))
  run <- function(likelihood, ...) optimize_candidate(problem, new_stage(likelihood, 60, 1e-6), start, ...)
  expect_identical(run(likelihood)$status, "converged")
  expect_identical(run(likelihood, target = -1e4)$status, "abandoned")
  uphill <- function(...) list(values = -likelihood$gradient(...)$values)
  expect_identical(run(replace(likelihood, "gradient", list(uphill)))$status, "stalled")
  expect_identical(run(replace(likelihood, "evaluate", list(function(model) NULL)))$status, "failed")
})
