prior_of <- function(bound, kind = "weak", ...) {
  sigma <- new_parameters(NULL, "sigma", 1e-5, 100, block = "noise", role = "sigma")
  table <- bind_parameters(bound$parameters, sigma)
  c(new_prior(table, bound$model$layout, kind, ...), list(table = subset_parameters(table, !table$fixed)))
}

test_that("the prior's gradient matches finite differences for every kind of kernel, far from the mode too", {
  for (kernel in contract_kernels()) {
    bound <- bound_kernel(kernel)
    for (prior in list(prior_of(bound), prior_of(bound, scatter = 0.3), prior_of(bound, "none"))) {
      for (shift in c(0, -7)) {
        point <- shift + sin(2.3 * seq_along(prior$table$name))
        expected <- finite_differences(function(point) prior$penalty(point)$value, point)
        expect_close(prior$penalty(point)$gradient, expected, 1e-7, format(kernel))
      }
    }
  }
})

test_that("log length scales are normal about a shared level, and the scatters' densities compare", {
  bound <- bound_kernel(kernel_se(), y ~ a + b + z)
  scatters <- prior_settings$scatters
  points <- list(c(1, 0.2, 2), c(0, 0, 0.5), c(3, 1, 1))
  gaps <- outer(scatters, seq_along(points), Vectorize(function(scatter, i) {
    covariance <- prior_settings$level_sd^2 + scatter^2 * (diag(3) - 1 / 3)
    gap <- points[[i]] - log(sqrt(3)) - prior_settings$level_mean
    density <- (sum(gap * solve(covariance, gap)) + c(determinant(covariance)$modulus)) / 2
    prior_of(bound, scatter = scatter)$penalty(c(points[[i]], 0, 0))$value - density
  }))
  expect_lt(diff(range(gaps)), 1e-10)
})

test_that("without the prior only a warp is penalized", {
  prior <- prior_of(bound_kernel(kernel_rq(rotate = TRUE, warp = TRUE)), "none")
  gradient <- prior$penalty(rep(0.5, length(prior$table$name)))$gradient
  expect_identical(gradient != 0, prior$table$kind == "warp")
})

test_that("noise-free data is still interpolated", {
  rows <- uniform_rows(40, 2, 1, function(rows) sin(4 * rows$V1) * rows$V2, 0)
  expect_lt(truth_error(sgp_fit(y ~ V1 + V2, rows), rows), 1e-3)
})

test_that("intervals cover on small tables with many inputs, where maximum likelihood's do not", {
  signal <- function(rows) rows$V1 + rows$V2^2
  coverage <- function(prior) {
    mean(vapply(1:5, function(seed) {
      fit <- sgp_fit(y ~ . - truth, uniform_rows(30, 8, seed, signal, 0.3), prior = prior)
      sgp_score(fit, uniform_rows(300, 8, 10, signal, 0.3))$coverage
    }, 0))
  }
  expect_gt(coverage("weak"), 0.9)
  expect_lt(coverage("none"), 0.85)
})
