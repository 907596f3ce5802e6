# Small seeded problems, and the comparisons that several test files make on them.

every_method <- c("exact", "sd", "sr", "pp", "vfe", "fic", "vecchia")
low_rank_methods <- c("sr", "pp", "vfe", "fic")

# "auto" stands for what a user gets on many rows, with no sizes given.
every_case <- c(every_method, "auto")

size_for <- function(method, n) if (method == "auto") 2100L else n

# Two numeric inputs, a factor, a covariate, an offset and weights.
mixed_rows <- function(n, seed = 1) {
  withr::with_seed(seed, {
    rows <- data.frame(
      a = runif(n, 0, 4), b = rnorm(n), g = factor(sample(c("p", "q", "r"), n, TRUE), c("p", "q", "r")),
      z = rnorm(n), o = runif(n), w = runif(n, 0.5, 2)
    )
    rows$y <- sin(2 * rows$a) + cos(rows$b) + as.integer(rows$g) / 2 + rows$z / 2 + rnorm(n, sd = 0.2)
    rows
  })
}

sine_rows <- function(n, seed = 1, noise = 0.1) {
  withr::with_seed(seed, {
    x <- runif(n, 0, 10)
    data.frame(x = x, y = sin(x) + rnorm(n, sd = noise))
  })
}

# The one latent function of a fit, with its estimates.
component_of <- function(fit) fit_components(read_fit(fit))[[1L]]

# sgp_fit() by any method, with `m` inducing points and `k` neighbours where the method takes them.
fit_by <- function(method, formula, data, ..., m = 12, k = 5) {
  call <- match.call()
  call[[1L]] <- quote(sgp_fit)
  call[c("method", "m", "k")] <- NULL
  call[c("method", "inducing", "neighbors")] <- list(
    method, if (!method %in% c("exact", "auto")) m, if (method == "vecchia") k
  )
  eval(call, parent.frame())
}

# One fit that leaves every choice to the package, made once for all test files. Its rows are mixed_rows(2100).
large_default_fit <- local({
  fit <- NULL
  function() fit <<- fit %||% sgp_fit(y ~ a + b + g, mixed_rows(size_for("auto")), basis = ~z)
})

# A fit by any method that averages over plausible parameters.
averaged_fit <- function(method, rows) {
  fit <- fit_by(method, y ~ a + b, rows, basis = ~z, weights = rows$w, m = 20)
  testthat::expect_gt(length(component_of(fit)$draws), 1L)
  fit
}

# `d` uniform inputs, the `truth` that `signal` makes of them, and y.
uniform_rows <- function(n, d, seed, signal, noise) {
  withr::with_seed(seed, {
    rows <- as.data.frame(matrix(stats::runif(n * d), n))
    rows$truth <- signal(rows)
    transform(rows, y = rows$truth + stats::rnorm(n, sd = noise))
  })
}

truth_error <- function(fit, rows) sqrt(mean((predict(fit, rows) - rows$truth)^2))

# Runs the rest of the calling test on the named instruction set.
local_instruction_set <- function(name, env = parent.frame()) {
  cpp_use_instruction_set(name)
  withr::defer(cpp_use_instruction_set(cpp_instruction_sets()[1L]), env)
}

expect_close <- function(object, expected, tolerance = 1e-8, info = NULL) {
  testthat::expect_equal(
    as.vector(object), as.vector(expected),
    tolerance = tolerance, info = info, label = deparse1(substitute(object))
  )
}

# The likelihood, beta and every predicted moment. `offset` is that of the new rows.
expect_matches_oracle <- function(fit, oracle, new, h = matrix(1, nrow(new)), offset = 0, info = fit$method) {
  expect_close(logLik(fit), if (fit$reml) oracle$reml else oracle$loglik, info = info)
  expect_close(coef(fit), oracle$beta, info = info)
  expect_close(vcov(fit), oracle$vcov, info = info)
  expected <- oracle_predict(oracle, new, h)
  pointwise <- predict(fit, new, se.fit = TRUE)
  expect_close(pointwise$fit, expected$mean + offset, info = info)
  expect_close(pointwise$se.fit^2, expected$variance, info = info)
  expect_close(predict(fit, new, cov.fit = TRUE)$cov.fit, expected$covariance, info = info)
}

expect_gradient_matches <- function(fit, info = fit$method) {
  objective <- sgp_objective(fit)
  parameters <- sgp_parameters(fit)
  at <- log(parameters$estimate[!parameters$fixed])
  expect_close(attr(objective(at), "gradient"), finite_differences(objective, at), 1e-6, info)
}
