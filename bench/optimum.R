# Does the default fit find the optimum? Each simulated problem is fitted with defaults, and again from its true
# parameters and smoothness.
#
#   Rscript bench/optimum.R [number of problems, 200] [first seed, 1]

library(sparsegp)

log_uniform <- function(count, lower, upper) exp(runif(count, log(lower), log(upper)))

matern <- function(r, nu) {
  s <- sqrt(2 * nu) * r
  switch(as.character(nu),
    "0.5" = exp(-r),
    "1.5" = (1 + s) * exp(-s),
    "2.5" = (1 + s + s^2 / 3) * exp(-s),
    exp(-r^2 / 2)
  )
}

simulate_problem <- function(seed, held_out = 200L) {
  set.seed(seed)
  n <- round(log_uniform(1, 40, 4000))
  d <- sample(c(1, 1, 2, 2, 3, 5, 8, 12), 1)
  nu <- sample(c(0.5, 1.5, 2.5, Inf), 1)
  x <- matrix(if (runif(1) < 0.5) runif((n + held_out) * d, -1.7, 1.7) else rnorm((n + held_out) * d), ncol = d)
  # From a few rows per length scale to nearly linear, and some inputs all but irrelevant.
  typical <- sqrt(d) * log_uniform(1, min(10 * n^(-1 / d), 0.5), 2)
  lengthscale <- typical * log_uniform(d, 0.5, 2) * ifelse(seq_len(d) > 1 & runif(d) < 0.3, 50, 1)
  noise <- log_uniform(1, 0.01, 1)
  covariance <- matern(as.matrix(dist(sweep(x, 2, lengthscale, "/"))), nu) + diag(noise^2, nrow(x))
  y <- drop(rnorm(nrow(x)) %*% chol(covariance))

  x_unit <- log_uniform(d, 1e-4, 1e6)
  y_unit <- log_uniform(1, 1e-6, 1e6)
  data <- data.frame(sweep(sweep(x, 2, rnorm(d, sd = 100), "+"), 2, x_unit, "*"), y = y_unit * (y + rnorm(1, sd = 100)))
  list(
    train = data[seq_len(n), ], test = data[-seq_len(n), ], n = n, d = d, nu = nu, noise = noise,
    kernel = kernel_matern(nu, sgp_estimate(lengthscale * x_unit), sgp_estimate(y_unit)),
    sigma = sgp_estimate(noise * y_unit)
  )
}

# Two "vecchia" fits differ by a few units through their neighbours and inducing points alone, wherever their optimisers
# ended. So their parameters are compared under the exact likelihood too.
exact_loglik <- function(fit, train) {
  if (fit$method == "exact") return(as.numeric(logLik(fit)))
  values <- sgp_parameters(fit)$estimate
  last <- length(values)
  nu <- sparsegp:::leaf_smoothness(fit$model$layout$leaves[[1]])
  kernel <- kernel_matern(nu, values[seq_len(last - 2)], values[last - 1])
  as.numeric(logLik(sgp_fit(y ~ ., train, kernel = kernel, sigma = values[last], method = "exact")))
}

try_problem <- function(seed) {
  problem <- simulate_problem(seed)
  result <- data.frame(seed, problem[c("n", "d", "nu", "noise")], failed = FALSE, warned = FALSE)
  fit <- withCallingHandlers(tryCatch(sgp_fit(y ~ ., problem$train), error = function(e) NULL), warning = function(w) {
    result$warned <<- TRUE
    invokeRestart("muffleWarning")
  })
  if (is.null(fit)) {
    return(transform(result, failed = TRUE, shortfall = Inf, exact_shortfall = Inf, coverage = NA, evaluations = NA))
  }
  informed <- suppressWarnings(sgp_fit(y ~ ., problem$train, kernel = problem$kernel, sigma = problem$sigma))
  band <- predict(fit, problem$test, interval = "prediction")
  transform(result,
    shortfall = as.numeric(logLik(informed) - logLik(fit)),
    exact_shortfall = exact_loglik(informed, problem$train) - exact_loglik(fit, problem$train),
    coverage = mean(problem$test$y >= band[, "lwr"] & problem$test$y <= band[, "upr"]),
    evaluations = fit$convergence$evaluations
  )
}

arguments <- as.integer(commandArgs(trailingOnly = TRUE))
seeds <- seq(if (length(arguments) > 1) arguments[2] else 1, length.out = if (length(arguments)) arguments[1] else 200)
results <- do.call(rbind, lapply(seeds, try_problem))

cat(sprintf("problems: %d, errors: %d, warnings: %d\n", nrow(results), sum(results$failed), sum(results$warned)))
cat(sprintf("within 1 unit of the informed fit, or above it: %.1f%%\n", 100 * mean(results$shortfall <= 1)))
cat(sprintf("the same under the exact likelihood: %.1f%%\n", 100 * mean(results$exact_shortfall <= 1)))
cat(sprintf("mean coverage of 95%% prediction intervals: %.1f%%\n", 100 * mean(results$coverage, na.rm = TRUE)))
cat(sprintf("mean evaluations: %.0f\n\n", mean(results$evaluations, na.rm = TRUE)))
print(results[pmax(results$shortfall, results$exact_shortfall) > 1 | results$warned, ], digits = 3, row.names = FALSE)
