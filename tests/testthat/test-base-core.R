# The compiled core works in tiles of 4 and 12, panels of 96, blocks of 192 rows and products 256 deep.

sized_fit <- function(method, rows, m, k = 5, ...) {
  kernel <- kernel_matern(1.5, sgp_estimate(c(0.3, 0.5)), sgp_estimate(1.1))
  fit_by(
    method, y ~ a + b, rows,
    kernel = kernel, sigma = sgp_estimate(0.4), weights = rows$w, control = sgp_control(max_iter = 0, ...),
    m = m, k = k
  )
}

# One difference along a direction that mixes every parameter.
expect_slope_matches <- function(fit, info) {
  objective <- sgp_objective(fit)
  at <- log(sgp_parameters(fit)$estimate)
  direction <- c(0.3, -0.7, 1, 0.5)
  slope <- finite_differences(function(step) objective(at + step * direction), 0)
  expect_close(sum(attr(objective(), "gradient") * direction), slope, 1e-6, info)
}

fit_results <- function(fit, new) {
  list(logLik(fit), coef(fit), sgp_objective(fit)(), predict(fit, new, se.fit = TRUE))
}

sizes <- rbind(
  c(n = 3, m = 1, k = 1, new = 1), c(5, 3, 3, 3), c(13, 5, 12, 5), c(97, 13, 13, 13), c(193, 97, 4, 97),
  c(257, 5, 33, 193), c(300, 259, 3, 2)
)
for (instruction_set in cpp_instruction_sets()) {
  test_that(paste("sizes around the block edges are right on the", instruction_set, "path"), {
    local_instruction_set(instruction_set)
    for (size in asplit(sizes, 1)) {
      rows <- mixed_rows(size[["n"]])
      new <- mixed_rows(size[["new"]], seed = 2)
      for (method in c("exact", "vfe", "fic", "vecchia")) {
        fit <- sized_fit(method, rows, size[["m"]], size[["k"]])
        info <- paste(method, toString(size))
        expect_matches_oracle(fit, oracle_of(fit, rows, weights = rows$w), new, info = info)
        expect_slope_matches(fit, info)
      }
    }
  })
}

test_that("one row is enough at fixed parameters", {
  rows <- mixed_rows(1)
  for (method in every_method) {
    fit <- fit_by(method, y ~ a + b, rows, basis = ~0, kernel = kernel_se(1, 2), sigma = 0.5)
    expect_matches_oracle(fit, oracle_of(fit, rows, matrix(0, 1, 0)), mixed_rows(3, seed = 2), matrix(0, 3, 0))
  }
})

test_that("many rows for each inducing point are right, however ill-conditioned the points are", {
  rows <- mixed_rows(200)
  for (method in c("sr", "pp", "vfe")) {
    for (lengthscale in c(0.5, 5)) {
      fit <- fit_by(
        method, y ~ a + b, rows,
        basis = ~z, kernel = kernel_se(sgp_estimate(lengthscale), sgp_estimate(1)), sigma = sgp_estimate(0.3),
        weights = w, reml = TRUE, control = sgp_control(max_iter = 0), m = 17
      )
      new <- mixed_rows(4, seed = 2)
      expect_matches_oracle(fit, oracle_of(fit, rows, cbind(1, rows$z), weights = rows$w), new, cbind(1, new$z))
      expect_slope_matches(fit, method)
    }
  }
})

test_that("many inputs and many basis columns are right", {
  withr::local_seed(1)
  rows <- data.frame(matrix(rnorm(80 * 33), 80), y = rnorm(80))
  h <- cbind(1, as.matrix(rows[1:33]))
  for (method in c("exact", "vfe", "fic", "vecchia")) {
    fit <- fit_by(
      method, y ~ ., rows,
      basis = "linear", kernel = kernel_se(sgp_estimate(4:36)), reml = TRUE, control = sgp_control(max_iter = 0)
    )
    expect_matches_oracle(fit, oracle_of(fit, rows, h), rows[1:3, ] + 0.1, cbind(1, h[1:3, -1] + 0.1))
    expect_gradient_matches(fit)
  }
})

test_that("neither the cache nor the number of threads changes a result", {
  new <- mixed_rows(450, seed = 2)
  for (method in c("exact", "pp", "vfe", "fic", "vecchia")) {
    rows <- mixed_rows(if (method == "exact") 450 else 2500)
    results <- function(...) fit_results(sized_fit(method, rows, 21, ...), new)
    expected <- results(threads = 1)
    expect_identical(results(threads = 2), expected, info = method)
    expect_identical(results(threads = 1, cache = 0), expected, info = method)
    expect_identical(results(threads = 2, cache = 1e5), expected, info = method)
  }
})

test_that("the likelihood of many rows is the sum of its blocks'", {
  rows <- mixed_rows(12000)
  fit <- sized_fit("fic", rows, 10, threads = 2)
  k <- oracle_covariance(component_of(fit)$model)
  v <- oracle_features(k, component_of(fit)$inducing$points, component_of(fit)$model$jitter)(cbind(rows$a, rows$b))
  lambda <- 0.4^2 / rows$w + 1.1^2 - colSums(v^2)
  # Ridge regression on V, by least squares on augmented rows.
  decomposition <- qr(rbind(cbind(t(v), 1) / sqrt(lambda), cbind(diag(10), 0)))
  quadratic <- sum(qr.resid(decomposition, c(rows$y / sqrt(lambda), numeric(10)))^2)
  log_det <- sum(log(lambda)) + 2 * sum(log(abs(diag(qr.R(decomposition))[1:10])))
  expect_close(logLik(fit), -(quadratic + log_det + 12000 * log(2 * pi)) / 2)
  expect_slope_matches(fit, "fic")
})
