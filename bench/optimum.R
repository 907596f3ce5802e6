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
    sigma = sgp_estimate(noise * y_unit), truth = c(lengthscale * x_unit, y_unit, noise * y_unit)
  )
}

# Two "vecchia" fits differ by some units through their neighbours and inducing points alone, wherever their optimisers
# ended. So this runs nlminb() from the truth on the default fit's own approximation.
matched_loglik <- function(fit, problem) {
  fit$model$layout$leaves[[1]]$family <- sparsegp:::smoothness_family(problem$nu)
  objective <- sgp_objective(fit)
  latest <- NULL
  at <- function(point) {
    if (!identical(point, latest$point)) latest <<- list(point = point, result = objective(point))
    latest$result
  }
  value <- function(point) as.numeric(at(point))
  gradient <- function(point) attr(at(point), "gradient")
  origin <- value(log(problem$truth))
  result <- nlminb(log(problem$truth), function(point) value(point) - origin + 1e3, gradient,
    lower = log(fit$parameters$lower), upper = log(fit$parameters$upper), control = list(rel.tol = 1e-6)
  )
  -value(result$par)
}

try_problem <- function(seed) {
  problem <- simulate_problem(seed)
  result <- data.frame(seed, problem[c("n", "d", "nu", "noise")], failed = FALSE, warned = FALSE)
  fit <- withCallingHandlers(tryCatch(sgp_fit(y ~ ., problem$train), error = function(e) NULL), warning = function(w) {
    result$warned <<- TRUE
    invokeRestart("muffleWarning")
  })
  if (is.null(fit)) {
    return(transform(result, failed = TRUE, shortfall = Inf, matched = Inf, coverage = NA, evaluations = NA))
  }
  informed <- suppressWarnings(sgp_fit(y ~ ., problem$train, kernel = problem$kernel, sigma = problem$sigma))
  band <- predict(fit, problem$test, interval = "prediction")
  transform(result,
    shortfall = as.numeric(logLik(informed) - logLik(fit)),
    matched = (if (fit$method == "exact") informed$loglik else matched_loglik(fit, problem)) - fit$loglik,
    coverage = mean(problem$test$y >= band[, "lwr"] & problem$test$y <= band[, "upr"]),
    evaluations = fit$convergence$evaluations
  )
}

arguments <- as.integer(commandArgs(trailingOnly = TRUE))
seeds <- seq(if (length(arguments) > 1) arguments[2] else 1, length.out = if (length(arguments)) arguments[1] else 200)
results <- do.call(rbind, lapply(seeds, try_problem))

cat(sprintf("problems: %d, errors: %d, warnings: %d\n", nrow(results), sum(results$failed), sum(results$warned)))
count_within <- function(label, gap) cat(sprintf("  %s: %d of %d\n", label, sum(gap <= 1), length(gap)))
cat("within 1 unit of the fit from the truth, or above it\n")
count_within("on the same approximation", results$matched)
count_within("each on its own, up to 2,000 rows (exact)", results$shortfall[results$n <= 2000])
count_within("each on its own, above 2,000 rows (vecchia)", results$shortfall[results$n > 2000])
cat(sprintf("mean coverage of 95%% prediction intervals: %.1f%%\n", 100 * mean(results$coverage, na.rm = TRUE)))
cat(sprintf("mean evaluations: %.0f\n\n", mean(results$evaluations, na.rm = TRUE)))
print(results[pmax(results$shortfall, results$matched) > 1 | results$warned, ], digits = 3, row.names = FALSE)
